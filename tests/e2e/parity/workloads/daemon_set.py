"""DaemonSets, on nodes that are only objects, made for the scenario.

Masked: which node is updated first, which Kubernetes leaves to chance. Nodes are listed by what they hold.
"""

import asyncio

from releve.model.kinds import DAEMON_SET, NODE, POD
from releve.model.objects import Key
from tests.e2e.parity.player import Scenario, Suite, count, version_of
from tests.e2e.parity.revisioned import RevisionedPlayer, describe
from tests.support.sets import node_of

NODES = 4
COUNTS = (
    *("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled"),
    *("numberReady", "numberAvailable", "numberUnavailable", "numberMisscheduled"),
)
# Kubernetes taints a node that has no kubelet.
TOLERATIONS = [{"key": f"node.kubernetes.io/{name}", "operator": "Exists"} for name in ("not-ready", "unreachable")]


class DaemonSetPlayer(RevisionedPlayer):
    kind = DAEMON_SET
    quiet_seconds = 3.0  # Kubernetes has two workers for all DaemonSets

    async def taint(self, effect):
        await self._change_first_node(f"taint a node {effect}", spec={"taints": [{"key": "gpu", "effect": effect}]})

    async def cordon(self):
        await self._change_first_node("cordon a node", spec={"unschedulable": True})

    async def select(self, is_selected):
        labels = {"parity": self._namespace if is_selected else None}
        await self._change_first_node(f"{'' if is_selected else 'un'}label a node", metadata={"labels": labels})

    async def _change_first_node(self, move, **patch):
        await self._cluster.amend(NODE, self._nodes[0], patch)
        # Kubernetes looks again only for a pod that is bound to the node, and these are not.
        await self._settle()
        await self._cluster.amend(DAEMON_SET, self._key, {"metadata": {"annotations": {"move": move}}})
        await self._note(move)

    @property
    def _nodes(self):
        return [Key("", f"{self._namespace}-{number}") for number in range(NODES)]

    def _in_order(self):
        return sorted(self._pods, key=lambda pod: (node_of(pod), version_of(pod)))

    def _template(self, version):
        template = super()._template(version)
        template["spec"] |= {"nodeSelector": {"parity": self._namespace}, "tolerations": TOLERATIONS}
        return template

    async def _start(self):
        for node in self._nodes:
            metadata = {"name": node.name, "labels": {"parity": self._namespace}}
            await self._cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        await self._create(selector={"matchLabels": {"app": "web"}}, template=self._template("v1"))
        await self._settle()
        await asyncio.gather(*(self._mark(pod, "True") for pod in self._pods))
        await self._note("start")

    async def _clean_up(self):
        await super()._clean_up()
        for node in self._nodes:
            await self._cluster.delete(NODE, node)

    def _observe(self, kind, before, after):
        if kind is POD and not (before and after):
            self._changes.append(f"{'+' if after else '-'}{version_of(before or after)}")

    def _is_consistent(self):
        status = self._workload["status"]
        placed = status["currentNumberScheduled"] + status["numberMisscheduled"]
        ready = status.get("numberAvailable", 0) == status["numberReady"]
        return super()._is_consistent() and len(set(map(node_of, self._pods))) == placed and ready

    def _entry(self):
        pods, changes = self._in_order(), self._take_changes()
        nodes = dict.fromkeys(map(node_of, pods))
        return {
            "changes": sorted(changes),
            "nodes": sorted(", ".join(describe(pod) for pod in pods if node_of(pod) == node) for node in nodes),
            "revisions": self._revisions(),
            "counts": [count(self._workload, name) for name in COUNTS],
        }


def _scenario(name, steps, surge=0, unavailable=1, **spec):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    return Scenario(f"{name}: surge {surge}, unavailable {unavailable}", {"updateStrategy": strategy, **spec}, steps)


ROLL, STALL = [("release", "v2"), ("admit",)], [("release", "v2")]
BOUNDS = [(0, 1), (0, 2), (0, "30%"), (0, "100%"), (1, 0), (3, 0), ("30%", 0)]

SCENARIOS = [
    *(_scenario("roll", ROLL, *bounds) for bounds in BOUNDS),
    *(
        _scenario(name, steps, *bounds)
        for bounds in ((0, 1), (1, 0))
        for name, steps in {
            "stall and undo": [*STALL, ("release", "v1"), ("admit",)],
            "stall and fix": [*STALL, ("release", "v3"), ("admit",)],
            "roll from a sick release": [("mark", 0, "False"), ("mark", 1, "False"), *STALL],
        }.items()
    ),
    _scenario("keep one revision", [*ROLL, ("release", "v3"), ("admit",)], 0, 4, revisionHistoryLimit=1),
    _scenario("keep no revision", ROLL, 0, 4, revisionHistoryLimit=0),
    _scenario("a pod fails", [("fail", 0), ("admit",)]),
    _scenario("a node is cordoned", [("cordon",), ("delete", 0), ("admit",)]),
    _scenario("a node is tainted", [("taint", "NoSchedule"), ("taint", "NoExecute")]),
    _scenario("a node's label changes", [("select", False), ("select", True), ("admit",)]),
    Scenario("OnDelete", {"updateStrategy": {"type": "OnDelete"}}, [*STALL, ("delete", 0), ("admit",)]),
]

SUITE = Suite(DaemonSetPlayer, SCENARIOS)

"""DaemonSets in the fault simulation, on nodes that come, go and are tainted."""

import math
from fractions import Fraction

from releve.controllers.daemonset import decision
from releve.controllers.daemonset.rollout import Rollout
from releve.model.kinds import DAEMON_SET, NODE, POD
from releve.model.objects import Key, is_terminating, key_of
from releve.model.pods import is_active
from tests.sim.campaign.invariants import is_serving
from tests.sim.campaign.revisioned import RevisionedInvariants, RevisionedUser
from tests.sim.campaign.user import NODES, SOUND
from tests.sim.campaign.workload import Workload
from tests.support.manifests import rolling
from tests.support.sets import daemon_set, node_of

BOUNDS = [(0, 1), (0, 1), (0, 2), (0, "40%"), (1, 0), (1, 0), ("50%", 0)]


def limit(spec, name):
    value = spec["updateStrategy"].get("rollingUpdate", {}).get(name, 0)
    return math.ceil(Fraction(value[:-1]) * NODES / 100) if isinstance(value, str) else value


class DaemonSetUser(RevisionedUser):
    kind = DAEMON_SET

    async def _install(self, app):
        await self._sim.apply(self._manifest(app))

    def _own_moves(self):
        return super()._own_moves() | {self._toggle_taint: 1}

    def _manifest(self, app, images=SOUND):
        strategy = {"type": "OnDelete"} if self._random.random() < 0.1 else rolling(*self._random.choice(BOUNDS))
        return daemon_set(app, **self._common_fields(images), updateStrategy=strategy)

    async def _toggle_taint(self, _):
        for node in self._some(NODE, 1):
            taint = {"key": "gpu", "effect": self._random.choice(["NoSchedule", "NoExecute"])}
            await self._patch(NODE, key_of(node), taints=None if node["spec"].get("taints") else [taint])

    async def _mend(self, app):
        await super()._mend(app)
        for node in self._sim.api.list(NODE):
            await self._patch(NODE, key_of(node), taints=None)
        if self._stored(app)["spec"]["updateStrategy"]["type"] == "OnDelete":
            await self._patch(DAEMON_SET, Key("default", app), updateStrategy=rolling(0, 1))

    def goals(self, app):
        status, nodes = self._stored(app)["status"], [key_of(each).name for each in self._sim.api.list(NODE)]
        counts = {status.get(name) for name in ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")}
        return super().goals(app) | {
            "nodes": sorted(each["spec"].get("nodeName", "") for each in self._listed(POD, app)) == sorted(nodes),
            "counts": counts == {NODES},
        }


class DaemonSetInvariants(RevisionedInvariants):
    def _written(self, kind, before, after, by_user):
        super()._written(kind, before, after, by_user)
        if kind is NODE:
            self.unsettle("availability")

    def _pod_created(self, pod):
        if not (owner := self._owner(pod)):
            return
        pods, surge = self._owned(owner, POD), max(limit(spec, "maxSurge") for spec in self._in_force(owner))
        here = [each for each in pods if node_of(each) == node_of(pod)]
        is_alone = sum(map(is_active, here)) <= 2 if surge else len(here) == 1
        self._require(is_alone, "a node has one pod, or two while it surges", pod)

    def _pod_deleted(self, pod):
        owner = self._owner(pod)
        if not owner or is_terminating(owner) or not self._is_settled("availability"):
            return
        specs, nodes = self._in_force(owner), self.sim.store.all_latest(NODE, "")
        suitable = {key_of(each).name for each in nodes if not each["spec"].get("taints")}
        bare = suitable - {node_of(each) for each in self._owned(owner, POD) if is_serving(each)}
        if node_of(pod) in bare and all(self._is_available(pod, spec) for spec in specs):
            within = len(bare) <= max(limit(spec, "maxUnavailable") for spec in specs)
            self._require(within, "an update never leaves more than maxUnavailable nodes without a pod", pod)


def _forgetting_stopping_pods(daemon_set, nodes, pods, *rest, of=Rollout.of):
    return of(daemon_set, nodes, filter(is_active, pods), *rest)


PLANTED = {
    "every node is updated at once": (Rollout, "bounds", (0, NODES), "more than maxUnavailable"),
    "stopping pods are forgotten": (Rollout, "of", _forgetting_stopping_pods, "a node has one pod"),
    "a surge never ends": (decision, "_surplus", lambda *_: [], "converges"),
}

WORKLOAD = Workload(DaemonSetUser, DaemonSetInvariants, PLANTED, seeds=40)

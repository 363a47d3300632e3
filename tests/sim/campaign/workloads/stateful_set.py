"""StatefulSets in the fault simulation, with their claims and budgets."""

import asyncio
import contextlib

from releve.apiserver.requests import DeleteOptions
from releve.controllers.statefulset import claims, decision
from releve.controllers.statefulset.rollout import Rollout
from releve.model.errors import ApiError
from releve.model.kinds import BUDGET, CLAIM, POD, STATEFUL_SET
from releve.model.objects import Key, is_terminating, key_of
from releve.model.pods import is_finished
from releve.node.agent import Agent
from tests.sim.campaign.invariants import is_serving, uid
from tests.sim.campaign.revisioned import RevisionedInvariants, RevisionedUser, image_of
from tests.sim.campaign.user import SOUND, UNSOUND
from tests.sim.campaign.workload import Workload
from tests.support.manifests import budget
from tests.support.sets import DATA, keeping, stateful_set


def ordinal(obj):
    return int(obj["metadata"]["name"].rpartition("-")[2])


def wanted(spec):
    return range(spec["ordinals"]["start"], spec["ordinals"]["start"] + spec["replicas"])


def partitioned(partition):
    return {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}


class StatefulSetUser(RevisionedUser):
    kind = STATEFUL_SET

    async def _install(self, app):
        await self._sim.apply(budget(app, minAvailable=self._random.randint(1, 2)), self._manifest(app))

    def _own_moves(self):
        return super()._own_moves() | {self._scale: 3, self._force_delete_pod: 1}

    def _manifest(self, app, images=SOUND):
        pick = self._random.choice
        return stateful_set(
            app,
            pick([1, 2, 3, 3, 4]),
            **self._common_fields(images),
            **keeping(*self._random.choices(["Retain", "Retain", "Delete"], k=2)),
            podManagementPolicy=self._stored(app).get("spec", {}).get("podManagementPolicy")
            or pick(["OrderedReady", "OrderedReady", "Parallel"]),
            updateStrategy=pick([partitioned(0), partitioned(0), partitioned(1), {"type": "OnDelete"}]),
            ordinals={"start": pick([0, 0, 0, 1])},
            volumeClaimTemplates=[DATA],
        )

    async def _scale(self, app):
        await self._patch(STATEFUL_SET, Key("default", app), replicas=self._random.randint(0, 4))

    async def _force_delete_pod(self, app):
        for pod in self._some(POD, 1, app):
            await self._sim.server.delete(POD, key_of(pod), DeleteOptions(grace=0))

    async def _mend(self, app):
        """As on Kubernetes, a pod that can never be ready holds the set until someone deletes it."""
        await super()._mend(app)
        await self._patch(STATEFUL_SET, Key("default", app), updateStrategy=partitioned(0))
        await asyncio.sleep(1)
        for pod in self._listed(POD, app):
            if image_of(pod) in UNSOUND:
                with contextlib.suppress(ApiError):
                    await self._sim.server.delete(POD, key_of(pod), DeleteOptions())

    def goals(self, app):
        spec, status, pods = self._stored(app)["spec"], self._stored(app)["status"], self._listed(POD, app)
        allowance = self._sim.api.get(BUDGET, Key("default", app))
        counts = {status.get(name, 0) for name in ("replicas", "currentReplicas", "availableReplicas")}
        return super().goals(app) | {
            "ordinals": sorted(map(ordinal, pods)) == list(wanted(spec)),
            "counts": counts == {spec["replicas"]} and status["currentRevision"] == status["updateRevision"],
            "claims": set(wanted(spec)) <= set(map(ordinal, self._listed(CLAIM, app))),
            "budget": allowance["status"]["disruptionsAllowed"]
            == max(0, len(pods) - allowance["spec"]["minAvailable"]),
        }


class StatefulSetInvariants(RevisionedInvariants):
    def __init__(self):
        super().__init__()
        self._may_lose_data = set()  # the apps whose retention policy has ever said Delete

    def _written(self, kind, before, after, by_user):
        super()._written(kind, before, after, by_user)
        if (
            kind is STATEFUL_SET
            and after
            and "Delete" in after["spec"]["persistentVolumeClaimRetentionPolicy"].values()
        ):
            self._may_lose_data.add(after["metadata"]["name"])
        if kind is CLAIM and before and (not after or is_terminating(after)):
            is_allowed = before["metadata"]["labels"]["app"] in self._may_lose_data
            self._require(is_allowed, "a retained claim is never deleted", before)
        if kind is POD and after:
            name = after["metadata"]["name"]
            running = [each for each in self.sim.runtime.pods.values() if each.running and each.spec.hostname == name]
            self._require(len(running) <= 1, "two pods of one identity never run at once", after)

    def _pod_created(self, pod):
        if not (owner := self._owner(pod)):
            return
        specs, present = self._in_force(owner), {ordinal(each): each for each in self._owned(owner, POD)}
        self._require(any(ordinal(pod) in wanted(spec) for spec in specs), "only wanted ordinals are made", pod)
        if owner["spec"]["podManagementPolicy"] == "OrderedReady" and self._is_settled("availability"):
            in_turn = any(
                all(self._is_available(present.get(each), spec) for each in wanted(spec) if each < ordinal(pod))
                for spec in specs
            )
            self._require(in_turn, "a pod is made only when those before it are available", pod)

    def _pod_deleted(self, pod):
        owner = self._owner(pod)
        if not owner or is_terminating(owner) or is_finished(pod) or not self._is_settled("availability"):
            return
        others = {ordinal(each): each for each in self._owned(owner, POD) if uid(each) != uid(pod)}
        allowed = any(self._may_go(pod, others, spec) for spec in self._in_force(owner))
        self._require(allowed, "pods go one at a time from the top, and not below the partition", pod)

    def _may_go(self, pod, others, spec):
        above = [each for each in others if each > ordinal(pod)]
        if ordinal(pod) not in wanted(spec):
            return spec["podManagementPolicy"] == "Parallel" or all(each in wanted(spec) for each in above)
        strategy = spec["updateStrategy"]
        return (
            strategy["type"] == "RollingUpdate"
            and ordinal(pod) in wanted(spec)[strategy["rollingUpdate"]["partition"] :]
            and all(is_serving(others.get(each)) for each in wanted(spec) if each > ordinal(pod))
        )


def _always_owned(claim, stateful_set, pod, condemned):
    return claims.with_metadata(claim, ownerReferences=[claims.reference_to(pod)])


PLANTED = {
    "order is ignored": (decision, "_in_order", decision._in_parallel, "before it are available"),
    "the partition is ignored": (Rollout, "partition", 0, "not below the partition"),
    "a pod owns its claims": (claims, "with_retention", _always_owned, "retained claim"),
    "a successor does not wait": (Agent, "_may_start", lambda *_: True, "one identity"),
}

WORKLOAD = Workload(StatefulSetUser, StatefulSetInvariants, PLANTED, seeds=40)

"""Deployments in the fault simulation, with their Services and budgets."""

import math
from fractions import Fraction

from releve.apiserver import eviction
from releve.controllers import garbage_collector
from releve.controllers.deployment import controller as deployment_controller
from releve.controllers.deployment import decision, revisions, strategies
from releve.controllers.deployment.rollout import size_of
from releve.controllers.replicaset import controller as replica_set_controller
from releve.model import rounding
from releve.model.kinds import BUDGET, DEPLOYMENT, ENDPOINT_SLICE, POD, REPLICA_SET
from releve.model.objects import Key, clone, condition, controller_of, is_terminating, moment_of
from releve.model.pods import is_active, is_finished
from releve.model.selectors import Selector
from releve.node.pods import handlers
from releve.sim.loop import wall_clock
from tests.sim.campaign.invariants import IN_FLIGHT_SECONDS, Invariants, is_serving, uid
from tests.sim.campaign.user import SOUND, UNSOUND, ReleasingUser
from tests.sim.campaign.workload import Workload
from tests.support.control_plane import deployment, service
from tests.support.manifests import budget, rolling

BOUNDS = [("25%", "25%"), ("25%", "25%"), (1, 0), (0, 1), (2, 1), (0, "10%"), ("50%", "40%"), ("100%", "100%")]


def size(replica_set):
    return replica_set["spec"]["replicas"] if replica_set else 0


def noted(replica_set, name):
    return int(replica_set["metadata"]["annotations"][f"deployment.kubernetes.io/{name}"])


def bounds(spec):
    """The most replicas, and the fewest available."""

    def resolved(limit):
        value = spec["strategy"]["rollingUpdate"][limit]
        return Fraction(value[:-1]) * spec["replicas"] / 100 if isinstance(value, str) else value

    if spec["strategy"]["type"] == "Recreate":
        return spec["replicas"], 0
    surge, unavailable = math.ceil(resolved("maxSurge")), math.floor(resolved("maxUnavailable"))
    return spec["replicas"] + surge, spec["replicas"] - (unavailable if surge or unavailable else 1)


class DeploymentUser(ReleasingUser):
    kind = DEPLOYMENT

    async def _install(self, app):
        await self._sim.apply(service(app), budget(app, minAvailable=self._random.randint(1, 2)), self._manifest(app))

    def _own_moves(self):
        return {self._apply: 4, self._release: 3, self._scale: 3, self._undo: 2, self._toggle_pause: 1}

    async def _mend(self, app):
        if not self._stored(app):
            await self._sim.apply(self._manifest(app))
        await self._patch(DEPLOYMENT, Key("default", app), paused=None)
        if self._stored(app)["spec"]["template"]["spec"]["containers"][0]["image"] in UNSOUND:
            await self._set_image(app, "app:v1")

    def goals(self, app):
        api, key, ours = self._sim.api, Key("default", app), Selector.equal_to({"app": app})
        deployment, budget, sets = (
            api.get(DEPLOYMENT, key),
            api.get(BUDGET, key),
            api.list(REPLICA_SET, "default", ours),
        )
        spec, status = deployment["spec"], deployment["status"]
        pods = [each for each in api.list(POD, "default", ours) if not is_finished(each)]
        slices = api.list(ENDPOINT_SLICE, "default", Selector.equal_to({"kubernetes.io/service-name": app}))
        endpoints = [each for piece in slices for each in piece.get("endpoints") or ()]
        counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
        image = spec["template"]["spec"]["containers"][0]["image"]
        return {
            "pods": all(is_serving(each) and each["spec"]["containers"][0]["image"] == image for each in pods),
            "counts": counts == {len(pods)} == {sum(map(size, sets))} == {spec["replicas"]},
            "progress": condition(deployment, "Progressing").get("reason") == "NewReplicaSetAvailable",
            "history": len(sets) <= spec["revisionHistoryLimit"] + 1,
            "endpoints": sorted((each["targetRef"]["uid"], each["conditions"]["ready"]) for each in endpoints)
            == sorted((uid(each), True) for each in pods),
            "routes": self._sim.router.pods_of(str(key)) == set(map(uid, pods)),
            "budget": budget["status"]["disruptionsAllowed"] == max(0, len(pods) - budget["spec"]["minAvailable"]),
        }

    def _manifest(self, app, images=SOUND):
        pick = self._random.choice
        probe = {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 10}
        container = {
            "readinessProbe": pick([probe, None, None]),  # probes are what a run spends most on
            "resources": {"requests": {"cpu": "1"}},
            "lifecycle": {"preStop": {"sleep": {"seconds": 2}}},
        }
        return deployment(
            app,
            pick([1, 2, 2, 3, 3, 4]),
            pick(list(images)),
            container,
            {"terminationGracePeriodSeconds": 4},
            strategy={"type": "Recreate"} if self._random.random() < 0.25 else rolling(*pick(BOUNDS)),
            minReadySeconds=pick([0, 0, 2]),
            revisionHistoryLimit=pick([0, 1, 10]),
            progressDeadlineSeconds=pick([5, 30]),
        )

    async def _scale(self, app):
        await self._patch(DEPLOYMENT, Key("default", app), replicas=self._random.randint(0, 5))

    async def _undo(self, app):
        for earlier in self._some(REPLICA_SET, 1, app):
            template = clone(earlier["spec"]["template"])
            del template["metadata"]["labels"]["pod-template-hash"]
            await self._patch(DEPLOYMENT, Key("default", app), template=template)

    async def _toggle_pause(self, app):
        await self._patch(DEPLOYMENT, Key("default", app), paused=not self._stored(app).get("spec", {}).get("paused"))


class DeploymentInvariants(Invariants):
    def _written(self, kind, before, after, by_user):
        if kind is REPLICA_SET and not by_user:
            self._set_written(before, after)

    def _set_written(self, before, after):
        if not (deployment := self._owner(after or before)) or is_terminating(deployment):
            # Orphaning does not call off a deletion that an earlier, foreground one began.
            may_go = after or controller_of(before) or is_terminating(before)
            self._require(may_go, "nothing without an owner is collected", before)
            return
        if not after:
            self._require(not size(before), "nothing with a live owner is collected", before)
            return
        others = [each for each in self._owned(deployment, REPLICA_SET) if each is not after]
        if not before or noted(after, "revision") != noted(before, "revision"):
            highest = max((noted(each, "revision") for each in (*others, before) if each), default=0)
            self._require(noted(after, "revision") > highest, "revisions only rise", after)
        if size(before) == size(after):
            if before and self._claimed(after) < self._claimed(before):
                self.unsettle("availability")
        elif self._is_rollout_step(deployment, before, after):
            (self._grown if size(after) > size(before) else self._shrunk)(deployment, others, before, after)

    def _is_rollout_step(self, deployment, before, after):
        rescaled = size(before) and noted(before, "desired-replicas") != noted(after, "desired-replicas")
        return not rescaled and not any(spec.get("paused") for spec in self._in_force(deployment))

    def _grown(self, deployment, others, before, after):
        specs, total = self._in_force(deployment), sum(map(size, (*others, after)))
        within = any(total <= bounds(spec)[0] for spec in specs)
        self._require(within, "a step never exceeds replicas + maxSurge", after)
        if all(spec["strategy"]["type"] == "Recreate" for spec in specs):
            alone = all(is_finished(pod) for each in others for pod in self._owned(each, POD))
            self._require(alone, "Recreate never runs two revisions at once", after)

    def _shrunk(self, deployment, others, before, after):
        overstated = any(self._claimed(each) > self._kept(each) for each in (*others, before))
        if self._kept(after) < self._kept(before) and self._is_settled("availability") and not overstated:
            kept = sum(map(self._kept, (*others, after)))
            enough = any(kept >= bounds(spec)[1] for spec in self._in_force(deployment))
            self._require(enough, "a step never goes below replicas - maxUnavailable", after)

    def _pod_created(self, pod):
        if owner := self._owner(pod):
            wanted = max(spec["replicas"] for spec in self._in_force(owner))
            self._require(self._active(owner) <= wanted, "a set never makes a pod too many", pod)

    def _pod_deleted(self, pod):
        """A scale-down cannot know of the pods that others take while its own deletions are in flight."""
        owner = self._owner(pod)
        if owner and not is_terminating(owner):
            unseen = sum(wall_clock() - each < IN_FLIGHT_SECONDS for each in self._taken_at)
            surplus = self._active(owner) + unseen >= min(spec["replicas"] for spec in self._in_force(owner))
            self._require(surplus, "nothing with a live owner is collected", pod)

    def _claimed(self, replica_set):
        return min(size(replica_set), replica_set.get("status", {}).get("availableReplicas", 0))

    def _kept(self, replica_set):
        """How many pods that really are available the set's size leaves room for."""
        horizon = wall_clock() - replica_set["spec"].get("minReadySeconds", 0)
        serving = filter(is_serving, self._owned(replica_set, POD))
        since = [moment_of(condition(pod, "Ready")["lastTransitionTime"]) for pod in serving]
        return min(size(replica_set), sum(each <= horizon for each in since))

    def _active(self, replica_set):
        return sum(map(is_active, self._owned(replica_set, POD)))


async def _no_hook(*_, **__):
    return True


def _deciding_without_old_pods(rollout, old_pods, now):
    return decision.decide(rollout, 0, now)


PLANTED = {
    "unavailability rounds up": (rounding, "scaled_down", rounding.scaled_up, "below replicas - maxUnavailable"),
    "surge is ignored": (strategies, "next_size", lambda rollout, _: rollout.replicas, "exceeds replicas + maxSurge"),
    "new pods count before they are available": (strategies, "available_in", size_of, "below replicas - max"),
    "old sets never lose available pods": (strategies, "_nothing", strategies.available_in, "converges"),
    "Recreate forgets stopping pods": (deployment_controller, "decide", _deciding_without_old_pods, "two revisions"),
    "revisions stop counting": (revisions, "revision_of", lambda _: 1, "revisions only rise"),
    "a budget is not asked": (eviction, "_require_allowance", lambda _: None, "overspend"),
    "an owner is taken for gone": (
        garbage_collector,
        "standing",
        lambda *_: garbage_collector.OwnerState.GONE,
        "live owner",
    ),
    "a batch is one too many": (replica_set_controller, "batches", lambda count: [count + 1] * bool(count), "too many"),
    "preStop is skipped": (handlers, "hook", _no_hook, "SIGTERM never precedes"),
}


WORKLOAD = Workload(DeploymentUser, DeploymentInvariants, PLANTED, seeds=200)

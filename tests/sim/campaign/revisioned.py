"""What StatefulSets and DaemonSets share in the fault simulation."""

from releve.model.kinds import CONTROLLER_REVISION, POD
from releve.model.objects import Key, condition, is_terminating, moment_of
from releve.model.selectors import Selector
from releve.sim.loop import wall_clock
from tests.sim.campaign.invariants import Invariants, is_serving
from tests.sim.campaign.user import UNSOUND, ReleasingUser


def image_of(template):
    return template["spec"]["containers"][0]["image"]


class RevisionedUser(ReleasingUser):
    def _own_moves(self):
        return {self._apply: 3, self._release: 4, self._undo: 2}

    def _common_fields(self, images):
        pick = self._random.choice
        return {
            "image": pick(list(images)),
            "container": {
                "readinessProbe": pick([{"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 10}, None]),
                "resources": {"requests": {"cpu": "1"}},
                "lifecycle": {"preStop": {"sleep": {"seconds": 2}}},
            },
            "pod_spec": {"terminationGracePeriodSeconds": 4},
            "minReadySeconds": pick([0, 0, 2]),
            "revisionHistoryLimit": pick([0, 1, 10]),
        }

    async def _undo(self, app):
        for earlier in self._some(CONTROLLER_REVISION, 1, app):
            await self._patch(self.kind, Key("default", app), **earlier["data"]["spec"])

    async def _mend(self, app):
        if not self._stored(app):
            await self._sim.apply(self._manifest(app))
        if image_of(self._stored(app)["spec"]["template"]) in UNSOUND:
            await self._set_image(app, "app:v1")

    def _listed(self, kind, app):
        return self._sim.api.list(kind, "default", Selector.equal_to({"app": app}))

    def goals(self, app):
        spec = self._stored(app)["spec"]
        image = image_of(spec["template"])
        return {
            "pods": all(is_serving(each) and image_of(each) == image for each in self._listed(POD, app)),
            "history": len(self._listed(CONTROLLER_REVISION, app)) <= spec["revisionHistoryLimit"] + 1,
        }


class RevisionedInvariants(Invariants):
    def _written(self, kind, before, after, by_user):
        if kind is POD and is_serving(before) and not is_serving(after) and not self._is_rollout_step(after, by_user):
            self.unsettle("availability")
        if kind is CONTROLLER_REVISION and after and after["revision"] != (before or {}).get("revision"):
            others = self._owned(owner, kind) if (owner := self._owner(after)) else ()
            highest = max((each["revision"] for each in others if each is not after), default=0)
            self._require(after["revision"] > highest, "revisions only rise", after)

    def _is_rollout_step(self, pod, by_user):
        return pod and is_terminating(pod) and not by_user and is_serving({**pod, "metadata": {}})

    def _is_available(self, pod, spec):
        ready_since = is_serving(pod) and moment_of(condition(pod, "Ready")["lastTransitionTime"])
        return bool(ready_since) and ready_since + spec.get("minReadySeconds", 0) <= wall_clock()

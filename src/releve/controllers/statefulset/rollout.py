"""A StatefulSet with its pods and revisions, at one moment."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from releve.controllers.availability import Availability
from releve.controllers.history import revision_of
from releve.controllers.statefulset.identity import ordinal_of, ordinals
from releve.model.objects import is_terminating
from releve.model.pods import is_active
from releve.model.types.pod import Pod
from releve.model.types.sets import ControllerRevision, StatefulSet


class Rollout(Struct, frozen=True):
    stateful_set: StatefulSet
    pods: Mapping[int, Pod]  # by ordinal, the lowest first
    revisions: Sequence[ControllerRevision]  # the oldest first
    availability: Availability

    @classmethod
    def of(
        cls, stateful_set: StatefulSet, pods: Iterable[Pod], revisions: Sequence[ControllerRevision], now: float
    ) -> "Rollout":
        members = {ordinal: pod for pod in pods if (ordinal := ordinal_of(stateful_set, pod)) is not None}
        return cls(stateful_set, dict(sorted(members.items())), revisions, Availability.of(stateful_set, now))

    @property
    def ordinals(self) -> range:
        return ordinals(self.stateful_set)

    @property
    def condemned(self) -> list[Pod]:
        """The pods that a scale-down takes away, the highest first."""
        wanted = self.ordinals
        return [pod for ordinal, pod in reversed(list(self.pods.items())) if ordinal not in wanted]

    @property
    def update(self) -> ControllerRevision:
        return self.revisions[-1]

    @property
    def current(self) -> ControllerRevision:
        """The last revision that was rolled out in full."""
        name = self.stateful_set["status"].get("currentRevision")
        return next((each for each in self.revisions if each["metadata"]["name"] == name), self.update)

    @property
    def rolls(self) -> bool:
        return self.stateful_set["spec"]["updateStrategy"]["type"] == "RollingUpdate"

    @property
    def partition(self) -> int:
        """How many pods, from the first, a rolling update leaves alone."""
        return self.stateful_set["spec"]["updateStrategy"].get("rollingUpdate", {}).get("partition", 0)

    def revision_for(self, ordinal: int) -> ControllerRevision:
        """With no partition stated, Kubernetes takes the pods that are still current to be the first ones."""
        kept = self.partition
        if self.rolls and "rollingUpdate" not in self.stateful_set["spec"]["updateStrategy"]:
            kept = self.count(self.current)
        return self.current if ordinal < self.ordinals.start + kept else self.update

    def count(self, revision: ControllerRevision) -> int:
        name = revision["metadata"]["name"]
        return sum(revision_of(pod) == name and not is_terminating(pod) for pod in self.pods.values())

    def is_updated(self, pod: Pod) -> bool:
        return revision_of(pod) == self.update["metadata"]["name"]

    def is_healthy(self, pod: Pod) -> bool:
        return self.availability.holds(pod) and is_active(pod)

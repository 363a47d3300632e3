"""A pod that was ready must not crash."""

import asyncio
import math
from collections.abc import Sequence

from releve.client.api import Client
from releve.deploy.outcome import ReleaseFailed
from releve.deploy.rollouts import pods_of
from releve.model.objects import moment_of
from releve.model.paths import value_at
from releve.model.pods import container_statuses, is_active, is_ready
from releve.model.types.meta import Json
from releve.release.comparison import Comparison
from releve.release.objects import Entry, kubectl_name
from releve.release.obstacles import crashes_of
from releve.release.ports import rolling_workloads
from releve.release.tasks import at_most

_EVERY_SECONDS = 1
_MARGIN_SECONDS = 2
_LONGEST_LIFETIME = 120
_SOUND_LIFETIME = 3600  # a worker that exits every few minutes by design would do so twice in a long bake


class CrashWatch:
    """Crashes from before its first look only raise a doubt: an app may die twice while its database starts."""

    def __init__(self, client: Client, change: Comparison, renewed: Sequence[Json]) -> None:
        """The release's other workloads may crash once, as when their database is replaced."""
        bystanders = _sound_bystanders(change)
        self._client, self._workloads = client, [*renewed, *(each.stored for each in bystanders)]
        self._excused = {
            pod["metadata"]["uid"]: crashes_of(pod) + 1 for each in bystanders for pod in change.pods_of(each)
        }
        self._crashes: dict[str, int] = {}  # by the pod's UID
        self._clear_at: dict[str, float] = {}  # when each has run for clearly longer than before its last crash

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_SECONDS)
            await self.look()

    async def look(self) -> None:
        """Raises ReleaseFailed."""
        clear_at = {}
        for workload in self._workloads:
            for pod in filter(is_active, await pods_of(self._client, workload)):
                uid, now = pod["metadata"]["uid"], asyncio.get_running_loop().time()
                if crashes_of(pod) > self._crashes.setdefault(uid, max(crashes_of(pod), self._excused.get(uid, 0))):
                    raise ReleaseFailed(f"{kubectl_name(pod)} crashed after it had started: {_how(pod)}", [pod])
                if is_ready(pod) and (lifetime := _last_lifetime(pod)) is not None:
                    clear_at[uid] = min(self._clear_at.get(uid, math.inf), now + 1.5 * lifetime + _MARGIN_SECONDS)
                elif crashes_of(pod) and not is_ready(pod):
                    clear_at[uid] = math.inf
        self._clear_at = clear_at

    async def outlast_doubts(self, timeout: float) -> None:
        """A pod that crashed while other workloads rolled may spend the whole bake waiting to be restarted."""
        async with at_most(timeout):
            while max(self._clear_at.values(), default=0) > asyncio.get_running_loop().time():
                await asyncio.sleep(_EVERY_SECONDS)


def _sound_bystanders(change: Comparison) -> list[Entry]:
    """The release's workloads that keep their pods and ran well before it. A hook or a new version can break them."""
    kept = (each for each in rolling_workloads(change.new) if each not in change.rolled)
    return [
        workload
        for workload in filter(change.release.counterpart, kept)
        if all(map(_runs_well, filter(is_active, change.pods_of(workload))))
    ]


def _runs_well(pod: Json) -> bool:
    return is_ready(pod) and _last_lifetime(pod, _SOUND_LIFETIME) is None


def _last_lifetime(pod: Json, longest: float = _LONGEST_LIFETIME) -> float | None:
    """Of a container that crashed soon after its start."""
    ends = (value_at(each, ("lastState", "terminated")) or {} for each in container_statuses(pod))
    spans = (
        moment_of(end["finishedAt"]) - moment_of(end["startedAt"])
        for end in ends
        if end.get("startedAt") and end.get("finishedAt")
    )
    return max((each for each in spans if each <= longest), default=None)


def _how(pod: Json) -> str:
    ends = [
        (
            end.get("finishedAt") or "",
            f"container {each['name']} ended with status {end.get('exitCode')} ({end.get('reason')})",
        )
        for each in container_statuses(pod)
        if (end := value_at(each, ("state", "terminated")) or value_at(each, ("lastState", "terminated")))
    ]
    return max(ends, default=("", "it was restarted"))[1]

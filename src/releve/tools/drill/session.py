"""A drill under way: applying, waiting, and watching the traffic."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from releve.client.api import Client
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.kinds import EVENT, POD, kind_of
from releve.model.manifests import in_dependency_order
from releve.model.objects import key_of
from releve.model.pods import is_ready
from releve.model.types.meta import Json
from releve.model.types.pod import Pod
from releve.tools.apply import Refused, apply, dry_run
from releve.tools.drill.evidence.observer import Observer
from releve.tools.drill.settings import DrillSettings, Progress, Unfinished
from releve.tools.drill.tracker import Tracker
from releve.tools.drill.traffic.load import CONNECT_SECONDS
from releve.tools.drill.venues.venue import Job, Venue
from releve.tools.release import Release

_TICK = 0.04
_LOG_LINES, _MOST_LOGS = 8, 20


@dataclass
class Session:
    client: Client
    venue: Venue
    observer: Observer
    settings: DrillSettings
    progress: Progress

    def __post_init__(self) -> None:
        self.subject, self.timeline = self.observer.subject, self.observer.timeline
        self.tracker = Tracker(self.observer, self.venue.room_seconds)
        self.logs: dict[str, list[str]] = {}  # by pod name
        self._jobs: list[asyncio.Task[None]] = []

    def start(self, jobs: Iterable[Job]) -> None:
        self._jobs += map(asyncio.create_task, jobs)

    async def close(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)

    async def until(self, is_reached: Callable[[], object], within: float) -> bool:
        """False if the time ran out. A job's failure is raised here."""
        deadline = time.monotonic() + within
        while not is_reached():
            for job in self._jobs:
                if job.done():
                    job.result()
            if time.monotonic() >= deadline:
                return False
            self.progress.show(self.timeline)
            await asyncio.sleep(_TICK)
        return True

    async def pause(self, seconds: float) -> None:
        await self.until(lambda: False, seconds)

    async def check(self, release: Release) -> None:
        """Have the cluster judge entries that will be applied only later."""
        try:
            await dry_run(self.client, [entry.object for entry in release if kind_of(entry.object) is not POD])
        except Refused as refused:
            raise Failure(_placed(refused, release)) from refused

    async def apply(self, release: Release, refusal: type[Exception]) -> None:
        self.tracker.expect_change()
        try:
            for obj in in_dependency_order(entry.object for entry in release):
                self.tracker.note_written(await self._apply(obj))
        except Refused as refused:
            raise refusal(_placed(refused, release)) from refused

    async def _apply(self, obj: Json) -> Json:
        with suppress(Refused):  # a new namespace's own ServiceAccount may be made just as we make it
            return (await apply(self.client, obj)).after
        return (await apply(self.client, obj)).after

    async def rolled_out(self) -> None:
        """Raises Unfinished, with what is in the way, as soon as it is plain that it will not go."""
        tracker, timeout = self.tracker, self.settings.timeout
        if not await self.until(lambda: tracker.has_rolled_out() or tracker.hopeless(time.monotonic()), timeout):
            raise Unfinished(f"after {timeout:g} s, {await self._what_waits()}")
        if not tracker.has_rolled_out() and (obstacle := tracker.hopeless(time.monotonic())):
            pods = [pod for pod in tracker.awaited_pods() if obstacle.object == f"pod/{pod['metadata']['name']}"]
            raise Unfinished("\n".join([str(obstacle), *[line for pod in pods for line in await self.log_of(pod)]]))

    async def _what_waits(self) -> str:
        for pod in self.tracker.awaited_pods():
            if not is_ready(pod):
                name = key_of(pod)
                events = await self.client.list(EVENT, name.namespace, fields=f"involvedObject.name={name.name}")
                warnings = [f": {event.get('message', '')}" for event in events if event.get("type") == "Warning"]
                return "\n".join([f"pod/{name.name} is not ready{''.join(warnings[-1:])}", *await self.log_of(pod)])
        return str(next(iter(self.tracker.obstacles), "not every replica is updated and available"))

    async def keep_logs(self) -> None:
        """Of the pods behind the Service, since a log goes with its pod."""
        pods = [pod for uid, pod in self.observer.pods.items() if uid in self.timeline.lives]
        for pod in pods[-_MOST_LOGS:]:
            self.logs[pod["metadata"]["name"]] = await self.log_of(pod)

    async def log_of(self, pod: Pod) -> list[str]:
        """The last lines of each container, from its crash if it had one."""
        lines = []
        for status in pod.get("status", {}).get("containerStatuses", ()):
            has_crashed = "terminated" in status.get("lastState", {}) and "terminated" not in status.get("state", {})
            with suppress(ApiError):
                query = {"tailLines": _LOG_LINES, "previous": "true" if has_crashed else None}
                log = await self.client.logs(key_of(pod), status["name"], query)
                lines += [f"{pod['metadata']['name']} | {line[:300]}" for line in log.splitlines()]
        return lines

    def is_clean_for(self, seconds: float) -> bool:
        """Whether every request of the last seconds has been answered well, as far as is known."""
        since = self.timeline.results[-1].end - seconds
        recent = takewhile(lambda result: result.end >= since, reversed(self.timeline.results))
        failed = (result for result in recent if self.timeline.has_failed(result) and result.failure != "stale")
        return self.timeline.results[0].start <= since and not any(result.start >= since for result in failed)

    async def outstanding_answered(self) -> None:
        """Wait for the requests that are on their way, and forget any that are sent meanwhile."""
        results = self.timeline.results
        first, last = (choose(result.number for result in results) for choose in (min, max))
        within = self.settings.request_timeout + CONNECT_SECONDS
        await self.until(lambda: sum(result.number <= last for result in results) > last - first, within)
        await self.close()
        results[:] = [result for result in results if result.number <= last]


def _placed(refused: Refused, release: Release) -> str:
    return "\n".join(entry.refused(why) for obj, why in refused.refusals for entry in release if entry.object is obj)

"""A drill under way: applying, waiting, and watching the traffic."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import takewhile

from releve.client.api import Client
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.kinds import DEPLOYMENT, EVENT, POD, kind_of
from releve.model.manifests import in_dependency_order
from releve.model.objects import Key, is_terminating, key_of
from releve.model.pods import is_active, is_ready
from releve.model.types.meta import Json
from releve.model.types.pod import Pod
from releve.model.types.workload import Deployment
from releve.tools.apply import Refused, apply, dry_run
from releve.tools.drill.load import CONNECT_SECONDS
from releve.tools.drill.observer import Observer
from releve.tools.drill.release import Release
from releve.tools.drill.settings import DrillSettings, Progress, Unfinished
from releve.tools.drill.venue import Job, Venue
from releve.tools.health import Obstacle, is_rolled_out, obstacles

_TICK = 0.04
_LOG_LINES, _MOST_LOGS = 8, 20
_SCHEDULING_SECONDS = 3
_WANT_OF_ROOM = ("Unschedulable", "FailedCreate")


class Session:
    def __init__(
        self, client: Client, venue: Venue, observer: Observer, settings: DrillSettings, progress: Progress
    ) -> None:
        self.client, self.venue, self.observer, self.settings, self.progress = (
            client,
            venue,
            observer,
            settings,
            progress,
        )
        self.subject, self.timeline = observer.subject, observer.timeline
        self.logs: dict[str, list[str]] = {}  # by pod name
        self._jobs: list[asyncio.Task[None]] = []
        self._generations: dict[Key, int] = {}
        self._obstacles_since: dict[Obstacle, float] = {}
        self._not_awaited: Collection[str] = ()  # the pods that were there before the last change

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
        self.expect_change()
        try:
            for obj in in_dependency_order(entry.object for entry in release):
                self.note_written(await self._apply(obj))
        except Refused as refused:
            raise refusal(_placed(refused, release)) from refused

    async def _apply(self, obj: Json) -> Json:
        with suppress(Refused):  # a new namespace's own ServiceAccount may be made just as we make it
            return (await apply(self.client, obj)).after
        return (await apply(self.client, obj)).after

    def expect_change(self) -> None:
        self._not_awaited = set(self.observer.pods)
        self._obstacles_since.clear()

    def note_written(self, obj: Json) -> None:
        if obj["kind"] == DEPLOYMENT.name:
            self._generations[Key(obj["metadata"]["namespace"], obj["metadata"]["name"])] = obj["metadata"][
                "generation"
            ]

    async def rolled_out(self, within: float) -> None:
        if not await self.until(lambda: self.has_rolled_out() or self._hopeless(), within):
            raise Unfinished(f"after {self.settings.timeout:g} s, {await self._what_waits()}")
        if not self.has_rolled_out() and (obstacle := self._hopeless()):
            pods = [pod for pod in self.observer.pods.values() if obstacle.object == f"pod/{pod['metadata']['name']}"]
            raise Unfinished("\n".join([str(obstacle), *[line for pod in pods for line in await self.log_of(pod)]]))

    def has_rolled_out(self) -> bool:
        current = self._current_deployments()
        is_done = (is_rolled_out(each) or each["spec"].get("paused") for each in current)
        return len(current) == len(self._generations) and all(is_done)

    def _current_deployments(self) -> list[Deployment]:
        """Those that the watch has shown since we last wrote them."""
        seen = ((self.observer.deployments.get(key), written) for key, written in self._generations.items())
        return [each for each, written in seen if each and each["metadata"]["generation"] >= written]

    def _awaited_pods(self) -> list[Pod]:
        pods = (pod for uid, pod in self.observer.pods.items() if uid not in self._not_awaited)
        return [pod for pod in pods if is_active(pod) and "ownerReferences" in pod["metadata"]]

    def _hopeless(self) -> Obstacle | None:
        deployments = self._current_deployments()
        found, now = obstacles(deployments, self._awaited_pods()), time.monotonic()
        placed = [pod for pod in self.observer.pods.values() if "nodeName" in pod["spec"]]
        if any(is_terminating(pod) or (is_active(pod) and not is_ready(pod)) for pod in placed):
            found = [each for each in found if each.reason not in _WANT_OF_ROOM]  # room may come
        self._obstacles_since = {each: self._obstacles_since.get(each, now) for each in found}
        min_ready = max((each["spec"].get("minReadySeconds", 0) for each in deployments), default=0)
        for obstacle, since in self._obstacles_since.items():
            patience = obstacle.patience
            if obstacle.reason in _WANT_OF_ROOM:
                patience = min_ready + (patience if self.venue.can_grow else _SCHEDULING_SECONDS)
            if now - since >= patience:
                return obstacle
        return None

    async def _what_waits(self) -> str:
        for pod in self._awaited_pods():
            if not is_ready(pod):
                name = key_of(pod)
                events = await self.client.list(EVENT, name.namespace, fields=f"involvedObject.name={name.name}")
                warnings = [f": {event.get('message', '')}" for event in events if event.get("type") == "Warning"]
                return "\n".join([f"pod/{name.name} is not ready{''.join(warnings[-1:])}", *await self.log_of(pod)])
        return str(next(iter(self._obstacles_since), "not every replica is updated and available"))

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

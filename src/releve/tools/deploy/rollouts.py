"""Following Deployments until they serve, or until it is plain that one will not."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

from releve.client.api import Change, Client
from releve.model.kinds import DEPLOYMENT, POD, REPLICA_SET
from releve.model.objects import condition, controller_of, is_terminating
from releve.model.pods import is_ready
from releve.model.selectors import Selector
from releve.model.types.meta import Fields, Json
from releve.tools.apply import Applied
from releve.tools.deploy.waves import wave
from releve.tools.health import Obstacle, is_rolled_out, obstacles

# With no readiness probe, a container counts as available in the moment before it crashes.
UNPROBED_SECONDS = 3


class Stalled(Exception):
    def __init__(self, why: str, witnesses: list[Json]) -> None:
        super().__init__(why)
        self.witnesses = witnesses  # the objects whose events and logs tell more


class Superseded(Exception):
    pass


async def follow(
    client: Client, applied: Sequence[Applied], timeout: float, say: Callable[[str], None], leeway: float = 0
) -> None:
    """Return once every Deployment among these has rolled out. `leeway` is added to the patience with any obstacle."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in (each for each in applied if each.kind is DEPLOYMENT):
                if each.after["spec"].get("paused"):
                    say(f"{each.name} is paused: it rolls when it is resumed")
                else:
                    group.create_task(_Rollout(each, timeout, leeway, say).follow(client))
    except ExceptionGroup as errors:
        raise _first(errors) from None


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


class _Rollout:
    def __init__(self, applied: Applied, timeout: float, leeway: float, say: Callable[[str], None]) -> None:
        self._applied, self._timeout, self._leeway, self._say = applied, timeout, leeway, say
        self._clock = asyncio.get_running_loop().time
        self._began = self._clock()
        self._seen: dict[str, dict[str, Any]] = {kind.name: {} for kind in (DEPLOYMENT, REPLICA_SET, POD)}
        self._changed = asyncio.Event()
        self._deployment: Any = applied.after
        self._obstacles: dict[Obstacle, float] = {}  # since when
        self._shown: set[str] = set()
        self._last_wave = ""
        self._serving_since = math.inf

    async def follow(self, client: Client) -> None:
        namespace, name = self._applied.key
        labels = str(Selector.of(self._deployment["spec"]["selector"]))
        async with asyncio.TaskGroup() as group:
            watching = [
                group.create_task(self._track(client.watch(DEPLOYMENT, namespace, fields=f"metadata.name={name}"))),
                group.create_task(self._track(client.watch(REPLICA_SET, namespace, labels))),
                group.create_task(self._track(client.watch(POD, namespace, labels))),
            ]
            while not self._is_done():
                self._changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), 0.25)
            for task in watching:
                task.cancel()

    async def _track(self, changes: AsyncGenerator[Change[Any], None]) -> None:
        async with aclosing(changes):
            async for what, obj in changes:
                if obj["kind"] == DEPLOYMENT.name:
                    self._take_deployment(what, obj)
                elif what == "DELETED":
                    self._seen[obj["kind"]].pop(obj["metadata"]["uid"], None)
                else:
                    self._seen[obj["kind"]][obj["metadata"]["uid"]] = obj
                self._changed.set()

    def _take_deployment(self, what: str, deployment: Json) -> None:
        if what == "DELETED" or deployment["spec"]["template"] != self._applied.after["spec"]["template"]:
            raise Superseded(f"someone else has {'deleted' if what == 'DELETED' else 'changed'} {self._applied.name}")
        self._deployment = deployment

    def _is_done(self) -> bool:
        now, (new, old), pods = self._clock(), self._replica_sets(), self._new_pods()
        if (new or old) and self._last_wave != (line := wave(new, old)):
            self._last_wave = line
            self._report(line)
        self._weigh(now, pods)
        is_serving = (
            is_rolled_out(self._deployment) and sum(map(is_ready, pods)) >= self._deployment["spec"]["replicas"]
        )
        self._serving_since = min(self._serving_since, now) if is_serving else math.inf
        if now - self._serving_since >= self._confirmation_seconds():
            self._report("rolled out")
            return True
        if now - self._began >= self._timeout and not is_serving:
            raise self._timed_out(pods)
        return False

    def _weigh(self, now: float, pods: list[Any]) -> None:
        """Raise once an obstacle has lasted too long to be a passing error."""
        found = [each for each in obstacles([self._deployment], pods) if not self._is_inherited(each)]
        self._obstacles = {each: self._obstacles.get(each, now) for each in found}
        for obstacle, since in self._obstacles.items():
            if now - since >= obstacle.patience + self._leeway:
                culprits = [pod for pod in pods if obstacle.object == f"pod/{pod['metadata']['name']}"]
                raise Stalled(f"{self._applied.name} cannot roll out: {obstacle}", self._witnesses(culprits))
            if obstacle.reason not in self._shown:
                self._shown.add(obstacle.reason)
                self._report(f"waiting to see if this passes: {obstacle}")

    def _is_inherited(self, obstacle: Obstacle) -> bool:
        """A missed deadline stays on a Deployment until the release that replaces the failed one makes progress."""
        return (
            obstacle.reason == "ProgressDeadlineExceeded"
            and self._is_new_template()
            and condition(self._deployment, "Progressing") == condition(self._applied.before or {}, "Progressing")
        )

    def _is_new_template(self) -> bool:
        before, after = self._applied.before, self._applied.after
        return not before or before["spec"]["template"] != after["spec"]["template"]

    def _confirmation_seconds(self) -> float:
        spec = self._deployment["spec"]
        is_probed = all("readinessProbe" in each for each in spec["template"]["spec"]["containers"])
        if is_probed or not (spec["replicas"] and self._is_new_template()):
            return 0
        return float(max(0, UNPROBED_SECONDS - spec.get("minReadySeconds", 0)))

    def _timed_out(self, pods: list[Any]) -> Stalled:
        unready = [pod for pod in pods if not is_ready(pod)]
        causes = [*map(str, self._obstacles), *(f"pod/{pod['metadata']['name']} is not ready" for pod in unready)]
        why = f"{self._applied.name} timed out after {self._timeout:g}s: {next(iter(causes), self._last_wave)}"
        return Stalled(why, self._witnesses(unready[:1]))

    def _witnesses(self, pods: list[Json]) -> list[Json]:
        return pods or [self._deployment, *self._replica_sets()[0]]

    def _replica_sets(self) -> tuple[list[Json], list[Json]]:
        """Those with our template, and the rest."""
        template, uid = self._deployment["spec"]["template"], self._deployment["metadata"]["uid"]
        owned = [each for each in self._seen[REPLICA_SET.name].values() if _owner_uid(each) == uid]
        new = [each for each in owned if _unhashed(each["spec"]["template"]) == _unhashed(template)]
        return new, [each for each in owned if each not in new]

    def _new_pods(self) -> list[Any]:
        owners = {each["metadata"]["uid"] for each in self._replica_sets()[0]}
        pods = (pod for pod in self._seen[POD.name].values() if _owner_uid(pod) in owners)
        return [pod for pod in pods if not is_terminating(pod) and pod["status"].get("phase") != "Failed"]

    def _report(self, line: str) -> None:
        self._say(f"{self._clock() - self._began:6.1f}s  {self._applied.key.name}  {line}")


def _owner_uid(obj: Fields) -> str | None:
    return (controller_of(obj) or {}).get("uid")


def _unhashed(template: Json) -> Json:
    labels = {**template["metadata"].get("labels", {}), "pod-template-hash": ""}
    return {**template, "metadata": {**template["metadata"], "labels": labels}}

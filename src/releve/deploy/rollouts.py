"""Waiting for workloads until they serve, or until it is plain that one will not."""

import asyncio
import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from releve.client.api import Client
from releve.deploy.outcome import ReleaseFailed, Superseded
from releve.deploy.patience import Patience
from releve.model.errors import ApiError
from releve.model.kinds import POD
from releve.model.objects import key_of
from releve.model.pods import is_ready
from releve.model.selectors import Selector
from releve.model.types.meta import Json
from releve.model.workloads import is_observed, is_pod_of, is_rolled_out, pod_spec, pod_template, workload_kind
from releve.release.apply import Applied
from releve.release.cache import Cache
from releve.release.objects import kubectl_name
from releve.release.rollouts import Rollout
from releve.release.tasks import task_group
from releve.release.workloads import FOLLOWED, Count, Workload

MOST_DRAWN = 12
# With no readiness probe, a container counts as available in the moment before it crashes.
UNPROBED_SECONDS = 3
_REVIEW_SECONDS = 1


class Follower:
    def __init__(self, client: Client, timeout: float, say: Callable[[str], None]) -> None:
        self.client, self.timeout, self.say = client, timeout, say
        self.leeway = 0.0  # added to the patience with any obstacle
        # The pods from before a release that changes something. Their trouble may be just what it mends.
        self.earlier_pods: Sequence[Any] | None = None
        self.coming_secrets: Collection[str] = ()  # that an operator is to make
        self.doubts_unprobed = True

    async def follow(self, applied: Sequence[Applied]) -> None:
        """Return once every workload among these has rolled out. Raises ReleaseFailed or Superseded."""
        followed = {(each.kind, each.key): each for each in applied if each.kind in FOLLOWED}.values()
        waits = await asyncio.gather(*map(self._wait_for, followed))
        async with task_group() as group:
            for wait in waits:
                group.create_task(wait.run([other.rollout for other in waits if other is not wait]))

    async def confirm(self, applied: Sequence[Applied]) -> list[Json]:
        """Wait again for those that are no longer rolled out, or no longer ours. Returns each as it then is."""
        found = [(each, await self.client.find(each.kind, each.key)) for each in applied]
        for each, live in found:
            if pod_template(live or {}) != pod_template(each.after):
                raise Superseded(f"someone else has {'changed' if live else 'deleted'} {each.name}")
        await self.follow([each for each, live in found if live and not is_rolled_out(live)])
        return [live for each in applied if (live := await self.client.find(each.kind, each.key))]

    async def _wait_for(self, applied: Applied) -> "_Wait":
        """From its latest generation: it may have been scaled since it was written."""
        live = await self.client.find(applied.kind, applied.key) or applied.after
        is_new = pod_template(applied.before or {}) != pod_template(applied.after)
        is_later = live["metadata"].get("generation") != applied.after["metadata"].get("generation")
        return _Wait(self, applied, Rollout(applied.kind, live if is_later else applied.after, Cache(), is_new))


class _Wait:
    def __init__(self, follower: Follower, applied: Applied, rollout: Rollout) -> None:
        self._follower, self._client, self._applied, self.rollout = follower, follower.client, applied, rollout
        self._began = asyncio.get_running_loop().time()
        self._shown_reasons: set[str] = set()
        self._shown_counts = _drawn(Count(0, 0), Count(0, 0))
        self._serving_since = math.inf
        self._reviewed = -math.inf
        self._has_begun = False

    async def run(self, others: Sequence[Rollout]) -> None:
        if self.rollout.is_paused:
            return self._follower.say(f"{self._applied.name} is paused: it rolls when it is resumed")
        before, earlier = self._applied.before, self._follower.earlier_pods
        is_inherited = bool(
            earlier is not None and before and not is_rolled_out(before) and not self.rollout.has_new_template
        )
        pods = {pod["metadata"]["uid"]: pod for pod in earlier or ()}
        patience = Patience(self._client, self.rollout, others, pods, is_inherited, self._follower.coming_secrets)
        async with self.rollout.cache.kept_by(self.rollout.watches(self._client)):
            while not await self._is_done(patience):
                await self.rollout.cache.next_change()
        return self._report("rolled out")

    async def _is_done(self, patience: Patience) -> bool:
        now, workload = self._elapsed(), self.rollout.workload
        kind = workload_kind(workload.object)
        if kind and kind.rolls and pod_template(workload.object) != pod_template(self._applied.after):
            raise Superseded(f"someone else has changed {workload.name}")
        if (line := _drawn(*workload.counts())) != self._shown_counts:
            self._shown_counts = line
            self._report(line)
        await self._delete_stuck_pods(workload)
        await self._weigh_obstacles(now, workload, patience)
        if workload.is_rolled_out():
            self._serving_since = min(self._serving_since, now)
        elif self.rollout.is_deleted:
            raise Superseded(f"someone else has deleted {workload.name}")
        elif now < self._follower.timeout:
            self._serving_since = math.inf
        else:
            unready = [pod for pod in workload.new_pods() if not is_ready(pod)]
            causes = [*self.rollout.obstacles, *(f"{kubectl_name(pod)} is not ready" for pod in unready), line]
            why = f"{workload.name} timed out after {self._follower.timeout:g}s: {causes[0]}"
            raise ReleaseFailed(why, unready[:1] or workload.witnesses())
        return now - self._serving_since >= self._confirmation_seconds(workload)

    async def _delete_stuck_pods(self, workload: Workload) -> None:
        """Only at the start: later, an old pod may be unready because of the rollout."""
        if not self._has_begun and is_observed(workload.object) and any(each.wanted for each in workload.counts()):
            self._has_begun = True
            for pod in workload.stuck_pods():
                with suppress(ApiError):  # the timeout will name it
                    await self._client.delete(POD, key_of(pod))

    async def _weigh_obstacles(self, now: float, workload: Workload, patience: Patience) -> None:
        """Raise once an obstacle has lasted too long to be a passing error."""
        leeway = self._follower.leeway
        overdue = self.rollout.overdue(now, lambda obstacle: obstacle.patience + leeway)
        is_unseen = any(each.reason not in self._shown_reasons for each in overdue)
        if is_unseen or now - self._reviewed >= _REVIEW_SECONDS:
            self._reviewed = now
            await patience.observe(now)
            for obstacle in overdue:
                if not await patience.may_pass(obstacle, now - self.rollout.obstacles[obstacle], now):
                    culprits = [pod for pod in workload.new_pods() if kubectl_name(pod) == obstacle.object]
                    raise ReleaseFailed(
                        f"{workload.name} cannot roll out: {obstacle}", culprits or workload.witnesses()
                    )
        for obstacle in self.rollout.obstacles:
            if obstacle.reason not in self._shown_reasons:
                self._shown_reasons.add(obstacle.reason)
                self._report(f"waiting to see if this passes: {obstacle}")

    def _confirmation_seconds(self, workload: Workload) -> float:
        is_probed = all("readinessProbe" in each for each in pod_spec(workload.object)["containers"])
        if is_probed or not (self._follower.doubts_unprobed and workload.new_pods() and self.rollout.has_new_template):
            return 0
        return float(max(0, UNPROBED_SECONDS - workload.object["spec"].get("minReadySeconds", 0)))

    def _report(self, line: str) -> None:
        self._follower.say(f"{self._elapsed():6.1f}s  {self._applied.key.name}  {line}")

    def _elapsed(self) -> float:
        return asyncio.get_running_loop().time() - self._began


async def pods_of(client: Client, workload: Json) -> list[Json]:
    pods = await client.list(POD, key_of(workload).namespace, str(Selector.of(workload["spec"]["selector"])))
    return [dict(pod) for pod in pods if is_pod_of(workload, pod)]


def _drawn(new: Count, old: Count) -> str:
    """Available pods out of those wanted."""

    def drawn(available: int, wanted: int) -> str:
        dots = "●" * available + "○" * (wanted - available) if wanted <= MOST_DRAWN else ""
        return f"{available}/{wanted} {dots}".strip()

    return f"new {drawn(*new)}   old {drawn(*old)}"

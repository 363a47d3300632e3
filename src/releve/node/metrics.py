"""What pods use, for `kubectl top`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from releve.model.kinds import POD
from releve.model.types.pod import Pod
from releve.node.runtime import Runtime, Usage
from releve.reconcile.context import Context

SHORTEST_WINDOW, LONGEST_WINDOW = 0.5, 60.0


class Use(NamedTuple):
    cores: float  # on average over the window
    memory: int  # the working set, in bytes


@dataclass(frozen=True)
class PodUse:
    pod: Pod
    containers: Mapping[str, Use]  # the running ones, by name


@dataclass(frozen=True)
class Metrics:
    at: float  # wall clock
    window: float  # seconds
    pods: Sequence[PodUse]

    def of_node(self, name: str) -> Use:
        uses = [use for each in self.pods if each.pod["spec"]["nodeName"] == name for use in each.containers.values()]
        return Use(sum(use.cores for use in uses), sum(use.memory for use in uses))


MetricsSource = Callable[[], Awaitable[Metrics]]


class _Sample(NamedTuple):
    at: float  # monotonic
    usage: Mapping[str, Usage]


class Meter:
    """Samples only when asked, so that a cluster nobody looks at spends nothing on it."""

    def __init__(self, context: Context, runtime: Runtime) -> None:
        self._context, self._runtime = context, runtime
        self._last: _Sample | None = None

    async def read(self) -> Metrics:
        clock = asyncio.get_running_loop().time
        before = self._last
        if before is None or clock() - before.at > LONGEST_WINDOW:
            before = _Sample(clock(), await self._runtime.usage())
        await asyncio.sleep(before.at + SHORTEST_WINDOW - clock())
        after = self._last = _Sample(clock(), await self._runtime.usage())
        pods = (PodUse(pod, _uses(pod, before, after)) for pod in self._context.api.list(POD))
        return Metrics(self._context.now(), after.at - before.at, [each for each in pods if each.containers])


def _uses(pod: Pod, before: _Sample, after: _Sample) -> dict[str, Use]:
    status, uses = pod.get("status", {}), {}
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        instance = container.get("containerID", "")
        if usage := after.usage.get(instance):
            spent = usage.cpu_seconds - before.usage.get(instance, Usage(0, 0)).cpu_seconds
            uses[container["name"]] = Use(spent / (after.at - before.at), usage.memory)
    return uses

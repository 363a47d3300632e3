"""What pods use, as the node has measured it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from releve.model.types.pod import Pod


class Use(NamedTuple):
    cores: float  # on average over the window
    memory: int  # the working set, in bytes


class PodUse(Struct, frozen=True):
    pod: Pod
    containers: Mapping[str, Use]  # the running ones, by name


@dataclass(frozen=True)
class Metrics:
    at: float  # wall clock
    window: float  # seconds
    pods: Sequence[PodUse]

    @cached_property
    def by_uid(self) -> dict[str, Mapping[str, Use]]:
        return {each.pod["metadata"]["uid"]: each.containers for each in self.pods}

    def of_node(self, name: str) -> Use:
        uses = [use for each in self.pods if each.pod["spec"]["nodeName"] == name for use in each.containers.values()]
        return Use(sum(use.cores for use in uses), sum(use.memory for use in uses))


MetricsSource = Callable[[], Awaitable[Metrics]]

"""What a release changes on a cluster: which pods it replaces, and which Services it leads elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from releve.model.kinds import INGRESS, SERVICE, Kind
from releve.model.objects import Key, key_of
from releve.model.paths import value_at
from releve.model.pods import port_number, serving_containers
from releve.model.services import target_ports
from releve.model.types.meta import Json
from releve.model.workloads import is_pod_of, pod_spec
from releve.release.objects import Entry, Release
from releve.release.ports import rolling_workloads, selects, selects_pods_of
from releve.release.references import configuration_of


@dataclass(frozen=True)
class Comparison:
    release: Release[Entry]  # as it is written, without its hooks
    old: Release[Entry]  # what runs, with what is around it
    new: Release[Entry]  # the same, once the release is applied
    pods: Sequence[Json]  # those that run
    has_all_services: bool = False  # also those that the release does not hold

    @cached_property
    def has_earlier_version(self) -> bool:
        serving = [*rolling_workloads(self.release), *self.release.of_kind(SERVICE), *self.release.of_kind(INGRESS)]
        return any(map(self.old.counterpart, serving))

    @cached_property
    def rolled(self) -> list[Entry]:
        """The workloads that get new pods, as they will be."""
        return [each for each in rolling_workloads(self.new) if self._is_rolled(each)]

    @cached_property
    def moved_services(self) -> list[tuple[Entry, Entry]]:
        """Before and after, those with another selector or another targetPort."""
        pairs = [(old, new) for new in self.new.of_kind(SERVICE) if (old := self.old.counterpart(new))]
        return [(old, new) for old, new in pairs if _is_moved(old, new)]

    def new_configuration_of(self, workload: Entry) -> list[Entry]:
        """The ConfigMaps and Secrets that it reads and that the release changes or adds."""
        read = (self.named(kind, workload, name) for kind, name in configuration_of(workload.object))
        return [each for each in read if each and _data(each) != _data(self.old.counterpart(each))]

    def named(self, kind: Kind[Any], by: Entry, name: str) -> Entry | None:
        return next((each for each in self.new.of_kind(kind) if each.key == Key(by.key.namespace, name)), None)

    def states_replicas(self, workload: Entry) -> bool:
        written = self.release.counterpart(workload)
        return bool(written and value_at(written.object, ("spec", "replicas")) is not None)

    def pods_of(self, workload: Entry) -> list[Json]:
        return [pod for pod in self._pods_beside(workload) if is_pod_of(workload.object, pod)]

    def pods_behind(self, service: Entry) -> list[Json]:
        return [pod for pod in self._pods_beside(service) if selects(service, pod["metadata"].get("labels", {}))]

    def misses_old_pods(self, old: Entry, new: Entry) -> list[Entry]:
        """The workloads that the Service's new spec is right for only once they have rolled."""
        behind = [(self.old.counterpart(each), each) for each in self.rolled if selects_pods_of(new, each)]
        return [after for before, after in behind if not before or _differ(old, new, before)]

    def misses_new_pods(self, old: Entry, new: Entry) -> list[Entry]:
        """The workloads that the Service's old spec is right for only until they roll."""
        behind = [(self.old.counterpart(each), each) for each in self.rolled if selects_pods_of(new, each)]
        return [
            after for before, after in behind if before and selects_pods_of(old, before) and _differ(old, new, after)
        ]

    def _is_rolled(self, workload: Entry) -> bool:
        old = self.old.counterpart(workload)
        is_same = old and old.stored["spec"]["template"] == workload.stored["spec"]["template"]
        return not is_same or bool(self.new_configuration_of(workload))

    def _pods_beside(self, entry: Entry) -> Iterator[Json]:
        return (pod for pod in self.pods if key_of(pod).namespace == entry.key.namespace)


def _data(configuration: Entry | None) -> list[object] | None:
    return [configuration.stored.get(part) or {} for part in ("data", "binaryData")] if configuration else None


def _is_moved(old: Entry, new: Entry) -> bool:
    before, after = target_ports(old.stored), target_ports(new.stored)
    is_retargeted = any(before[port] != after[port] for port in before.keys() & after.keys())
    return is_retargeted or old.stored["spec"].get("selector") != new.stored["spec"].get("selector")


def _differ(old: Entry, new: Entry, workload: Entry) -> bool:
    """Whether the two specs of a Service treat this workload's pods differently."""
    containers = serving_containers(pod_spec(workload.stored))
    before, after = target_ports(old.stored), target_ports(new.stored)
    return selects_pods_of(old, workload) != selects_pods_of(new, workload) or any(
        port_number(containers, before[port]) != port_number(containers, after[port])
        for port in before.keys() & after.keys()
    )

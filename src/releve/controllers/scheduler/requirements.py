"""What a pod asks of a node, read once from its spec."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from releve.model import pods
from releve.model.affinity import PREFERRED, REQUIRED
from releve.model.selectors import Selector
from releve.model.types.meta import Json, Labels
from releve.model.types.pod import Pod, PodSpec


class HostPort(NamedTuple):
    protocol: str
    number: int
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or "0.0.0.0" in (self.address, other.address)
        return same_address and (self.protocol, self.number) == (other.protocol, other.number)


class Term(NamedTuple):
    """The pods that a pod wants to be with, or away from."""

    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None
    topology_key: str
    weight: int  # negative for anti-affinity
    required: bool


class Spread(NamedTuple):
    selector: Selector
    topology_key: str
    max_skew: int
    required: bool = False
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class PodRequirements(Struct, frozen=True):
    namespace: str
    labels: Labels
    spec: PodSpec
    requests: Mapping[str, int]  # in thousandths
    host_ports: Sequence[HostPort]
    claims: Sequence[str]
    terms: Sequence[Term]

    @classmethod
    def of(cls, pod: Pod) -> "PodRequirements":
        spec, namespace, labels = pod["spec"], pod["metadata"]["namespace"], pod["metadata"].get("labels", {})
        requests = {name: math.ceil(amount * 1000) for name, amount in pods.requests(spec).items() if amount}
        host_ports = [
            HostPort(port["protocol"], port["hostPort"], str(port.get("hostIP", "0.0.0.0")))
            for container in pods.serving_containers(spec)
            for port in container.get("ports", ())
            if "hostPort" in port
        ]
        terms = list(_terms(spec.get("affinity", {}), namespace))
        return cls(namespace, labels, spec, requests | {"pods": 1000}, host_ports, pods.claim_names(spec), terms)

    @property
    def tolerations(self) -> Sequence[Json]:
        return self.spec.get("tolerations", ())

    @property
    def node_affinity(self) -> Json:
        return dict(self.spec.get("affinity", {}).get("nodeAffinity", {}))

    @property
    def spreads(self) -> list[Spread]:
        return [
            Spread(
                Selector.of(each.get("labelSelector")),
                each["topologyKey"],
                each["maxSkew"],
                required=each["whenUnsatisfiable"] == "DoNotSchedule",
                min_domains=each.get("minDomains", 1),
                honours_affinity=each.get("nodeAffinityPolicy") != "Ignore",
                honours_taints=each.get("nodeTaintsPolicy") == "Honor",
            )
            for each in self.spec.get("topologySpreadConstraints", ())
        ]


def _terms(affinity: Json, namespace: str) -> Iterator[Term]:
    for name, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
        rules = affinity.get(name, {})
        required = [(term, 1, True) for term in rules.get(REQUIRED, ())]
        preferred = [(each["podAffinityTerm"], each["weight"], False) for each in rules.get(PREFERRED, ())]
        for term, weight, is_required in required + preferred:
            among = Selector.of(term["namespaceSelector"]) if "namespaceSelector" in term else None
            namespaces = tuple(term.get("namespaces") or (() if among else (namespace,)))
            selector = Selector.of(term.get("labelSelector"))
            yield Term(selector, namespaces, among, term["topologyKey"], sign * weight, is_required)

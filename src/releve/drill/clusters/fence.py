"""The NetworkPolicies that keep drilled pods to each other and DNS on a real cluster.

Policies only add up what they allow. So one denies all egress, the release's own are narrowed to what the fence allows,
and the fence itself allows something only to pods that none of the release's policies restricts.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from releve.model.kinds import NAMESPACE, NETWORK_POLICY
from releve.model.labels import NAMESPACE_NAME
from releve.model.network_policy import name_server
from releve.model.selectors import meets
from releve.model.types.meta import Json
from releve.model.validation.network_policies import network
from releve.model.workloads import pod_labels
from releve.release.objects import Entry, Release
from releve.release.removals import removed

ROLE = "releve.dev/drill-role"  # a label of the drill's own pods

_DNS_NAMESPACES = ("kube-system", "openshift-dns")
_DNS_PORTS = [{"port": port, "protocol": protocol} for port in (53, 5353) for protocol in ("UDP", "TCP")]
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}


@dataclass(frozen=True)
class Fence:
    """What drilled pods may reach besides each other and DNS."""

    namespaces: Sequence[str] = ()
    networks: Sequence[IPv4Network | IPv6Network] = ()

    def __str__(self) -> str:
        *most, last = "each other", "DNS", *(f"namespace {each}" for each in self.namespaces), *map(str, self.networks)
        return f"{', '.join(most)} and {last}"


CLOSED = Fence()


@dataclass(frozen=True)
class DrilledPods:
    """How a policy names them."""

    namespace: str
    labels: Mapping[str, str]  # none, if the namespace is the drill's own

    def policy(self, name: str, selector: Json, egress: Sequence[Json]) -> Entry:
        spec = {"podSelector": self.among(selector), "policyTypes": ["Egress"], "egress": list(egress)}
        metadata = {"name": name, "namespace": self.namespace, "labels": dict(self.labels)}
        return Entry(
            {"apiVersion": NETWORK_POLICY.api_version, "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
        )

    def among(self, selector: Json) -> Json:
        return _both(selector, {"matchLabels": self.labels})


@dataclass(frozen=True)
class PodNetwork:
    """As a pod of the drill's found it."""

    address: str
    name_servers: Sequence[str]


class FencePolicies:
    def __init__(self, fence: Fence, pods: DrilledPods, found: PodNetwork) -> None:
        self._pods, self._address = pods, ip_address(found.address)
        own = _in_namespaces(pods.namespace) | {"podSelector": pods.among({})}
        opened = [*map(_in_namespaces, fence.namespaces), *map(_block, fence.networks)]
        name_servers = [_in_namespaces(*_DNS_NAMESPACES), *map(_block, found.name_servers)]
        self._anything, self._only_dns = [own, *opened], name_servers
        self.egress = list(self._within({}))  # all that the fence allows

    def around(self, name: str, old: Release[Entry], new: Release[Entry]) -> tuple[Release[Entry], Release[Entry]]:
        """Both releases, each with its policies narrowed and with the fence's own, whose names begin with `name`."""
        sides = policies_in_force(old, old), policies_in_force(old, new)
        labels = [pod_labels(each.stored) for each in (old + new).workloads]
        selectors = [[_unrestricted(each, side) for side in sides] for each in labels]
        distinct = [each for index, each in enumerate(selectors) if any(each) and each not in selectors[:index]]

        def fenced(release: Release[Entry], side: int) -> Release[Entry]:
            own = (self._allowing(f"{name}-{index}", each[side]) for index, each in enumerate(distinct))
            return Release(self._narrowed(each) if each.kind is NETWORK_POLICY else each for each in release) + own

        first = fenced(old, 0)
        return first, first if new is old else fenced(new, 1)

    def _allowing(self, name: str, selector: Json | None) -> Entry:
        """With no selector it allows nothing, but stays: applying a release deletes no object."""
        return self._pods.policy(name, selector or {}, self.egress if selector else [])

    def _narrowed(self, policy: Entry) -> Entry:
        rules = policy.stored["spec"].get("egress", ())
        return policy.with_spec(egress=[part for rule in rules for part in self._within(rule)]) if rules else policy

    def _within(self, rule: Json) -> Iterator[Json]:
        """What both the rule and the fence allow. A list that comes out empty would mean "all", so its rule goes."""
        ports = rule.get("ports")
        if peers := self._common(rule.get("to"), self._anything):
            yield {"to": peers, "ports": ports} if ports else {"to": peers}
        dns_ports = [each for each in _DNS_PORTS if not ports or any(_covers(port, each) for port in ports)]
        if dns_ports and (peers := self._common(rule.get("to"), self._only_dns)):
            yield {"to": peers, "ports": dns_ports}

    def _common(self, wanted: Sequence[Json] | None, allowed: list[Json]) -> list[Json]:
        if not wanted:
            return allowed
        return [peer for one in wanted for other in allowed if (peer := self._overlap(one, other))]

    def _overlap(self, wanted: Json, allowed: Json) -> Json | None:
        block = wanted.get("ipBlock")
        if "ipBlock" in allowed:
            return _common_block(block, allowed["ipBlock"]["cidr"]) if block else None
        if block:  # one pod's address stands for all
            whole, *excepted = (self._address in network(each) for each in (block["cidr"], *block.get("except", ())))
            return allowed if whole and not any(excepted) else None
        wanted = _in_namespaces(self._pods.namespace) | wanted
        selectors = ("namespaceSelector", "podSelector")
        return {name: _both(wanted.get(name, {}), allowed.get(name, {})) for name in selectors}


def policies_in_force(old: Release[Entry], new: Release[Entry]) -> list[Entry]:
    """Once `new` has been applied over `old`."""
    deleted = removed(old, new)
    return [each for each in (old + new).distinct().of_kind(NETWORK_POLICY) if not each.hook and each not in deleted]


def namespace_labels(release: Release[Entry], name: str) -> dict[str, str]:
    defined = (each for each in release.of_kind(NAMESPACE) if each.key.name == name)
    return {**next((each.stored["metadata"].get("labels", {}) for each in defined), {}), NAMESPACE_NAME: name}


def restricts_egress(policy: Entry) -> bool:
    return "Egress" in policy.stored["spec"]["policyTypes"]


def admitting(policy: Entry, labels: Mapping[str, str]) -> Entry:
    """The policy, open to the pods that have these labels."""
    spec = policy.stored["spec"]
    if "Ingress" not in spec["policyTypes"]:
        return policy
    return policy.with_spec(ingress=[*spec.get("ingress", ()), {"from": [{"podSelector": {"matchLabels": labels}}]}])


def _unrestricted(labels: Mapping[str, str], policies: Iterable[Entry]) -> Json | None:
    """A selector for pods with these labels that selects no pod whose egress a policy restricts. None if one does."""
    requirements: list[Json] = []
    for policy in filter(restricts_egress, policies):
        selecting = _requirements(policy.stored["spec"].get("podSelector", {}))
        if not (unmet := next((each for each in selecting if not meets(each, labels)), None)):
            return None
        requirements.append(unmet | {"operator": _OPPOSITES[unmet["operator"]]})
    return {"matchExpressions": requirements}


def _requirements(selector: Json) -> list[Json]:
    labels = selector.get("matchLabels") or {}
    equal = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return [*equal, *(selector.get("matchExpressions") or ())]


def _both(one: Json, other: Json) -> Json:
    return {"matchExpressions": found} if (found := _requirements(one) + _requirements(other)) else {}


def _in_namespaces(*names: str) -> Json:
    return {"namespaceSelector": {"matchExpressions": [{"key": NAMESPACE_NAME, "operator": "In", "values": [*names]}]}}


def _block(addresses: str | IPv4Network | IPv6Network) -> Json:
    return {"ipBlock": {"cidr": str(ip_network(addresses))}}


def _common_block(block: Json, cidr: str) -> Json | None:
    """Two networks that overlap are one within the other."""
    wanted, allowed = network(block["cidr"]), network(cidr)
    if not wanted.overlaps(allowed):
        return None
    smaller = max(wanted, allowed, key=lambda each: each.prefixlen)
    excepted = [each for each in map(network, block.get("except", ())) if each.overlaps(smaller)]
    if any(each.prefixlen <= smaller.prefixlen for each in excepted):
        return None
    return {"ipBlock": {"cidr": str(smaller), **({"except": list(map(str, excepted))} if excepted else {})}}


def _covers(entry: Json, dns: Json) -> bool:
    port, protocol = entry.get("port"), entry["protocol"]
    if isinstance(port, str):
        port = name_server().named_ports.get((port, protocol), 0)
    return bool(protocol == dns["protocol"] and (port is None or port <= dns["port"] <= entry.get("endPort", port)))

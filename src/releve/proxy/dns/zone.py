"""The cluster's names, gathered from every Service's route."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from releve.node.router import Route

DOMAIN = "cluster.local"


@dataclass
class Records:
    """By full lower-case name, with no final dot."""

    addresses: dict[str, tuple[str, ...]] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    locations: dict[str, tuple[tuple[str, int], ...]] = field(default_factory=dict)
    pointers: dict[str, str] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # those that exist, if only as the parent of another

    def addresses_of(self, name: str) -> tuple[str, ...]:
        return self.addresses.get(name) or _spelled_address(name)

    def exists(self, name: str) -> bool:
        return name in self.names or bool(_spelled_address(name))


class Zone:
    def __init__(self) -> None:
        self._routes: dict[str, Route] = {}
        self._records: Records | None = None

    def update(self, service: str, route: Route) -> None:
        before = self._routes.pop(service, Route())
        if any(_names_in(route)):
            self._routes[service] = route
        if _names_in(route) != _names_in(before):
            self._records = None

    @property
    def records(self) -> Records:
        if self._records is None:
            self._records = _gather(self._routes.values())
        return self._records


def is_ours(name: str) -> bool:
    return name == DOMAIN or name.endswith(f".{DOMAIN}")


def _names_in(route: Route) -> tuple[object, ...]:
    return route.addresses, route.aliases, route.locations


def _gather(routes: Iterable[Route]) -> Records:
    records = Records()
    for route in routes:
        # A headless Service with no ready pod has no name at all, which is what `until nslookup` waits on.
        records.addresses |= {name: each for name, each in route.addresses.items() if each}
        records.locations |= {name: each for name, each in route.locations.items() if each}
        records.aliases |= {name: target.rstrip(".").lower() for name, target in route.aliases.items()}
    for name in sorted(records.addresses, key=len):  # a pod's own name is longer than its Service's, and wins
        for address in records.addresses[name]:
            records.pointers[".".join(reversed(address.split("."))) + ".in-addr.arpa"] = name
    for name in (DOMAIN, *records.addresses, *records.locations, *records.aliases):
        while is_ours(name) and name not in records.names:
            records.names.add(name)
            name = name.partition(".")[2]
    records.names.update(records.pointers)
    return records


def _spelled_address(name: str) -> tuple[str, ...]:
    """10-244-0-7.NAMESPACE.pod.cluster.local is 10.244.0.7, whether or not there is such a pod."""
    label, *rest = name.split(".")
    try:
        return (str(IPv4Address(label.replace("-", "."))),) if rest[1:] == ["pod", *DOMAIN.split(".")] else ()
    except ValueError:
        return ()

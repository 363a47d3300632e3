"""A Service's endpoints, in one form whether they come from EndpointSlices or from an Endpoints object."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from releve.model.types.meta import Fields
from releve.model.types.service import Endpoints, EndpointSlice


class Target(NamedTuple):
    ip: str
    pod_uid: str  # empty for an endpoint that is no pod
    pod_name: str
    hostname: str
    ports: Mapping[str, int]  # by the name of the Service's port
    ready: bool
    draining: bool = False  # terminating, but still serving


def slice_targets(slices: Iterable[EndpointSlice]) -> Iterator[Target]:
    for each in slices:
        if each["addressType"] == "IPv4":
            ports = _ports(each)
            for endpoint in each.get("endpoints") or ():
                conditions = endpoint.get("conditions", {})
                ready = conditions.get("ready", True)
                draining = conditions.get("serving", ready) and conditions.get("terminating", False)
                yield _target(endpoint["addresses"][0], endpoint, ports, ready, draining)


def endpoints_targets(endpoints: Endpoints) -> Iterator[Target]:
    for subset in endpoints.get("subsets", ()):
        for address in subset.get("addresses", ()):
            yield _target(address["ip"], address, _ports(subset), ready=True, draining=False)


def _ports(holder: Fields) -> dict[str, int]:
    return {port.get("name", ""): port["port"] for port in holder.get("ports") or () if "port" in port}


def _target(ip: str, endpoint: Fields, ports: Mapping[str, int], ready: bool, draining: bool) -> Target:
    reference = endpoint.get("targetRef", {})
    pod = reference if reference.get("kind") == "Pod" else {}
    return Target(ip, pod.get("uid", ""), pod.get("name", ""), endpoint.get("hostname", ""), ports, ready, draining)

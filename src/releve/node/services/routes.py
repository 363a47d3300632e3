"""One Service's route, as a pure function of its endpoints."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace

from msgspec import Struct

from releve.model.types.service import Service, ServicePort
from releve.node.router import AppProtocol, Backend, PortRoute, Route, Routing
from releve.node.runtime import Address
from releve.node.services.targets import Target
from releve.node.specs.sandbox import CLUSTER_DOMAIN

DEFAULT_STICKY_SECONDS = 10800
HTTP_APP_PROTOCOLS = ("http", "http/1.1", "kubernetes.io/ws", "kubernetes.io/h2c", "h2c", "http2", "grpc", "grpc-web")


class RouteInputs(Struct, frozen=True):
    """What a route depends on besides its Service and endpoints."""

    routing: Routing
    publishes: bool
    address: Callable[[str, int], Address | None]  # of a pod's port, by the pod's UID
    awaits_successor: Callable[[int], bool]  # by the Service's port
    is_behind_ingress: Callable[[], bool]
    demoted: Set[str]  # the UIDs of stopping pods. Their names stay in DNS for as long as their endpoints say.
    withdrawn: Set[str]


def route_of(service: Service, targets: Sequence[Target], inputs: RouteInputs) -> Route:
    spec = service["spec"]
    name = "{name}.{namespace}.svc.".format_map(service["metadata"]) + CLUSTER_DOMAIN
    if spec.get("type") == "ExternalName":
        return Route(aliases={name: spec["externalName"].lower().removesuffix(".")})
    ports = spec.get("ports", [])
    # CoreDNS gives all ports under the Service's own name, and a StatefulSet's pods find their peers by that.
    records = {name: ports} | {_srv_name(port, name): [port] for port in ports if "name" in port}
    ready = [target for target in targets if target.ready]
    if (cluster_ip := spec.get("clusterIP", "None")) == "None":
        route = _headless(name, records, ready)
        return replace(route, ports=_port_routes(service, targets, inputs)) if inputs.is_behind_ingress() else route
    return Route(
        cluster_ip=cluster_ip,
        ports=_port_routes(service, targets, inputs),
        addresses={name: (cluster_ip,)} | {_host_name(each, name): (each.ip,) for each in ready if each.hostname},
        locations={record: _once((name, port["port"]) for port in listed) for record, listed in records.items()},
    )


def _headless(name: str, records: dict[str, list[ServicePort]], ready: Sequence[Target]) -> Route:
    addresses: dict[str, dict[str, None]] = {}
    for target in ready:
        for each in (name, _host_name(target, name)):
            addresses.setdefault(each, {})[target.ip] = None
    locations = {
        record: _once(
            (_host_name(each, name), number)
            for port in ports
            for each in ready
            if (number := each.ports.get(port.get("name", "")))
        )
        for record, ports in records.items()
    }
    return Route(
        addresses={each: tuple(ips) for each, ips in addresses.items()},
        locations={record: places for record, places in locations.items() if places},
    )


def _once(places: Iterable[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    return tuple(dict.fromkeys(places))


def _srv_name(port: ServicePort, service_name: str) -> str:
    return f"_{port['name']}._{port['protocol'].lower()}.{service_name}"


def _host_name(target: Target, service_name: str) -> str:
    return f"{target.hostname or target.ip.replace('.', '-')}.{service_name}"


def _port_routes(service: Service, targets: Sequence[Target], inputs: RouteInputs) -> tuple[PortRoute, ...]:
    ports = service["spec"].get("ports", ())
    return tuple(_port_route(service, port, targets, inputs) for port in ports if port["protocol"] != "SCTP")


def _port_route(service: Service, port: ServicePort, targets: Sequence[Target], inputs: RouteInputs) -> PortRoute:
    name, safe = port.get("name", ""), inputs.routing == "safe"
    behind = [(target, target.ports[name]) for target in targets if name in target.ports]
    backends = list(dict.fromkeys(_backends(behind, inputs)))
    if not safe:  # kube-proxy uses terminating pods only when no other is ready
        backends = [each for each in backends if not each.last_resort] or backends
    return PortRoute(
        port=port["port"],
        protocol="UDP" if port["protocol"] == "UDP" else "TCP",
        app_protocols=_app_protocols(port) if safe else (),
        fail_over=safe,
        awaits_successor=all(each.last_resort for each in backends) and inputs.awaits_successor(port["port"]),
        sticky_seconds=_sticky_seconds(service),
        published=_published(service, port) if inputs.publishes else (),
        backends=tuple(backends),
    )


def _app_protocols(port: ServicePort) -> tuple[AppProtocol, ...]:
    """An appProtocol that is not HTTP says to leave the port's connections as they are."""
    may_be_http = port["protocol"] == "TCP" and port.get("appProtocol", "http").lower() in HTTP_APP_PROTOCOLS
    return ("http/1", "http/2") if may_be_http else ()


def _backends(behind: Sequence[tuple[Target, int]], inputs: RouteInputs) -> Iterator[Backend]:
    for target, number in behind:
        if (target.ready or target.draining) and target.pod_uid not in inputs.withdrawn:
            address = inputs.address(target.pod_uid, number) if target.pod_uid else Address(target.ip, number)
            if address:
                last_resort = not target.ready or target.pod_uid in inputs.demoted
                yield Backend(target.pod_uid or target.ip, *address, last_resort=last_resort)


def _sticky_seconds(service: Service) -> int:
    if service["spec"].get("sessionAffinity") != "ClientIP":
        return 0
    config = service["spec"].get("sessionAffinityConfig", {}).get("clientIP", {})
    return int(config.get("timeoutSeconds", DEFAULT_STICKY_SECONDS))


def _published(service: Service, port: ServicePort) -> tuple[int, ...]:
    own = port["port"] if service["spec"].get("type") == "LoadBalancer" else None
    return tuple(dict.fromkeys(filter(None, (port.get("nodePort"), own))))

"""Columns of the kinds that route traffic."""

from releve.model.types.meta import Fields
from releve.web.tables.cells import (
    AGE,
    NAME,
    NONE,
    UNSET,
    Column,
    Columns,
    at,
    field,
    first_three,
    joined,
    labels,
    selector,
    wide,
)


def _balancer_addresses(obj: Fields) -> list[str]:
    entries = at(obj, "status.loadBalancer.ingress", ())
    return sorted({entry.get("ip") or entry.get("hostname", "") for entry in entries} - {""})


def _external_ip(service: Fields) -> str:
    listed = at(service, "spec.externalIPs", ())
    match at(service, "spec.type"):
        case "ExternalName":
            return str(at(service, "spec.externalName"))
        case "LoadBalancer":
            return joined([*_balancer_addresses(service), *listed], "<pending>")
    return joined(listed)


def _service_port(port: Fields) -> str:
    published = f":{port['nodePort']}" if "nodePort" in port else ""
    return f"{port['port']}{published}/{port['protocol']}"


def _endpoints(obj: Fields) -> str:
    def with_port(ip: str, port: Fields | None) -> str:
        host = f"[{ip}]" if ":" in ip else ip
        return f"{host}:{at(port, 'port', 0)}" if port else ip

    found = [
        with_port(at(address, "ip"), port)
        for subset in at(obj, "subsets", ())
        for port in at(subset, "ports", [None])
        for address in at(subset, "addresses", ())
    ]
    return first_three(found, "" if at(obj, "subsets") else NONE)


def _slice_ports(obj: Fields) -> str:
    return first_three([str(at(port, "port", at(port, "name", "*"))) for port in at(obj, "ports", ())], UNSET)


def _slice_addresses(obj: Fields) -> str:
    return first_three([each for endpoint in at(obj, "endpoints", ()) for each in at(endpoint, "addresses", ())], UNSET)


def _ingress_hosts(ingress: Fields) -> str:
    return first_three([rule["host"] for rule in at(ingress, "spec.rules", ()) if "host" in rule], "*")


def _class_parameters(obj: Fields) -> str:
    if not (parameters := at(obj, "spec.parameters")):
        return NONE
    return ".".join(filter(None, (at(parameters, "kind"), at(parameters, "apiGroup")))) + f"/{at(parameters, 'name')}"


COLUMNS: dict[str, Columns] = {
    "Service": (
        NAME,
        Column("Type", field("spec.type")),
        Column("Cluster-IP", field("spec.clusterIP", NONE)),
        Column("External-IP", _external_ip),
        Column("Port(s)", lambda obj: joined(map(_service_port, at(obj, "spec.ports", ())))),
        AGE,
        *wide(Column("Selector", labels("spec.selector"))),
    ),
    "Endpoints": (NAME, Column("Endpoints", _endpoints), AGE),
    "EndpointSlice": (
        NAME,
        Column("AddressType", field("addressType")),
        Column("Ports", _slice_ports),
        Column("Endpoints", _slice_addresses),
        AGE,
    ),
    "Ingress": (
        NAME,
        Column("Class", field("spec.ingressClassName", NONE)),
        Column("Hosts", _ingress_hosts),
        Column("Address", lambda obj: joined(_balancer_addresses(obj), "")),
        Column("Ports", lambda obj: "80, 443" if at(obj, "spec.tls") else "80"),
        AGE,
    ),
    "IngressClass": (
        NAME,
        Column("Controller", field("spec.controller")),
        Column("Parameters", _class_parameters),
        AGE,
    ),
    "NetworkPolicy": (NAME, Column("Pod-Selector", selector("spec.podSelector")), AGE),
}

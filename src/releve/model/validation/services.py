"""Services and their endpoints."""

from releve.model import names
from releve.model.defaults import is_reachable_from_outside
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import (
    PROTOCOLS,
    Errors,
    address,
    cidr,
    immutable,
    ip,
    items,
    named,
    one_of,
    optional_name,
    port,
    required,
    routable_ip,
    unique,
)
from releve.model.validation.metadata import check_labels

_TYPES = ("ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
_ONLY_BALANCERS = "may only be used when `type` is 'LoadBalancer'"
_NOT_EXTERNAL_NAMES = "may not be set for ExternalName services"


def check_service(service: Fields) -> Errors:
    spec = service["spec"]
    yield from one_of(_TYPES, spec, "type", "spec")
    yield from _check_external_name(spec) if spec["type"] == "ExternalName" else _check_cluster_address(spec)
    yield from _check_ports(spec)
    yield from check_labels(spec.get("selector", {}), "spec.selector")
    yield from one_of(("ClientIP", "None"), spec, "sessionAffinity", "spec")
    if spec["sessionAffinity"] == "ClientIP":
        seconds = spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"]
        if not 0 < seconds <= 86400:
            at = "spec.sessionAffinityConfig.clientIP.timeoutSeconds"
            yield FieldError.invalid(at, seconds, "must be greater than 0 and less than 86400")
    yield from one_of(("Cluster", "Local"), spec, "internalTrafficPolicy", "spec")
    yield from one_of(("PreferClose", "PreferSameZone", "PreferSameNode"), spec, "trafficDistribution", "spec")
    yield from _check_outside_access(spec)


def _check_external_name(spec: Fields) -> Errors:
    if "clusterIP" in spec or "clusterIPs" in spec:
        yield FieldError.forbidden("spec.clusterIPs", _NOT_EXTERNAL_NAMES)
    for name in ("ipFamilies", "ipFamilyPolicy"):
        if name in spec:
            yield FieldError.forbidden(f"spec.{name}", _NOT_EXTERNAL_NAMES)
    name = spec.get("externalName", "").removesuffix(".")
    yield from (
        named(names.dns_subdomain, name, "spec.externalName") if name else [FieldError.required("spec.externalName")]
    )


def _check_cluster_address(spec: Fields) -> Errors:
    cluster_ip = spec.get("clusterIP")
    addresses = spec.get("clusterIPs", [cluster_ip] if cluster_ip else [])
    if addresses and not cluster_ip:
        yield FieldError.invalid("spec.clusterIPs", addresses, "must be empty when `clusterIP` is not specified")
    elif addresses and addresses[0] != cluster_ip:
        yield FieldError.invalid("spec.clusterIPs", addresses, "first value must match `clusterIP`")
    if cluster_ip != "None":
        yield from required(spec, "spec", "ports")
        for index, each in enumerate(addresses):
            yield from ip(each, f"spec.clusterIPs[{index}]")
    elif spec["type"] in ("NodePort", "LoadBalancer"):
        yield FieldError.invalid("spec.clusterIPs[0]", "None", f"may not be set to 'None' for {spec['type']} services")
    for family, at in items(spec, "ipFamilies", "spec"):
        if family not in ("IPv4", "IPv6"):
            yield FieldError.not_supported(at, family, ("IPv4", "IPv6"))
    yield from one_of(("PreferDualStack", "RequireDualStack", "SingleStack"), spec, "ipFamilyPolicy", "spec")


def _check_ports(spec: Fields) -> Errors:
    taken_names: set[str] = set()
    numbers = set()
    port_behind: dict[int, int] = {}
    for each, at in items(spec, "ports", "spec"):
        if name := each.get("name"):
            yield from named(names.dns_label, name, f"{at}.name")
            yield from unique(name, taken_names, f"{at}.name")
        elif len(spec["ports"]) > 1:
            yield FieldError.required(f"{at}.name")
        yield from port(each["port"], f"{at}.port")
        yield from one_of(PROTOCOLS, each, "protocol", at)
        yield from port(each["targetPort"], f"{at}.targetPort")
        yield from optional_name(names.qualified_name, each, "appProtocol", at)
        if (each["protocol"], each["port"]) in numbers:
            yield FieldError.duplicate(at, {"protocol": each["protocol"], "port": each["port"]})
        numbers.add((each["protocol"], each["port"]))
        if node_port := each.get("nodePort"):
            if spec["type"] == "ClusterIP":
                yield FieldError.forbidden(f"{at}.nodePort", "may not be used when `type` is 'ClusterIP'")
            elif port_behind.setdefault(node_port, each["port"]) != each["port"]:
                yield FieldError.invalid(f"{at}.nodePort", node_port, "provided port is already allocated")


def _check_outside_access(spec: Fields) -> Errors:
    for each, at in items(spec, "externalIPs", "spec"):
        yield from routable_ip(each, at)
    policy = spec.get("externalTrafficPolicy")
    if is_reachable_from_outside(spec):
        yield from one_of(("Cluster", "Local"), spec, "externalTrafficPolicy", "spec")
    elif policy:
        yield FieldError.invalid(
            "spec.externalTrafficPolicy", policy, "may only be set for externally-accessible services"
        )
    if "healthCheckNodePort" in spec and (spec["type"], policy) != ("LoadBalancer", "Local"):
        why = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"
        yield FieldError.invalid("spec.healthCheckNodePort", spec["healthCheckNodePort"], why)
    for index, source in enumerate(spec.get("loadBalancerSourceRanges", ())):
        yield from cidr(source.strip(), f"spec.LoadBalancerSourceRanges[{index}]")
    if spec["type"] == "LoadBalancer":
        yield from optional_name(names.qualified_name, spec, "loadBalancerClass", "spec")
        return
    if "loadBalancerSourceRanges" in spec:
        yield FieldError.forbidden("spec.LoadBalancerSourceRanges", _ONLY_BALANCERS)
    for name in ("allocateLoadBalancerNodePorts", "loadBalancerClass"):
        if name in spec:
            yield FieldError.forbidden(f"spec.{name}", _ONLY_BALANCERS)


def check_service_update(service: Fields, old: Fields) -> Errors:
    spec, before = service["spec"], old["spec"]
    if "clusterIP" in spec and before.get("clusterIP", spec["clusterIP"]) != spec["clusterIP"]:
        yield FieldError.invalid("spec.clusterIPs[0]", [spec["clusterIP"]], "may not change once set")
    balancer = spec.get("loadBalancerClass")
    if spec["type"] == before["type"] == "LoadBalancer" and balancer != before.get("loadBalancerClass"):
        yield FieldError.invalid("spec.loadBalancerClass", balancer, "may not change once set")


def check_endpoints(endpoints: Fields) -> Errors:
    for subset, path in items(endpoints, "subsets", ""):
        addresses = [*items(subset, "addresses", path), *items(subset, "notReadyAddresses", path)]
        if not addresses:
            yield FieldError.required(path, "must specify `addresses` or `notReadyAddresses`")
        for each, at in addresses:
            yield from routable_ip(each["ip"], f"{at}.ip")
            yield from optional_name(names.dns_label, each, "hostname", at)
        for each, at in items(subset, "ports", path):
            yield from required(each, at, "name") if len(subset["ports"]) > 1 else ()
            yield from optional_name(names.dns_label, each, "name", at)
            yield from port(each["port"], f"{at}.port")
            yield from one_of(PROTOCOLS, each, "protocol", at)


def check_endpoint_slice(endpoint_slice: Fields) -> Errors:
    address_type = endpoint_slice["addressType"]
    if not address_type:
        yield FieldError.required("addressType")
    elif address_type not in (choices := ("FQDN", "IPv4", "IPv6")):
        yield FieldError.not_supported("addressType", address_type, choices)
    for endpoint, path in items(endpoint_slice, "endpoints", ""):
        if not endpoint["addresses"]:
            yield FieldError.required(f"{path}.addresses", "must contain at least 1 address")
        for each, at in items(endpoint, "addresses", path) if address_type in ("IPv4", "IPv6") else ():
            yield from routable_ip(each, at)
            if (found := address(each)) and f"IPv{found.version}" != address_type:
                yield FieldError.invalid(f"{path}.addresses", each, f"must be an {address_type} address")
        yield from optional_name(names.dns_label, endpoint, "hostname", path)
    taken_names: set[str] = set()
    for each, at in items(endpoint_slice, "ports", ""):
        yield from named(names.dns_label, each["name"], f"{at}.name") if each["name"] else ()
        yield from unique(each["name"], taken_names, f"{at}.name")
        yield from one_of(PROTOCOLS, each, "protocol", at)


def check_endpoint_slice_update(endpoint_slice: Fields, old: Fields) -> Errors:
    return immutable(endpoint_slice["addressType"], old["addressType"], "addressType")

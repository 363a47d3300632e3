"""Which of a Service's ports speak HTTP/1.1, as far as the manifests tell."""

from collections.abc import Iterable

from releve.model.pods import port_number, serving_containers
from releve.model.types.pod import PodSpec
from releve.model.types.service import ServicePort

HTTP_PROTOCOLS = ("http", "http/1.1", "kubernetes.io/ws")


def is_http(port: ServicePort, behind: Iterable[tuple[PodSpec, int]]) -> bool:
    """`behind` gives each pod with the number that the port resolves to in it. An appProtocol has the last word."""
    if port["protocol"] != "TCP":
        return False
    if "appProtocol" in port:
        return port["appProtocol"].lower() in HTTP_PROTOCOLS
    if _is_named_http(port.get("name")) or _is_named_http(port.get("targetPort")):
        return True
    return any(_serves_http(spec, number) for spec, number in behind)


def _is_named_http(name: object) -> bool:
    return isinstance(name, str) and name.partition("-")[0] == "http"


def _serves_http(spec: PodSpec, number: int) -> bool:
    for container in serving_containers(spec):
        if any(
            each["containerPort"] == number and _is_named_http(each.get("name")) for each in container.get("ports", ())
        ):
            return True
        for probe in (container.get("startupProbe"), container.get("readinessProbe"), container.get("livenessProbe")):
            get = probe.get("httpGet") if probe else None
            if get and get.get("scheme") != "HTTPS" and port_number([container], get["port"]) == number:
                return True
    return False

"""What to ask of a Service when the user has not said: what its manifests point to, if the old version serves it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from releve.model.pods import http_headers, http_path
from releve.release.objects import Entry, Release
from releve.release.ports import IngressPath, ServedPort
from releve.release.requests import GRPC, WEBSOCKET, Request

GRPC_HEALTH = Request(GRPC, "/grpc.health.v1.Health/Check", is_default=True)

_UNIMPLEMENTED = 501  # the HTTP status that stands for that gRPC code


def default_requests(port: ServedPort, new: Release[Entry]) -> list[Request]:
    """Those worth trying on the old version: the readiness path, `/`, the Ingress paths and gRPC's health service."""
    if port.protocol in ("grpc", "other"):
        return [GRPC_HEALTH] if port.protocol == "grpc" else []
    readiness, root = _readiness_request(port, new), Request("GET", "/", is_default=True)
    paths = [root, *map(ingress_request, port.ingress_paths)]
    if not readiness:
        return list(dict.fromkeys([*paths, GRPC_HEALTH]))
    is_root = readiness.target == "/"
    return list(dict.fromkeys([replace(readiness, is_lenient=False), *paths[1:]] if is_root else [readiness, *paths]))


def served_among(statuses: Mapping[Request, Collection[int]]) -> list[Request]:
    """Given the statuses that the old version gave to each request on one port, those that it serves.

    Each comes back with its `usual` statuses. A default one that it turns down in good order counts too, on a port of
    its protocol or if there is no other: a 401 or a 404 must not become a 500.
    """
    served = [
        replace(request, usual=good)
        for request, given in statuses.items()
        if (good := frozenset(status for status in given if status < 400 and request.accepts(status)))
    ]
    turned_down = [
        replace(request, usual=frozenset(given), is_lenient=True)
        for request, given in statuses.items()
        if request.is_default and given and all(is_refusal(request, status) for status in given)
    ]
    first = served or turned_down[:1]
    if all(each.method in (GRPC, WEBSOCKET) for each in first):
        return first
    return served + [each for each in turned_down if each.method != GRPC]


def is_refusal(request: Request, status: int) -> bool:
    """Whether the status says that the server works, and does not offer this."""
    return status < 500 or (status == _UNIMPLEMENTED and request.method != "GET")


def _readiness_request(port: ServedPort, new: Release[Entry]) -> Request | None:
    """A version that is probed on another path may drop this one."""
    workload = port.workloads[0]
    if not (before := port.readiness(workload)):
        return None
    listener = port.listener(new.counterpart(workload) or workload)
    after = listener.container.get("readinessProbe", {}).get("httpGet", before)
    path, headers = http_path(before), http_headers(before)
    is_lenient = before.get("path") != after.get("path")
    return Request("GET", path, headers, is_default=True, is_readiness=True, is_lenient=is_lenient)


def ingress_request(route: IngressPath) -> Request:
    """A path that is a pattern is cut where the pattern begins."""
    path = re.split(r"\.[*+]|[(\[*$?]", route.path)[0] or "/"
    headers = (("Host", route.host.replace("*", "www")),) if route.host else ()
    return Request("GET", path, headers, is_default=True, gateway=str(route.ingress))

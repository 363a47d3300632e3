"""Every resource and subresource that is served, with the handler of each verb. Routing and discovery both read it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from msgspec import Struct

from releve.apiserver.server import BINDING, ApiServer
from releve.model.custom_kinds import version_priority
from releve.model.events import NEWER_EVENT
from releve.model.kinds import KINDS, NAMESPACE, POD, SERVICE, SERVICE_ACCOUNT, SIGNING_REQUEST, Kind
from releve.web import events, metrics, reviews, token_requests, verbs
from releve.web.call import Handler
from releve.web.pods import commands, forwarding, logs, proxying


class Endpoint(Struct, frozen=True):
    kind: Kind[Any]
    handlers: Mapping[str, Handler]  # by verb
    subresource: str = ""
    carries: tuple[str, str] | None = None  # the API version and kind of its bodies, where they are not the resource's


_EDITING: dict[str, Handler] = {"get": verbs.get, "patch": verbs.patch, "update": verbs.update}
_READING: dict[str, Handler] = {"get": verbs.get, "list": verbs.list_objects, "watch": verbs.watch}
_DELETING: dict[str, Handler] = {"delete": verbs.delete, "deletecollection": verbs.delete_collection}
_ALL_VERBS = _READING | _EDITING | _DELETING | {"create": verbs.create}
_SELECTING = _READING | {"deletecollection": verbs.delete_collection}
_PROXYING = dict.fromkeys(("get", "create", "update", "patch", "delete"), proxying.proxy)


def _stored(kind: Kind[Any]) -> Iterator[Endpoint]:
    withheld = {"deletecollection"} if kind is NAMESPACE else set()
    yield Endpoint(kind, {verb: handler for verb, handler in _ALL_VERBS.items() if verb not in withheld})
    for name in kind.subresources:
        yield Endpoint(kind, _EDITING, name, ("autoscaling/v1", "Scale") if name == "scale" else None)


def _on_status(handler: Handler) -> Handler:
    return lambda call: handler(replace(call, subresource="status"))


def _upgrading(subresource: str, handler: Handler, options: str) -> Endpoint:
    """A WebSocket comes by GET, and SPDY by POST."""
    return Endpoint(POD, {"get": handler, "create": handler}, subresource, ("v1", options))


_ENDPOINTS = (
    *(endpoint for kind in KINDS for endpoint in _stored(kind)),
    Endpoint(NAMESPACE, {"update": verbs.update}, "finalize"),
    Endpoint(POD, {"create": verbs.bind}, "binding", ("v1", "Binding")),
    Endpoint(POD, {"create": verbs.evict}, "eviction", ("policy/v1", "Eviction")),
    Endpoint(
        SERVICE_ACCOUNT, {"create": token_requests.create_token}, "token", ("authentication.k8s.io/v1", "TokenRequest")
    ),
    Endpoint(POD, {"get": logs.read_log}, "log"),
    _upgrading("exec", commands.execute, "PodExecOptions"),
    _upgrading("attach", commands.attach, "PodAttachOptions"),
    _upgrading("portforward", forwarding.forward, "PodPortForwardOptions"),
    Endpoint(POD, _PROXYING, "proxy", ("v1", "PodProxyOptions")),
    Endpoint(SERVICE, _PROXYING, "proxy", ("v1", "ServiceProxyOptions")),
    Endpoint(BINDING, {"create": verbs.bind}),
    Endpoint(SIGNING_REQUEST, {verb: _on_status(handler) for verb, handler in _EDITING.items()}, "approval"),
    Endpoint(NEWER_EVENT, _ALL_VERBS | {verb: events.from_core(handler) for verb, handler in _SELECTING.items()}),
    *(Endpoint(kind, {"create": reviews.review}) for kind in reviews.REVIEWS),
    Endpoint(metrics.POD_METRICS, {"get": metrics.get, "list": metrics.list_objects}),
    Endpoint(metrics.NODE_METRICS, {"get": metrics.get, "list": metrics.list_objects}),
)

# By API version, plural and subresource. Groups keep the order of KINDS, which settles an ambiguous name for kubectl.
ENDPOINTS = {(each.kind.api_version, each.kind.plural, each.subresource): each for each in _ENDPOINTS}


def find_endpoint(server: ApiServer, api_version: str, plural: str, subresource: str) -> Endpoint | None:
    if built_in := ENDPOINTS.get((api_version, plural, subresource)):
        return built_in
    kind = server.custom_kinds.get((api_version, plural))
    return next((each for each in _stored(kind) if each.subresource == subresource), None) if kind else None


def endpoints_by_version(server: ApiServer) -> dict[str, list[Endpoint]]:
    """Of a group's versions, the preferred one comes first."""
    custom = sorted(server.custom_kinds.values(), key=lambda kind: (kind.group, version_priority(kind.version)))
    found: dict[str, list[Endpoint]] = {}
    for endpoint in (*ENDPOINTS.values(), *(endpoint for kind in custom for endpoint in _stored(kind))):
        found.setdefault(endpoint.kind.api_version, []).append(endpoint)
    return {name: sorted(group, key=lambda each: (each.kind.plural, each.subresource)) for name, group in found.items()}

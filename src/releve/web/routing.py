"""From a method and a path to a verb on a resource."""

from collections.abc import Sequence

from aiohttp import web

from releve.apiserver.requests import flag
from releve.model.errors import ApiError
from releve.model.objects import Key
from releve.web import discovery, restarts
from releve.web.call import Backend, Call
from releve.web.endpoints import ENDPOINTS, Endpoint
from releve.web.responses import method_not_allowed, no_such_resource

_ON_OBJECT = {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_ON_SUBRESOURCE = _ON_OBJECT | {"POST": "create"}
_ON_ALL_NAMESPACES = {"GET": "list"}
_ON_COLLECTION = _ON_ALL_NAMESPACES | {"POST": "create", "DELETE": "deletecollection"}


async def route(backend: Backend, request: web.Request) -> web.StreamResponse:
    """Answers everything under /api and /apis."""
    root, *parts = filter(None, request.rel_url.parts[1:])
    version_parts = 1 if root == "api" else 2
    if len(parts) <= version_parts:
        if request.method != "GET":
            raise method_not_allowed()
        return discovery.answer(request, root, parts)

    api_version, rest = "/".join(parts[:version_parts]), parts[version_parts:]
    is_watch_path = rest[0] == "watch"  # the old spelling of ?watch=true
    endpoint, key = _locate(api_version, rest[1:] if is_watch_path else rest)
    verb = _verbs_by_method(endpoint, key).get(request.method, "")
    if (verb == "list" and flag(request.query, "watch")) or (verb in ("list", "get") and is_watch_path):
        verb = "watch"
    if verb not in endpoint.handlers:
        raise method_not_allowed()
    call = Call(backend, request, endpoint.kind, key, endpoint.subresource)
    await restarts.wait_for_an_unused_stamp(call)
    return await endpoint.handlers[verb](call)


def _locate(api_version: str, parts: Sequence[str]) -> tuple[Endpoint, Key]:
    namespace = ""
    if len(parts) > 2 and parts[0] == "namespaces" and (api_version, "namespaces", parts[2]) not in ENDPOINTS:
        namespace, parts = parts[1], parts[2:]
    plural, name, subresource = [*parts, "", "", ""][:3]
    endpoint = ENDPOINTS.get((api_version, plural, subresource))
    if endpoint is None and (api_version, plural, "") in ENDPOINTS:
        message = f"Relève does not serve {plural}/{subresource}"
        raise ApiError(404, "NotFound", message, {"kind": plural})  # without details, `kubectl debug` crashes
    if endpoint is None or (len(parts) > 3 and subresource != "proxy"):
        raise no_such_resource()
    namespaced = endpoint.kind.namespaced
    if (namespaced and name and not namespace) or (namespace and not namespaced):
        raise no_such_resource()
    return endpoint, Key(namespace, name)


def _verbs_by_method(endpoint: Endpoint, key: Key) -> dict[str, str]:
    if key.name:
        return _ON_SUBRESOURCE if endpoint.subresource else _ON_OBJECT
    return _ON_ALL_NAMESPACES if endpoint.kind.namespaced and not key.namespace else _ON_COLLECTION

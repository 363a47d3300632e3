"""Any cluster's API. Calls raise ApiError for a refusal, and Failure when the cluster cannot be reached."""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any, Generic, Literal, NamedTuple, Self, cast
from urllib.parse import quote

import msgspec

from releve.client.kubeconfig import Target
from releve.client.transport import ANSWER_SECONDS, Query, Transport, Unreachable, lines_of
from releve.model.errors import ApiError
from releve.model.kinds import POD, Kind, kind_of
from releve.model.objects import Key
from releve.model.types.meta import Fields, Json, R

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

_WATCH_SECONDS = 240
_WATCH_RETRY_PAUSE, _WATCH_RETRIES = 0.5, 60
_WARNING = re.compile(r'\d{3} \S+ "((?:[^"\\]|\\.)*)"')


class Change(NamedTuple, Generic[R]):
    type: Literal["ADDED", "MODIFIED", "DELETED"]
    object: R


class Client:
    """An object that names no namespace goes to the target's. `query` takes dryRun, fieldValidation and the like."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.warnings: list[str] = []  # what the server has warned of, each once
        self._discovered: dict[tuple[str, str], Kind[Any]] = {}

    async def __aenter__(self) -> Self:
        self.transport = Transport(self.target)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.transport.close()

    async def request(
        self, method: str, path: str, body: object = None, query: Query | None = None, content_type: str = JSON
    ) -> Any:
        """The answer's JSON, or its text if it is anything else."""
        data = None if body is None else msgspec.json.encode(body)
        async with self.transport.open(method, path, query or {}, data, content_type, ANSWER_SECONDS) as response:
            for quoted in _WARNING.findall(",".join(response.headers.getall("Warning", ()))):
                if (warning := re.sub(r"\\(.)", r"\1", quoted)) not in self.warnings:
                    self.warnings.append(warning)
            answer = await response.read()
        return msgspec.json.decode(answer) if response.content_type == JSON else answer.decode(errors="replace")

    async def _object(
        self, method: str, path: str, body: object = None, query: Query | None = None, content_type: str = JSON
    ) -> Any:
        with suppress(msgspec.DecodeError):
            if isinstance(answer := await self.request(method, path, body, query, content_type), dict):
                return answer
        raise self.transport.unreachable("what answers is not a Kubernetes API, and may be a web page or a login")

    async def kind_for(self, obj: Fields) -> Kind[Any] | None:
        """The object's kind, by discovery if it is not one of ours; None if this cluster does not serve it."""
        api_version, name = obj["apiVersion"], obj["kind"]
        if known := kind_of(obj) or self._discovered.get((api_version, name)):
            return known
        try:
            served = await self._object("GET", _group_path(api_version))
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        for each in served.get("resources") or ():
            if "/" not in each["name"]:
                kind = Kind[Any](api_version, each["kind"], each["name"], namespaced=each["namespaced"])
                self._discovered[api_version, kind.name] = kind
        return self._discovered.get((api_version, name))

    async def locate(self, obj: Fields) -> tuple[Kind[Any], Key]:
        kind = await self.kind_for(obj)
        if kind is None:
            raise ApiError(404, "NotFound", f'no matches for kind "{obj["kind"]}" in version "{obj["apiVersion"]}"')
        namespace = obj["metadata"].get("namespace") or self.target.namespace
        return kind, Key(namespace if kind.namespaced else "", obj["metadata"].get("name", ""))

    async def get(self, kind: Kind[R], key: Key) -> R:
        return cast(R, await self._object("GET", path_of(kind, *key)))

    async def find(self, kind: Kind[R], key: Key) -> R | None:
        try:
            return await self.get(kind, key)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def list(self, kind: Kind[R], namespace: str = "", labels: str = "", fields: str = "") -> Sequence[R]:
        """With no namespace, across all of them."""
        items, _ = await self._list(kind, namespace, {"labelSelector": labels, "fieldSelector": fields})
        return items

    async def create(self, obj: Fields, query: Query | None = None) -> Json:
        kind, key = await self.locate(obj)
        return cast(Json, await self._object("POST", path_of(kind, key.namespace), obj, query))

    async def update(self, obj: Fields, query: Query | None = None) -> Json:
        kind, key = await self.locate(obj)
        return cast(Json, await self._object("PUT", path_of(kind, *key), obj, query))

    async def patch(
        self, kind: Kind[R], key: Key, patch: object, content_type: str = MERGE_PATCH, query: Query | None = None
    ) -> R:
        return cast(R, await self._object("PATCH", path_of(kind, *key), patch, query, content_type))

    async def apply(self, obj: Fields, query: Query | None = None) -> Json:
        """Server-side apply, by default as the manager `releve` and taking over other managers' fields."""
        kind, key = await self.locate(obj)
        options = {"fieldManager": "releve", "force": "true", **(query or {})}
        return cast(Json, await self.patch(kind, key, obj, APPLY_PATCH, options))

    async def delete(self, kind: Kind[R], key: Key, grace: int | None = None, propagation: str = "Background") -> None:
        """It is no error if the object has gone."""
        query = {"gracePeriodSeconds": grace, "propagationPolicy": propagation}
        try:
            await self._object("DELETE", path_of(kind, *key), query=query)
        except ApiError as error:
            if error.code != 404:
                raise

    async def evict(self, pod: Key) -> None:
        """A disruption budget refuses with code 429."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": pod._asdict()}
        await self._object("POST", path_of(POD, *pod) + "/eviction", eviction)

    async def logs(self, pod: Key, container: str = "", query: Query | None = None) -> str:
        """`query` takes tailLines, previous and the like."""
        options = {"container": container, **(query or {})}
        async with self.transport.open("GET", path_of(POD, *pod) + "/log", options, None, JSON, ANSWER_SECONDS) as log:
            return (await log.read()).decode(errors="replace")

    async def follow_logs(self, pod: Key, container: str = "", query: Query | None = None) -> AsyncGenerator[str, None]:
        """Lines, until the container ends."""
        options = {"container": container, "follow": "true", **(query or {})}
        async with self.transport.open("GET", path_of(POD, *pod) + "/log", options, None, JSON, None) as log:
            async for line in lines_of(log):
                yield line.decode(errors="replace")

    async def watch(
        self, kind: Kind[R], namespace: str = "", labels: str = "", fields: str = ""
    ) -> AsyncGenerator[Change[R], None]:
        """Each object there is, as ADDED, then every change, for ever. It outlasts half a minute of lost contact."""
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        known: dict[str, R] = {}
        version, failures = "", 0
        while True:
            try:
                if not version:
                    items, version = await self._list(kind, namespace, selectors)
                    for change in _differences(known, items):
                        yield _noted(known, change)
                async for event in self._events(kind, namespace, selectors | {"resourceVersion": version}):
                    version, failures = event["object"]["metadata"]["resourceVersion"], 0
                    if event["type"] != "BOOKMARK":
                        yield _noted(known, Change(event["type"], event["object"]))
            except (ApiError, Unreachable) as error:
                code = error.code if isinstance(error, ApiError) else 503
                failures += 1
                if failures > _WATCH_RETRIES or (code < 500 and code not in (410, 429)):
                    raise
                if code in (410, 504):  # our version is too old, or newer than a restored cluster's
                    version = ""
                await asyncio.sleep(_WATCH_RETRY_PAUSE)

    async def _events(self, kind: Kind[R], namespace: str, query: Query) -> AsyncGenerator[Json, None]:
        query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        patience = _WATCH_SECONDS + ANSWER_SECONDS
        async with self.transport.open("GET", path_of(kind, namespace), query, None, JSON, patience) as response:
            async for line in lines_of(response):
                try:
                    event = msgspec.json.decode(line)
                except msgspec.DecodeError as error:
                    raise self.transport.unreachable("a watch was cut short") from error
                if event["type"] == "ERROR":
                    raise ApiError.from_status(event["object"])
                yield event

    async def _list(self, kind: Kind[R], namespace: str, query: Query) -> tuple[Sequence[R], str]:
        found = await self._object("GET", path_of(kind, namespace), query=query)
        typed = {"apiVersion": kind.api_version, "kind": kind.name}  # a list's items do not repeat these
        return [typed | item for item in found.get("items") or ()], found["metadata"].get("resourceVersion", "")


def path_of(kind: Kind[R], namespace: str = "", name: str = "") -> str:
    parts = [*(("namespaces", namespace) if namespace and kind.namespaced else ()), kind.plural, name]
    return "/".join([_group_path(kind.api_version), *(quote(part, safe=":") for part in parts if part)])


def _group_path(api_version: str) -> str:
    return ("/apis/" if "/" in api_version else "/api/") + quote(api_version)


def _differences(known: dict[str, R], items: Sequence[R]) -> list[Change[R]]:
    """The changes that a watch would have brought while we were not watching."""
    present = {item["metadata"]["uid"]: item for item in items}
    changes = [Change("DELETED", item) for uid, item in known.items() if uid not in present]
    for uid, item in present.items():
        if uid not in known:
            changes.append(Change("ADDED", item))
        elif known[uid]["metadata"]["resourceVersion"] != item["metadata"]["resourceVersion"]:
            changes.append(Change("MODIFIED", item))
    return changes


def _noted(known: dict[str, R], change: Change[R]) -> Change[R]:
    if change.type == "DELETED":
        known.pop(change.object["metadata"]["uid"], None)
    else:
        known[change.object["metadata"]["uid"]] = change.object
    return change

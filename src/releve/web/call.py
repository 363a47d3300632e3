"""One request for a resource, and the parts of the cluster that can answer it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from releve.apiserver.server import ApiServer
from releve.model.kinds import Kind
from releve.model.objects import Key
from releve.node.metrics import MetricsSource
from releve.node.streams import Streams


@dataclass(frozen=True)
class Backend:
    server: ApiServer
    streams: Streams
    metrics: MetricsSource


@dataclass(frozen=True)
class Call:
    backend: Backend
    request: web.Request
    kind: Kind[Any]
    key: Key  # its name is empty for a collection, and its namespace for all namespaces
    subresource: str

    @property
    def server(self) -> ApiServer:
        return self.backend.server


Handler = Callable[[Call], Awaitable[web.StreamResponse]]

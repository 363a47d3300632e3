"""One request for a resource, and the parts of the cluster that serve it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from msgspec import Struct

from releve.apiserver.server import ApiServer
from releve.auth.authorizer import Authorizer
from releve.auth.users import User
from releve.model.custom_kinds import CustomKind
from releve.model.kinds import Kind
from releve.model.objects import Key
from releve.node.streams import Streams
from releve.reconcile.metrics import MetricsSource
from releve.web.authentication import Authenticator
from releve.web.tables.custom import columns_of
from releve.web.views import WHOLE, View, choose_view


class Backend(Struct, frozen=True):
    server: ApiServer
    streams: Streams
    metrics: MetricsSource
    authenticator: Authenticator
    authorizer: Authorizer


@dataclass(frozen=True)
class Call:
    backend: Backend
    request: web.Request
    user: User
    kind: Kind[Any]
    key: Key  # its name is empty for a collection, and its namespace for all namespaces
    subresource: str
    whole: View = WHOLE  # how whole objects are shown

    @property
    def server(self) -> ApiServer:
        return self.backend.server

    def view(self) -> View:
        if isinstance(self.kind, CustomKind) and self.subresource != "scale":
            return choose_view(self.request, self.whole, columns_of(self.kind))
        return choose_view(self.request, self.whole)


Handler = Callable[[Call], Awaitable[web.StreamResponse]]

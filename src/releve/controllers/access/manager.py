"""Starts these controllers. A cluster whose API nobody calls from outside the process, as in `plan`, has none."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from msgspec import Struct

from releve.auth import roles
from releve.auth.tokens import Signer, Tokens
from releve.controllers.access.aggregation import AggregationController
from releve.controllers.access.api_service import ApiServiceController
from releve.controllers.access.root_ca import RootCaPublisher
from releve.controllers.access.token_secrets import TokenSecretController
from releve.model.kinds import kind_of
from releve.model.objects import key_of
from releve.reconcile.context import Context


class ApiAccess(Struct, frozen=True):
    host: str  # where the API listens for pods
    port: int
    authority: str  # the certificate that clients trust, as PEM
    signer: Signer


async def start_access(context: Context, access: ApiAccess, tokens: Tokens) -> list[Coroutine[Any, Any, None]]:
    """Make what must be there before the first request and the first pod. Returns the controllers, for tasks."""
    api = context.api
    service = ApiServiceController(api, access.host, access.port)
    missing: list[Any] = [obj for obj in roles.built_in() if (kind := kind_of(obj)) and not api.get(kind, key_of(obj))]
    await asyncio.gather(service.sync(), *map(api.create, missing))
    return [
        service.queue.run(),
        AggregationController(api).queue.run(),
        RootCaPublisher(api, access.authority).queue.run(),
        TokenSecretController(context, tokens, access.authority).queue.run(),
    ]

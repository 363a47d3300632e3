"""The one function that starts the engine, on this machine and in the simulation alike."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from random import Random

from msgspec import Struct

from releve.apiserver.server import ApiServer
from releve.apiserver.store import Store
from releve.auth.tokens import Tokens
from releve.controllers.access.manager import ApiAccess, start_access
from releve.controllers.manager import run_controllers
from releve.model.objects import Clock
from releve.node.agent import Agent
from releve.node.ingress.controller import IngressController
from releve.node.metrics import Meter
from releve.node.prober import Prober
from releve.node.router import Router
from releve.node.runtime import Runtime
from releve.node.settings import NodeSettings
from releve.reconcile.context import Context
from releve.reconcile.events import Recorder


class Cluster(Struct, frozen=True):
    server: ApiServer
    context: Context
    agent: Agent


@asynccontextmanager
async def running_cluster(
    store: Store,
    runtime: Runtime,
    prober: Prober,
    router: Router,
    settings: NodeSettings,
    now: Clock,
    random: Random,
    access: ApiAccess | None = None,
) -> AsyncIterator[Cluster]:
    """Leaving the block stops the engine as a kill would: pods and routes stay. If a part fails, so does the block."""
    server = ApiServer(store, now, random)
    await server.bootstrap()
    context = Context(server.local, Recorder(server.local, now), now, random)
    tokens = Tokens(server.local, access.signer, now) if access else None
    for_access = await start_access(context, access, tokens) if access and tokens else []
    agent = Agent(context, runtime, prober, router, settings, tokens)
    ingresses = IngressController(context, router, settings)
    async with asyncio.TaskGroup() as tasks:
        # A meter of their own, so that `kubectl top` does not shorten the autoscalers' window.
        controllers = run_controllers(context, Meter(context, runtime).read)
        parts = [
            tasks.create_task(part)
            for part in (context.events.run(), controllers, *for_access, agent.run(), ingresses.run())
        ]
        yield Cluster(server, context, agent)
        for part in parts:
            part.cancel()

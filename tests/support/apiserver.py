"""An API server in memory on a virtual clock."""

import asyncio
import functools
from random import Random

import pytest

from releve.apiserver.requests import WriteOptions
from releve.apiserver.server import ApiServer
from releve.apiserver.store import Store
from releve.model.errors import ApiError
from releve.model.kinds import kind_of
from releve.sim import loop


def _run_by(runner):
    return lambda test: functools.wraps(test)(lambda *args, **kwargs: runner(test(*args, **kwargs)))


on_virtual_time, on_real_time = _run_by(loop.run), _run_by(asyncio.run)


async def serve(store=None, seed=0):
    server = ApiServer(store or Store.in_memory(), loop.wall_clock, Random(seed))
    await server.bootstrap()
    return server


async def create(server, obj, **options):
    kind = kind_of(obj)
    namespace = obj["metadata"].get("namespace", "default") if kind.namespaced else ""
    return (await server.create(kind, namespace, obj, WriteOptions(**options))).object


async def refusal(request):
    with pytest.raises(ApiError) as raised:
        await request
    return raised.value

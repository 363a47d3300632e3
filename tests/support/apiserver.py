"""An API server in memory on a virtual clock, and small objects to give it."""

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


def manifest(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name="settings", metadata=None, **data):
    return manifest("v1", "ConfigMap", name, metadata, data=data)


def container(name="app", **fields):
    return {"name": name, "image": "myapp:v1", **fields}


def pod(name="app", metadata=None, main=None, **spec):
    return manifest("v1", "Pod", name, metadata, spec={"containers": [container(**main or {})], **spec})


def deployment(name="web", metadata=None, main=None, pod_spec=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(main=main, **pod_spec or {})["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return manifest("apps/v1", "Deployment", name, metadata, spec=spec)


def service(name="web", **spec):
    return manifest("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}], **spec})


def env(**variables):
    return [{"name": name, "value": str(value)} for name, value in variables.items()]

"""The API server and the controllers on the virtual clock, with no node agent: a test moves pods along by hand."""

import asyncio
import functools
import inspect
from random import Random

from releve.apiserver.requests import DeleteOptions, PatchType, WriteOptions
from releve.apiserver.server import ApiServer
from releve.apiserver.store import Store
from releve.controllers.manager import run_controllers
from releve.model.kinds import EVENT, POD, kind_of
from releve.model.objects import Key, timestamp
from releve.model.pods import is_active
from releve.reconcile.context import Context
from releve.reconcile.events import Recorder
from releve.reconcile.metrics import Metrics
from releve.sim import loop
from tests.support import manifests
from tests.support.manifests import manifest, name_of

MOMENT = 0.1  # long enough for every retry of a lost race

service = functools.partial(manifests.service, port={"targetPort": "http"})


def node(name, labels=None, cpu="4", pods=110, **spec):
    metadata = {"labels": {"kubernetes.io/hostname": name, **(labels or {})}}
    allocatable = {"cpu": cpu, "memory": "8Gi", "pods": str(pods)}
    return manifest("Node", name, metadata, spec=spec, status={"allocatable": allocatable})


def _server(image="app:v1"):
    return {"image": image, "ports": [{"name": "http", "containerPort": 8080}]}


def pod(name="web", labels=None, container=None, **spec):
    return manifests.pod(name, {"labels": labels or {"app": "web"}}, _server() | (container or {}), **spec)


def deployment(name="web", replicas=3, image="app:v1", container=None, pod_spec=None, **spec):
    main = _server(image) | (container or {})
    return manifests.deployment(name, main=main, pod_spec=pod_spec, replicas=replicas, **spec)


class ControlPlane:
    """Each write returns once the controllers have answered it."""

    def __init__(self):
        self.store = Store.in_memory()
        self.server = ApiServer(self.store, loop.wall_clock, Random(0))
        self.api = self.server.local
        self.context = Context(self.api, Recorder(self.api, loop.wall_clock), loop.wall_clock, Random(0))
        self._addresses = (f"10.244.{number // 250}.{number % 250 + 2}" for number in range(60_000))

    def get(self, kind, name="web"):
        return self.api.get(kind, _key(kind, name))

    def list(self, kind):
        return self.api.list(kind, "default" if kind.namespaced else None)

    def active_pods(self):
        return list(filter(is_active, self.list(POD)))

    def events(self, reason):
        return [each["message"] for each in self.api.list(EVENT) if each["reason"] == reason]

    async def create(self, *objects):
        for each in objects:
            namespace = each["metadata"].get("namespace") or _key(kind_of(each), "").namespace
            await self.server.create(kind_of(each), namespace, each, WriteOptions())
        await asyncio.sleep(MOMENT)

    async def patch(self, kind, name="web", subresource="", **fields):
        await self.server.patch(kind, _key(kind, name), PatchType.MERGE, fields, WriteOptions(subresource))
        await asyncio.sleep(MOMENT)

    async def delete(self, kind, name="web", **options):
        await self.server.delete(kind, _key(kind, name), DeleteOptions(**options))
        await asyncio.sleep(MOMENT)

    async def start(self, *pods, ready="True"):
        """As a node would, for those pods or for all that are still pending."""
        conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": timestamp(loop.wall_clock())}]
        for each in pods or [each for each in self.active_pods() if each["status"]["phase"] == "Pending"]:
            address = each["status"].get("podIP") or next(self._addresses)
            status = {"phase": "Running", "podIP": address, "conditions": conditions}
            await self.api.update_status({**self.get(POD, name_of(each)), "status": status})
        await asyncio.sleep(MOMENT)

    async def finish_stopping(self):
        for each in self.api.list(POD):
            if "deletionTimestamp" in each["metadata"]:
                await self.api.delete(each, grace=0)
        await asyncio.sleep(MOMENT)


def _key(kind, name):
    return Key("default" if kind.namespaced else "", name)


async def _no_metrics():
    return Metrics(loop.wall_clock(), 0, ())


def on_control_plane(test):
    """Runs an async test, whose first argument is the ControlPlane."""

    async def main(arguments):
        plane = ControlPlane()
        await plane.server.bootstrap()
        controllers = run_controllers(plane.context, _no_metrics)
        parts = [asyncio.create_task(each) for each in (plane.context.events.run(), controllers)]
        await test(plane, **arguments)
        assert not any(part.done() for part in parts)

    @functools.wraps(test)
    def run(caplog, **arguments):
        loop.run(main(arguments))
        assert not caplog.text

    own = list(inspect.signature(test).parameters.values())[1:]
    run.__signature__ = inspect.Signature([*inspect.signature(run, follow_wrapped=False).parameters.values()][:1] + own)
    return run

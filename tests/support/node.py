"""A simulated cluster for tests of the node, and short ways to write and read its objects."""

import inspect
import logging
from logging.handlers import BufferingHandler

from releve.model.kinds import EVENT, POD
from releve.model.objects import Key, clone
from releve.model.pods import is_ready
from releve.sim import loop
from releve.sim.cluster import simulated
from tests.support import manifests


def on_virtual_clock(**options):
    """Runs an async test, whose first argument is a Bench. A parameter named `routing` also sets the routing."""

    def decorate(test):
        async def simulate(arguments):
            routing = {"routing": arguments["routing"]} if "routing" in arguments else {}
            async with simulated(**options | routing) as sim:
                await test(Bench(sim), **arguments)
            assert sim.runtime.misuses == []

        def run(**arguments):
            errors = BufferingHandler(capacity=10**6)
            errors.setLevel(logging.ERROR)
            logging.root.addHandler(errors)
            try:
                loop.run(simulate(arguments))
            finally:
                logging.root.removeHandler(errors)
            assert errors.buffer == []

        run.__name__ = test.__name__
        run.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
        return run

    return decorate


class Bench:
    """A Simulation, with the default namespace's pods at hand by name."""

    def __init__(self, sim):
        self.sim = sim

    def __getattr__(self, name):
        return getattr(self.sim, name)

    def get(self, kind, name):
        return self.api.get(kind, Key("default" if kind.namespaced else "", name))

    def pod(self, name="app"):
        return self.get(POD, name)

    def uid(self, name="app"):
        return self.pod(name)["metadata"]["uid"]

    def status(self, name="app", container="app"):
        status = self.pod(name)["status"]
        statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return next((each for each in statuses if each["name"] == container), {"state": {}, "restartCount": 0})

    def waiting(self, name="app", container="app"):
        return self.status(name, container)["state"].get("waiting", {})

    def phase(self, name="app"):
        return self.pod(name)["status"]["phase"]

    def ready(self, name="app"):
        return is_ready(self.pod(name))

    def container(self, name="app", container="app"):
        """The running container itself."""
        return next(each for each in self.runtime.pods[self.uid(name)].running if each.spec.name == container)

    def times(self, what, name="app", container=None):
        """When it happened to the pod, in seconds since the simulation began."""
        moments = (each for each in self.moments if (each.what, each.pod_name) == (what, name))
        return [round(each.time - loop.EPOCH, 2) for each in moments if container in (None, each.container)]

    def events(self, reason):
        return [each["message"] for each in self.api.list(EVENT) if each["reason"] == reason]

    async def start(self, *objects):
        await self.apply(*objects)
        await self.until(lambda: all(self.ready(each["metadata"]["name"]) for each in objects if each["kind"] == "Pod"))

    async def edit(self, kind, name, change):
        change(edited := clone(self.get(kind, name)))
        await self.api.update(edited)

    async def delete(self, name="app", grace=None):
        """Delete the pod and wait until it has gone. Returns its last status."""
        seen = [self.pod(name)]
        self.api.watch(POD, lambda _, after: after and after["metadata"]["name"] == name and seen.append(after))
        await self.api.delete(self.pod(name), grace)
        await self.until(lambda: not self.pod(name))
        return seen[-1]["status"]


def container(name="app", image="app:1", **fields):
    return manifests.container(name, image=image, **fields)


def pod(name="app", main=None, **spec):
    return manifests.pod(name, {"labels": {"app": "web"}}, container(**main or {}), **spec)


def service(name="web", port=None, **spec):
    return manifests.service(name, {"targetPort": 8080} | (port or {}), **{"selector": {"app": "web"}} | spec)


def http(path="/ready", **fields):
    return {"httpGet": {"path": path, "port": 8080}, "periodSeconds": 1} | fields


def sleeps(seconds):
    return {"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}}

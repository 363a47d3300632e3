"""A restless user on unlucky hardware: everything that happens to the cluster during a run."""

import asyncio
import contextlib
from abc import ABC, abstractmethod

from releve.apiserver.requests import DeleteOptions, PatchType, WriteOptions
from releve.model.errors import ApiError
from releve.model.kinds import NODE, POD
from releve.model.objects import Key, key_of
from releve.node.registration import register_nodes

SOUND = {"app:v1": {}, "app:v2": {"start_time": 0.1}, "app:slow": {"start_time": 2}, "app:deaf": {"stop_time": None}}
UNSOUND = {"app:missing": {"missing": True}, "app:unready": {"never_ready": True}, "app:crashing": {"exits_after": 3}}
NODES = 3


class User(ABC):
    """An app is one object of `kind`. Its pods have its name as their label `app`, and request whole CPUs."""

    kind = None
    converges_within = 400  # seconds

    def __init__(self, sim, random, invariants):
        self._sim, self._random, self._invariants = sim, random, invariants
        self.apps = ["web", "api"] if random.random() < 0.1 else ["web"]
        self.moves = []
        for image, behaviour in (SOUND | UNSOUND).items():
            sim.runtime.behave(image, **behaviour)

    async def move_in(self):
        await self._restore_nodes()
        for app in self.apps:
            await self._install(app)

    async def make_trouble(self, count):
        choices = {
            **self._own_moves(),
            self._evict: 3,
            self._crash: 2,
            self._delete_pod: 1,
            self._lose_node: 1,
            self._restore_nodes: 1,
            self._toggle_cordon: 1,
            self._delete_workload: 0.5,
            self._doom_control: 3,
        }
        for move in self._random.choices(list(choices), list(choices.values()), k=count):
            await asyncio.sleep(self._random.choice([0, 0.01, 0.1, 0.3, 1, 4, 8]))
            self.moves.append(f"{asyncio.get_running_loop().time():.3f} {move.__name__.lstrip('_')}")
            with contextlib.suppress(ApiError):
                await move(self._random.choice(self.apps))

    async def make_amends(self):
        """Mend only what no controller could: so whatever was left half done must be finished by the cluster."""
        await asyncio.sleep(3)
        await self._restore_nodes()
        for node in self._sim.api.list(NODE):
            roomy = {"status": {"allocatable": {"cpu": "100"}}}
            await self._sim.server.patch(NODE, key_of(node), PatchType.MERGE, roomy, WriteOptions("status"))
            await self._patch(NODE, key_of(node), unschedulable=None)
        for app in self.apps:
            await self._sim.until(lambda app=app: "deletionTimestamp" not in self._stored(app).get("metadata", {}))
            await self._mend(app)

    @abstractmethod
    def goals(self, app):
        """Whether each thing is so that must be once the cluster has converged, by name."""

    @abstractmethod
    def _own_moves(self):
        """Each move, which takes an app, with its weight."""

    @abstractmethod
    async def _install(self, app): ...

    @abstractmethod
    async def _mend(self, app): ...

    async def _delete_workload(self, app):
        policy = self._random.choice(["Background", "Foreground", "Orphan"])
        await self._sim.server.delete(self.kind, Key("default", app), DeleteOptions(propagation=policy))

    async def _evict(self, app):
        async def evict(pod):
            self._invariants.users.add(asyncio.current_task())
            with contextlib.suppress(ApiError):
                await self._sim.server.evict(key_of(pod), {"metadata": {"name": key_of(pod).name}}, WriteOptions())

        await asyncio.gather(*map(evict, self._some(POD, 3, app)))

    async def _crash(self, app):
        for pod in self._some(POD, 2, app):
            self._sim.runtime.crash(pod["metadata"]["uid"])

    async def _delete_pod(self, app):
        for pod in self._some(POD, 1, app):
            await self._sim.server.delete(POD, key_of(pod), DeleteOptions())

    async def _lose_node(self, _):
        for node in self._some(NODE, 1):
            await self._sim.server.delete(NODE, key_of(node), DeleteOptions())

    async def _restore_nodes(self, _=None):
        await register_nodes(self._sim.cluster.context, self._sim.runtime.machine, NODES)

    async def _toggle_suspension(self, app):
        await self._patch(self.kind, Key("default", app), suspend=not self._stored(app).get("spec", {}).get("suspend"))

    async def _toggle_cordon(self, _):
        for node in self._some(NODE, 1):
            await self._patch(NODE, key_of(node), unschedulable=not node["spec"].get("unschedulable"))

    async def _doom_control(self, _):
        self._sim.store.fatal_write = self._sim.store.writes + self._random.randint(1, 25)

    def _stored(self, app):
        return self._sim.api.get(self.kind, Key("default", app)) or {}

    def _some(self, kind, count, app=None):
        found = [each for each in self._sim.api.list(kind) if each["metadata"].get("labels", {}).get("app") == app]
        return self._random.sample(found, min(count, len(found)))

    async def _patch(self, kind, key, **spec):
        await self._sim.server.patch(kind, key, PatchType.STRATEGIC, {"spec": spec}, WriteOptions())


class ReleasingUser(User):
    """Of a kind that rolls out."""

    @abstractmethod
    def _manifest(self, app, images=SOUND): ...

    async def _apply(self, app):
        await self._sim.apply(self._manifest(app, SOUND | UNSOUND))
        self._invariants.unsettle("availability")  # minReadySeconds may have risen

    async def _release(self, app):
        await self._set_image(app, self._random.choice(list(SOUND | UNSOUND)))

    async def _set_image(self, app, image):
        template = {"spec": {"containers": [{"name": "app", "image": image}]}}
        await self._patch(self.kind, Key("default", app), template=template)

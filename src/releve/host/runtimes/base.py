"""What the two runtimes have in common: the keeper does the work, and this remembers what it holds."""

import asyncio
import os
import socket
from abc import ABC, abstractmethod
from binascii import b2a_base64
from collections.abc import AsyncGenerator, Awaitable, Mapping, Sequence
from contextlib import ExitStack, aclosing, nullcontext
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from releve.channel import Message
from releve.host.keeper.pods import instance_folder
from releve.host.keeper_client.link import KeeperLink
from releve.host.keeper_client.logs import read_log
from releve.host.keeper_client.session import Attachment, Command
from releve.host.probing.timeout import fair_timeout
from releve.node.runtime import (
    Address,
    ContainerSpec,
    Exit,
    Files,
    Foreign,
    HostPath,
    Image,
    Instance,
    Machine,
    Output,
    Provisioned,
    RuntimeFailure,
    Sandbox,
    SandboxSpec,
    Usage,
    Volume,
)
from releve.node.signals import signal_number
from releve.node.streams import LogQuery, Session

_LONGEST_TURN = 0.5  # seconds; a command starts slowly under a low CPU limit, and must not hold up the others


class Place(Struct, frozen=True):
    """Where a pod is."""

    ip: str
    hostname: str
    ports: Mapping[int, int]  # under the processes runtime: the real port for each declared one, or for 0 if none is


class KeeperRuntime(ABC):
    """Both the Runtime and the Streams."""

    scheme: str

    def __init__(self, link: KeeperLink, folder: Path, machine: Machine) -> None:
        self.machine = machine
        self._link = link
        self._folder = folder
        self._places: dict[str, Place] = {}
        self._instances: dict[str, Instance] = {}
        self._turns = asyncio.Semaphore(2 * (os.cpu_count() or 1))  # at starting a probe's or a hook's command

    @abstractmethod
    async def image(self, name: str) -> Image | None: ...

    @abstractmethod
    async def pull(self, name: str, docker_configs: Sequence[bytes]) -> Image: ...

    @abstractmethod
    async def _plan(self, spec: ContainerSpec, place: Place) -> Message:
        """What the keeper needs to start the container."""

    @abstractmethod
    def _real_port(self, place: Place, port: int) -> int | None: ...

    def images_in_use(self) -> set[str]:
        return {instance.image_id for instance in self._instances.values()}

    async def sandboxes(self) -> Sequence[Sandbox]:
        await self._link.ask("catch_up")
        return [self._remember_sandbox(found) for found in await self._link.ask("sandboxes")]

    async def create_sandbox(self, spec: SandboxSpec) -> Sandbox:
        found, _ = await self._change(spec.pod, "create_sandbox", spec=asdict(spec))
        return self._remember_sandbox(found)

    async def remove_sandbox(self, pod: str) -> None:
        await self._change(pod, "remove_sandbox")
        self._places.pop(pod, None)
        self._forget([instance for instance in self._instances.values() if instance.pod == pod])

    def address(self, pod: str, port: int) -> Address | None:
        place = self._places.get(pod)
        return Address(place.ip, real) if place and (real := self._real_port(place, port)) else None

    async def set_volume(self, pod: str, name: str, volume: Volume, fs_group: int | None) -> None:
        await self._change(pod, "set_volume", name=name, volume=_spell_volume(volume), fs_group=fs_group)

    async def remove_volume(self, volume: Provisioned | HostPath) -> None:
        await self._link.ask("remove_volume", volume=_spell_volume(volume))

    async def start(self, spec: ContainerSpec) -> Instance:
        if not (place := self._places.get(spec.pod)):
            raise RuntimeFailure("the pod has no sandbox")
        plan = await self._plan(spec, place)
        name = f"{self.scheme}://{os.urandom(16).hex()}"
        record = {"id": name, "pod": spec.pod, "name": spec.name, "attempt": spec.attempt}
        record |= {"image_name": spec.image_name, "image_id": spec.image.id, "stop_signal": spec.image.stop_signal}
        wiring = {"stdin": spec.stdin, "tty": spec.tty}
        self._link.ending(name)
        try:
            sent = self._change(spec.pod, "start", record=record, plan=plan, wiring=wiring, stdin_once=spec.stdin_once)
            del plan  # its environment can be large, and a hundred pods may be waiting to start
            record, _ = await sent
        except BaseException:
            self._link.forget(name)
            raise
        earlier = [each for each in self._instances.values() if (each.pod, each.name) == (spec.pod, spec.name)]
        self._forget([each for each in earlier if each.id != name][:-1])
        return self._remember_instance(record)

    async def wait(self, instance: str) -> Exit:
        return await asyncio.shield(self._ending(instance))

    async def until_changeable(self, instance: str) -> None:
        return

    async def signal(self, instance: str, name: str) -> None:
        await self._link.ask("signal", turn=instance, instance=instance, number=signal_number(name))

    async def run(self, instance: str, command: Sequence[str], seconds: float | None = None) -> Output:
        """Pods that came together are probed together. Started all at once, their commands would all time out."""
        await self._turns.acquire()
        with ExitStack() as turn:
            turn.callback(self._turns.release)
            turn.callback(asyncio.get_running_loop().call_later(_LONGEST_TURN, turn.close).cancel)
            async with fair_timeout(seconds, lambda: self._link.is_paused) if seconds else nullcontext():
                started = await self.exec(instance, command, stdin=False, tty=False)
                turn.close()
                return await started.output()

    async def log_tail(self, instance: str, lines: int) -> str:
        async with aclosing(self.logs(instance, LogQuery(tail_lines=lines))) as chunks:
            return b"".join([chunk async for chunk in chunks]).decode(errors="replace")

    async def usage(self) -> Mapping[str, Usage]:
        return {instance: Usage(*figures) for instance, figures in (await self._link.ask("usage")).items()}

    def pod_of(self, instance: str) -> str | None:
        return self._instances[instance].pod if instance in self._instances else None

    def logs(self, instance: str, query: LogQuery) -> AsyncGenerator[bytes, None]:
        ending = self._ending(instance)
        return read_log(instance_folder(self._folder, self._instances[instance].pod, instance), query, ending)

    async def exec(self, instance: str, command: Sequence[str], *, stdin: bool, tty: bool) -> Command:
        if not command:
            raise RuntimeFailure("no command specified")
        wiring = {"stdin": stdin, "tty": tty}
        return await Command.start(self._link, "exec", instance=instance, command=list(command), wiring=wiring)

    async def attach(self, instance: str, *, stdin: bool) -> Session:
        ending = self._ending(instance)
        names, descriptors = await self._link.exchange("attach", {"instance": instance, "stdin": stdin})
        return Attachment(dict(zip(names, descriptors, strict=True)), ending)

    async def forward(self, pod: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not (address := self.address(pod, port)):
            raise RuntimeFailure(f"the pod is not running, or has no port {port}")
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"), (socket.AF_INET, address.host)):
            try:
                return await self._connect_inside(pod, family, Address(host, address.port))
            except (OSError, RuntimeFailure):
                continue
        raise RuntimeFailure(f"failed to connect to localhost:{port} inside the pod: connection refused")

    async def _connect_inside(
        self, pod: str, family: int, address: Address
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        _, [descriptor] = await self._link.exchange("pod_socket", {"pod": pod, "family": family})
        with socket.socket(fileno=descriptor) as connection:
            connection.setblocking(False)
            await asyncio.get_running_loop().sock_connect(connection, tuple(address))
            return await asyncio.open_connection(sock=connection.dup())

    def _change(self, pod: str, op: str, /, **arguments: object) -> Awaitable[tuple[Message, list[int]]]:
        return self._link.exchange(op, {"turn": pod, "pod": pod, **arguments})

    def _ending(self, instance: str) -> asyncio.Future[Exit]:
        if instance not in self._instances:
            raise RuntimeFailure(f"unable to retrieve container {instance}: it has been removed")
        return self._link.ending(instance)

    def _remember_sandbox(self, found: Message) -> Sandbox:
        self._places[found["pod"]] = Place(found["ip"], found["hostname"], dict(found["ports"]))
        return Sandbox(found["pod"], found["ip"], tuple(map(self._remember_instance, found["instances"])))

    def _remember_instance(self, record: Message) -> Instance:
        self._link.ending(record["id"])
        if ending := record.pop("exit"):
            self._link.note_ending(record["id"], ending)
        instance = self._instances[record["id"]] = Instance(**record, exit=Exit(**ending) if ending else None)
        return instance

    def _forget(self, instances: Sequence[Instance]) -> None:
        for instance in instances:
            del self._instances[instance.id]
            self._link.forget(instance.id)


def _spell_volume(volume: Volume) -> Message:
    if isinstance(volume, Foreign):
        raise volume.refusal
    if not isinstance(volume, Files):
        return {"kind": type(volume).__name__, **asdict(volume)}
    files = {
        path: {"content": b2a_base64(file.content).decode(), "mode": file.mode} for path, file in volume.files.items()
    }
    return {"kind": "Files", "files": files}

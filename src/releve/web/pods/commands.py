"""`kubectl exec` and `attach`, and so `cp` and `run -i`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Struct

from releve.apiserver.requests import Parameters, flag
from releve.model.errors import ApiError, bad_request
from releve.model.types.meta import Json
from releve.node.runtime import RuntimeFailure
from releve.node.streams import Session
from releve.web.call import Call
from releve.web.pods import channels, spdy
from releve.web.pods.stream import Stream
from releve.web.pods.target import container_name, container_status, own_instance, scheduled_pod_of
from releve.web.pods.upgrade import BareLink, Link, WebSocketLink, asks_for_spdy
from releve.web.responses import internal_error

_CHANNELS = ("stdin", "stdout", "stderr", "error", "resize")  # in the order of their numbers

_Start = Callable[[], Awaitable[Session]]
_Dimension = Annotated[int, msgspec.Meta(ge=0, le=0xFFFF)]


class _Size(msgspec.Struct, rename="pascal"):
    width: _Dimension
    height: _Dimension


async def execute(call: Call) -> web.StreamResponse:
    instance, wanted = _running_instance(call), _wanted_streams(call.request.query)
    command = call.request.query.getall("command", [])
    if not command or any("\0" in word for word in command):
        raise bad_request("you must specify at least one command for the container, with no NUL character in it")
    start = partial(call.backend.streams.exec, instance, command, stdin="stdin" in wanted, tty="resize" in wanted)
    return await _Conversation(start, wanted).hold(call.request)


async def attach(call: Call) -> web.StreamResponse:
    instance, wanted = _running_instance(call), _wanted_streams(call.request.query)
    start = partial(call.backend.streams.attach, instance, stdin="stdin" in wanted)
    return await _Conversation(start, wanted).hold(call.request)


def _running_instance(call: Call) -> str:
    pod = scheduled_pod_of(call)
    name = container_name(call, pod)
    status = container_status(pod, name)
    if "running" not in status.get("state", {}):
        raise bad_request(f'unable to upgrade connection: container not found ("{name}")')
    return own_instance(call, pod, status.get("containerID", ""))


def _wanted_streams(parameters: Parameters) -> set[str]:
    wanted = {name for name in ("stdin", "stdout", "stderr") if flag(parameters, name)}
    if not wanted:
        raise bad_request("you must specify at least 1 of stdin, stdout, stderr")
    if flag(parameters, "tty"):  # a terminal has a size, and one output
        wanted = wanted - {"stderr"} | {"resize"}
    return wanted | {"error"}


class _Conversation(Struct, frozen=True):
    start: _Start
    wanted: set[str]

    async def hold(self, request: web.Request) -> web.StreamResponse:
        link: Link
        if asks_for_spdy(request):
            link = await BareLink.accept(request, ["v4.channel.k8s.io"])
            await spdy.over_spdy(link, self._on_spdy)
        else:
            link = await WebSocketLink.accept(request, channels.PROTOCOLS)
            await channels.over_channels(link, len(_CHANNELS), self._on_channels)
        return link.response

    async def _on_spdy(self, arrivals: spdy.Arrivals) -> None:
        streams: dict[str, Stream] = {}
        while not self.wanted <= streams.keys():
            headers, stream = await arrivals.get()
            streams[headers.get("streamtype", "")] = stream
        await self._run(streams)

    async def _on_channels(self, numbered: Sequence[Stream]) -> None:
        streams = dict(zip(_CHANNELS, numbered, strict=True))
        first_output = next(name for name in ("stdout", "stderr", "error") if name in self.wanted)
        await streams[first_output].write(b"")  # how clients learn that all is set up
        await self._run(streams)

    async def _run(self, streams: Mapping[str, Stream]) -> None:
        for name in streams.keys() - (self.wanted & {"stdin", "resize"}):
            streams[name].ignore_input()
        try:
            with closing(await self.start()) as session:
                outcome = _outcome(await _relay(session, {name: streams[name] for name in self.wanted}))
        except RuntimeFailure as failure:
            outcome = internal_error(failure).status()
        await streams["error"].write(msgspec.json.encode(outcome))


async def _relay(session: Session, streams: Mapping[str, Stream]) -> int:
    feeders = {"stdin": _feed_input, "resize": _feed_sizes}
    feeding = [asyncio.create_task(feed(streams[name], session)) for name, feed in feeders.items() if name in streams]
    try:
        while chunk := await session.read():
            if chunk.stream in streams:
                await streams[chunk.stream].write(chunk.data)
        return await session.wait()
    finally:
        for task in feeding:
            task.cancel()


async def _feed_input(stream: Stream, session: Session) -> None:
    with suppress(OSError, RuntimeFailure):  # the command need not read it all
        while data := await stream.read():
            await session.write(data)
        session.close_input()
    stream.ignore_input()


async def _feed_sizes(stream: Stream, session: Session) -> None:
    with suppress(OSError, RuntimeFailure, ValueError):
        while data := await stream.read():
            for size in msgspec.json.Decoder(_Size).decode_lines(data):
                session.resize(size.width, size.height)
    stream.ignore_input()


def _outcome(exit_code: int) -> Json:
    if exit_code == 0:
        return {"metadata": {}, "status": "Success"}
    details = {"causes": [{"reason": "ExitCode", "message": str(exit_code)}]}
    return ApiError(500, "NonZeroExitCode", f"command terminated with exit code {exit_code}", details).status()

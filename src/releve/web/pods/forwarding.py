"""`kubectl port-forward`, where each connection is two streams: its data, and a message if it fails."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from aiohttp import web
from msgspec import Struct

from releve.model.errors import bad_request
from releve.node.runtime import RuntimeFailure
from releve.node.streams import Streams
from releve.web.call import Call
from releve.web.pods import channels, spdy
from releve.web.pods.stream import Stream, until_first_ends
from releve.web.pods.target import port_in, scheduled_pod_of
from releve.web.pods.upgrade import BareLink, Link, WebSocketLink, asks_for_spdy

MOST_PORTS = 127  # a channel's number is one byte

_PROTOCOL = "portforward.k8s.io"
_SPDY_IN_WEBSOCKET = f"SPDY/3.1+{_PROTOCOL}"


async def forward(call: Call) -> web.StreamResponse:
    pod, request = scheduled_pod_of(call), call.request
    forwarder = _Forwarder(call.backend.streams, pod["metadata"]["uid"], str(call.key))
    link: Link
    if asks_for_spdy(request):
        link = await BareLink.accept(request, [_PROTOCOL])
        await spdy.over_spdy(link, forwarder.on_spdy)
    elif _SPDY_IN_WEBSOCKET in request.headers.get("Sec-WebSocket-Protocol", ""):
        link = await WebSocketLink.accept(request, [_SPDY_IN_WEBSOCKET])
        await spdy.over_spdy(link, forwarder.on_spdy)
    else:
        ports = _listed_ports(request)
        link = await WebSocketLink.accept(request, channels.PROTOCOLS)
        await channels.over_channels(link, 2 * len(ports), partial(forwarder.on_channels, ports))
    return link.response


def _listed_ports(request: web.Request) -> list[int]:
    ports = [port_in(text) for listed in request.query.getall("ports", ()) for text in listed.split(",")]
    if not (0 < len(ports) <= MOST_PORTS and all(ports)):
        raise bad_request(f"the parameter ports must list 1 to {MOST_PORTS} numbers between 1 and 65535")
    return ports


class _Forwarder(Struct, frozen=True):
    streams: Streams
    pod_uid: str
    pod_name: str

    async def on_spdy(self, arrivals: spdy.Arrivals) -> None:
        halves: dict[str, dict[str, Stream]] = {}
        async with asyncio.TaskGroup() as tunnels:
            while True:
                headers, stream = await arrivals.get()
                request, role = headers.get("requestid", ""), headers.get("streamtype", "")
                if role not in ("data", "error") or role in halves.get(request, ()):
                    tunnels.create_task(_close(stream))
                    continue
                pair = halves.setdefault(request, {})
                pair[role] = stream
                if len(pair) == 2:
                    del halves[request]
                    tunnels.create_task(self._tunnel(port_in(headers.get("port", "")), pair["data"], pair["error"]))

    async def on_channels(self, ports: Sequence[int], numbered: Sequence[Stream]) -> None:
        for position, stream in enumerate(numbered):
            await stream.write(ports[position // 2].to_bytes(2, "little"))
        await asyncio.gather(*map(self._tunnel, ports, numbered[::2], numbered[1::2]))

    async def _tunnel(self, port: int, data: Stream, error: Stream) -> None:
        error.ignore_input()
        try:
            await until_first_ends(self._relay(port, data), data.was_reset.wait())
        except RuntimeFailure as failure:
            with suppress(ConnectionError):
                await error.write(f"error forwarding port {port} to pod {self.pod_name}: {failure}".encode())
        await _close(data, error)

    async def _relay(self, port: int, data: Stream) -> None:
        """A connection that breaks midway just ends: told of an error, kubectl would drop all the others too."""
        if not port:
            raise RuntimeFailure("a port must be a number between 1 and 65535")
        reader, writer = await self.streams.forward(self.pod_uid, port)
        uploading = asyncio.create_task(_upload(data, writer))
        try:
            with suppress(OSError):
                while chunk := await reader.read(1 << 16):
                    await data.write(chunk)
        finally:
            uploading.cancel()
            writer.transport.abort()


async def _close(*streams: Stream) -> None:
    with suppress(ConnectionError):  # the client has gone
        for stream in streams:
            await stream.close()


async def _upload(data: Stream, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while (chunk := await data.read()) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
        if not writer.is_closing():
            writer.write_eof()
    data.ignore_input()

"""Leaving HTTP for a two-way link: a WebSocket, or the bare connection that SPDY clients ask for."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from aiohttp import WSMsgType, web

from releve.model.errors import bad_request

LARGEST_MESSAGE = 4 << 20
LINGER = 300.0  # for the client to read the last output and hang up: closing sooner could cut that output short

_SPDY = "SPDY/3.1"
_SPDY_PROTOCOL_HEADER = "X-Stream-Protocol-Version"


class Link(Protocol):
    @property
    def response(self) -> web.StreamResponse: ...

    async def receive(self) -> bytes:
        """Empty once the client has gone."""

    async def send(self, data: bytes) -> None: ...

    async def close(self) -> None: ...


def asks_for_spdy(request: web.Request) -> bool:
    return request.headers.get("Upgrade", "").upper() == _SPDY


class WebSocketLink:
    def __init__(self, socket: web.WebSocketResponse) -> None:
        self.response = socket

    @classmethod
    async def accept(cls, request: web.Request, protocols: Sequence[str]) -> "WebSocketLink":
        socket = web.WebSocketResponse(
            protocols=protocols, compress=False, max_msg_size=LARGEST_MESSAGE, timeout=LINGER
        )
        ready = socket.can_prepare(request)
        if not ready.ok:
            raise bad_request("Upgrade request required")
        if request.headers.get("Sec-WebSocket-Protocol") and not ready.protocol:
            raise bad_request(f"unable to upgrade: the supported protocols are {', '.join(protocols)}")
        await socket.prepare(request)
        return cls(socket)

    async def receive(self) -> bytes:
        async for message in self.response:
            if message.type in (WSMsgType.BINARY, WSMsgType.TEXT) and message.data:
                return message.data.encode() if message.type is WSMsgType.TEXT else bytes(message.data)
        return b""

    async def send(self, data: bytes) -> None:
        await self.response.send_bytes(data)

    async def close(self) -> None:
        await self.response.close()


class _TakenOver(asyncio.StreamReaderProtocol):
    """Stands in for aiohttp's protocol, which must still learn when the connection is lost."""

    def __init__(self, reader: asyncio.StreamReader, http: asyncio.BaseProtocol) -> None:
        super().__init__(reader)
        self._http = http

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._http.connection_lost(exc)


class BareLink:
    def __init__(self, response: web.StreamResponse, transport: asyncio.Transport) -> None:
        self.response = response
        self._reader = asyncio.StreamReader()
        protocol = _TakenOver(self._reader, transport.get_protocol())
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        self._writer = asyncio.StreamWriter(transport, protocol, self._reader, asyncio.get_running_loop())

    @classmethod
    async def accept(cls, request: web.Request, protocols: Sequence[str]) -> "BareLink":
        offered = [
            each.strip() for line in request.headers.getall(_SPDY_PROTOCOL_HEADER, ()) for each in line.split(",")
        ]
        if (chosen := next((each for each in offered if each in protocols), None)) is None:
            raise bad_request(f"unable to upgrade: the supported protocols are {', '.join(protocols)}")
        headers = {"Connection": "Upgrade", "Upgrade": _SPDY, _SPDY_PROTOCOL_HEADER: chosen}
        response = web.StreamResponse(status=101, headers=headers)
        await response.prepare(request)
        if request.transport is None:
            raise ConnectionResetError
        return cls(response, request.transport)

    async def receive(self) -> bytes:
        return await self._reader.read(1 << 16)

    async def send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        await self._writer.drain()

    async def close(self) -> None:
        self._writer.close()

"""Accepting connections, so that clients without the token cannot crowd out those with it."""

import asyncio
import socket
import ssl
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from releve.model.errors import ApiError

MAX_CONNECTIONS = 1024  # that have shown the token
MAX_STRANGERS = 512  # that have not yet
STRANGER_TIMEOUT = 30.0
CROWDED_TIMEOUT = 5.0  # after which a stranger gives its place to one that waits

_PAUSE, _HANG_UP_CHECK = 0.05, 0.5


class _Stranger(NamedTuple):
    arrived: float
    greeting: asyncio.Task[None]


class Doorman:
    def __init__(self) -> None:
        self._strangers: dict[web.RequestHandler, _Stranger] = {}  # oldest first
        self._known: set[web.RequestHandler] = set()

    async def accept(self, listener: socket.socket, tls: ssl.SSLContext, server: web.Server) -> None:
        """Until cancelled."""
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        async with asyncio.TaskGroup() as greetings:
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except OSError:  # out of descriptors, most likely: some will be freed
                    await asyncio.sleep(_PAUSE)
                    continue
                await self._make_room()
                handler = server()
                greeting = greetings.create_task(self._greet(connection, tls, handler))
                self._strangers[handler] = _Stranger(loop.time(), greeting)

    def recognize(self, handler: web.RequestHandler) -> None:
        """This connection has shown the token."""
        if handler in self._known:
            return
        self._known = {each for each in self._known if each.connected}
        if len(self._known) >= MAX_CONNECTIONS:
            message = f"the server has its limit of {MAX_CONNECTIONS} connections open, please try again later"
            raise ApiError(429, "TooManyRequests", message, {"retryAfterSeconds": 1})
        self._known.add(handler)
        if stranger := self._strangers.get(handler):
            stranger.greeting.cancel()

    async def _make_room(self) -> None:
        """Meanwhile newcomers wait in the kernel's queue, so a burst of honest clients is only slowed."""
        while len(self._strangers) >= MAX_STRANGERS:
            oldest = next(iter(self._strangers.values()))
            if asyncio.get_running_loop().time() - oldest.arrived > CROWDED_TIMEOUT:
                oldest.greeting.cancel()
            await asyncio.wait([oldest.greeting], timeout=_PAUSE)

    async def _greet(self, connection: socket.socket, tls: ssl.SSLContext, handler: web.RequestHandler) -> None:
        """When it ends or is cancelled, the connection is cut, unless it is known by then."""
        try:
            with suppress(OSError):  # a failed handshake, or the time-out
                async with asyncio.timeout(STRANGER_TIMEOUT):
                    await asyncio.get_running_loop().connect_accepted_socket(lambda: handler, connection, ssl=tls)
                    while handler.connected:
                        await asyncio.sleep(_HANG_UP_CHECK)
        finally:
            del self._strangers[handler]
            if handler.transport and handler not in self._known:
                handler.transport.abort()

"""Accepting connections, so that clients without the token cannot crowd out those with it."""

import asyncio
import socket
import ssl
from contextlib import suppress
from typing import NoReturn

from aiohttp import web

from releve.model.errors import ApiError

MAX_CONNECTIONS = 1024  # that have shown the token
MAX_STRANGERS = 256  # that have not; a new one pushes the oldest out
STRANGER_TIMEOUT = 10.0


class Doorman:
    def __init__(self) -> None:
        self._strangers: dict[web.RequestHandler, asyncio.Task[None]] = {}  # oldest first
        self._known: set[web.RequestHandler] = set()

    async def accept(self, listener: socket.socket, tls: ssl.SSLContext, server: web.Server) -> NoReturn:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        async with asyncio.TaskGroup() as greetings:
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except OSError:  # out of descriptors, most likely: some will be freed
                    await asyncio.sleep(0.1)
                    continue
                if len(self._strangers) >= MAX_STRANGERS:
                    self._strangers.pop(next(iter(self._strangers))).cancel()
                handler = server()
                self._strangers[handler] = greetings.create_task(self._greet(connection, tls, handler))
                await asyncio.sleep(0)  # let it take charge of its socket before it can be pushed out
        raise AssertionError("unreachable")

    def recognize(self, handler: web.RequestHandler) -> None:
        """This connection has shown the token."""
        if handler in self._known:
            return
        self._known = {each for each in self._known if each.connected}
        if len(self._known) >= MAX_CONNECTIONS:
            message = f"the server has its limit of {MAX_CONNECTIONS} connections open, please try again later"
            raise ApiError(429, "TooManyRequests", message, {"retryAfterSeconds": 1})
        self._known.add(handler)
        if greeting := self._strangers.pop(handler, None):
            greeting.cancel()

    async def _greet(self, connection: socket.socket, tls: ssl.SSLContext, handler: web.RequestHandler) -> None:
        try:
            with suppress(OSError):  # a failed handshake, or the time-out
                async with asyncio.timeout(STRANGER_TIMEOUT):
                    await asyncio.get_running_loop().connect_accepted_socket(lambda: handler, connection, ssl=tls)
                    await asyncio.Event().wait()
        finally:
            self._strangers.pop(handler, None)
            if handler.transport and handler not in self._known:
                handler.transport.abort()

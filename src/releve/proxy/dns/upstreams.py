"""The host's resolvers, reached through UDP sockets that were made in the host's network."""

import asyncio
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from releve.proxy import limits

_HEADER_BYTES = 12


class Upstreams:
    def __init__(self, sockets: Sequence[socket.socket]) -> None:
        self._sockets = list(sockets)
        self._asked: dict[bytes, tuple[socket.socket, bytes, asyncio.Future[bytes | None]]] = {}  # by our own id
        for upstream in sockets:
            upstream.setblocking(False)
            asyncio.get_running_loop().add_reader(upstream.fileno(), self._receive, upstream)

    def __bool__(self) -> bool:
        return bool(self._sockets)

    def close(self) -> None:
        while self._sockets:
            upstream = self._sockets.pop()
            asyncio.get_running_loop().remove_reader(upstream.fileno())
            upstream.close()

    async def ask(self, query: bytes) -> bytes | None:
        """The first resolver's answer that comes, under the query's own id. One that fails goes to the back."""
        for upstream in list(self._sockets):
            if answer := await self._ask(upstream, query):
                return query[:2] + answer[2:]
            self._sockets.sort(key=lambda each, failed=upstream: each is failed)  # type: ignore[misc]
        return None

    async def _ask(self, upstream: socket.socket, query: bytes) -> bytes | None:
        while (our_id := os.urandom(2)) in self._asked:
            pass
        answer: asyncio.Future[bytes | None] = asyncio.get_running_loop().create_future()
        self._asked[our_id] = (upstream, _name_in(query), answer)
        try:
            upstream.send(our_id + query[2:])
            return await asyncio.wait_for(answer, limits.DNS_UPSTREAM_SECONDS)
        except OSError:
            return None
        finally:
            del self._asked[our_id]

    def _receive(self, upstream: socket.socket) -> None:
        try:
            packet = upstream.recv(65535)
        except BlockingIOError:
            return
        except OSError:  # nothing listens there, so nothing that waits on it will be answered
            for asked, _, answer in self._asked.values():
                if asked is upstream and not answer.done():
                    answer.set_result(None)
            return
        with suppress(KeyError):
            asked, name, answer = self._asked[packet[:2]]
            if asked is upstream and _name_in(packet) == name and not answer.done():
                answer.set_result(packet)


def _name_in(packet: bytes) -> bytes:
    return packet[_HEADER_BYTES:].partition(b"\0")[0].lower()

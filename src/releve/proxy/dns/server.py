"""DNS over UDP and TCP."""

import asyncio
import socket
from collections.abc import Coroutine, Sequence
from contextlib import suppress

from releve.proxy import limits
from releve.proxy.dns.upstreams import Upstreams
from releve.proxy.dns.zone import Zone

_QUERY_BYTES = 1232
_TCP_ROOM = 65535


class _Newest:
    """At most so many tasks. The oldest makes way, as it is the least likely to be waited for."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._tasks: dict[asyncio.Task[None], None] = {}

    def start(self, work: Coroutine[None, None, None]) -> None:
        if len(self._tasks) >= self._most:
            oldest = next(iter(self._tasks))
            del self._tasks[oldest]
            oldest.cancel()
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(lambda _: self._tasks.pop(task, None))


class NameServer:
    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._upstreams = Upstreams(())
        self._serving: tuple[socket.socket, asyncio.Server] | None = None
        self._datagrams = _Newest(limits.DNS_FORWARDS)  # only a forwarded query stays long enough to count
        self._conversations = _Newest(limits.DNS_CONNECTIONS)

    async def serve(self, udp: socket.socket, tcp: socket.socket, upstreams: Sequence[socket.socket]) -> None:
        """Replaces the sockets of an earlier call."""
        loop = asyncio.get_running_loop()
        if self._serving:
            loop.remove_reader(self._serving[0].fileno())
            for each in self._serving:
                each.close()
        self._upstreams.close()
        self._upstreams = Upstreams(upstreams)
        udp.setblocking(False)
        loop.add_reader(udp.fileno(), self._receive, udp)
        self._serving = (udp, await asyncio.start_server(self._accept, sock=tcp))

    def _receive(self, udp: socket.socket) -> None:
        with suppress(OSError):
            query, client = udp.recvfrom(_QUERY_BYTES)
            self._datagrams.start(self._answer_datagram(udp, query, client))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._conversations.start(self._converse(reader, writer))

    async def _answer_datagram(self, udp: socket.socket, query: bytes, client: tuple[str, int]) -> None:
        if answer := await self._resolve(query, 0):
            with suppress(OSError):
                udp.sendto(answer, client)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while not writer.is_closing():
                async with asyncio.timeout(limits.DNS_IDLE_SECONDS):
                    await self._answer_on_stream(reader, writer)
                await asyncio.sleep(0)  # a client that sends many at once does not hold up the traffic
        except (OSError, asyncio.IncompleteReadError):
            pass
        finally:
            writer.transport.abort()

    async def _answer_on_stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        size = int.from_bytes(await reader.readexactly(2))
        answer = await self._resolve(await reader.readexactly(size), _TCP_ROOM) if size <= _QUERY_BYTES else None
        if answer is None or writer.is_closing():
            writer.close()
            return
        writer.write(len(answer).to_bytes(2) + answer)
        await writer.drain()

    async def _resolve(self, query: bytes, room: int) -> bytes | None:
        from releve.proxy.dns.resolver import resolve  # dnslib is slow to load, and a restarted proxy is waited for

        return await resolve(query, self._zone.records, self._upstreams, room)

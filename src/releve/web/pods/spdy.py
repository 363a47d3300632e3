"""Streams as SPDY carries them: the client opens each one, and says in its headers what it is for."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from releve.web.pods import spdy_frames as frames
from releve.web.pods.stream import Stream, until_first_ends
from releve.web.pods.upgrade import LINGER, Link

MAX_STREAMS = 1024  # a forwarded connection takes two

_LARGEST_WRITE = 1 << 16

Arrivals = asyncio.Queue[tuple[Mapping[str, str], Stream]]


async def over_spdy(link: Link, talk: Callable[[Arrivals], Coroutine[Any, Any, None]]) -> None:
    """Run `talk` on the streams that the client opens, until the client goes or breaks the protocol."""
    connection = _Connection(link)

    async def talk_then_linger() -> None:
        await talk(connection.arrivals)
        await connection.close_streams()
        await asyncio.sleep(LINGER)

    with suppress(frames.ProtocolError):
        await until_first_ends(talk_then_linger(), connection.distribute())
    await link.close()


class _Connection:
    def __init__(self, link: Link) -> None:
        self.arrivals: Arrivals = asyncio.Queue()
        self._link = link
        self._streams: dict[int, Stream] = {}  # until we end them
        self._replies = frames.ReplyWriter()

    async def distribute(self) -> None:
        reader = frames.FrameReader()
        while received := await self._link.receive():
            for frame in reader.feed(received):
                await self._handle(frame)

    async def close_streams(self) -> None:
        for stream in list(self._streams.values()):
            await stream.close()

    async def _handle(self, frame: frames.Frame) -> None:
        match frame:
            case frames.Ping():
                await self._link.send(frames.pong(frame))
            case frames.Open():
                await self._open(frame)
            case frames.Data(number, content) if number in self._streams:
                await self._streams[number].deliver(content)
            case frames.End(number) if number in self._streams:
                await self._streams[number].deliver(b"")
            case frames.Reset(number) if number in self._streams:
                self._streams[number].ignore_input()
                self._streams[number].was_reset.set()

    async def _open(self, frame: frames.Open) -> None:
        number = frame.stream
        if number in self._streams:
            raise frames.ProtocolError(f"stream {number} is already open")
        if len(self._streams) >= MAX_STREAMS:
            await self._link.send(frames.refusal(number))
            return

        async def write(content: bytes) -> None:
            for start in range(0, len(content), _LARGEST_WRITE):
                await self._link.send(frames.data(number, content[start : start + _LARGEST_WRITE]))

        async def end() -> None:
            if self._streams.pop(number, None):
                await self._link.send(frames.end(number))

        stream = self._streams[number] = Stream(write, end)
        await self._link.send(self._replies.accept(number))
        self.arrivals.put_nowait((frame.headers, stream))

"""One of the byte streams that share a client's connection, whichever framing carries them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


class Stream:
    """It holds little input: while that is unread, the whole connection waits, and so does the client."""

    def __init__(self, write: Callable[[bytes], Awaitable[None]], end: Callable[[], Awaitable[None]]) -> None:
        self.write, self._end = write, end
        self.was_reset = asyncio.Event()
        self._input: asyncio.Queue[bytes] = asyncio.Queue(maxsize=2)
        self._is_listening = True

    async def deliver(self, data: bytes) -> None:
        """Input from the client; empty at its end."""
        if self._is_listening:
            await self._input.put(data)

    async def read(self) -> bytes:
        return await self._input.get()

    def ignore_input(self) -> None:
        self._is_listening = False
        while not self._input.empty():
            self._input.get_nowait()

    async def close(self) -> None:
        self.ignore_input()
        await self._end()


async def until_first_ends(*work: Coroutine[Any, Any, object]) -> None:
    """Run all at once, and cancel the others when one returns or raises."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome

"""Two ways to wait, both on the event loop's monotonic clock, so that a jump of the wall clock misfires nothing."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Callable


def monotonic() -> float:
    return asyncio.get_running_loop().time()


class Changes:
    """Lets tasks wait for a state that other tasks bring about."""

    def __init__(self) -> None:
        self._announced = asyncio.Event()

    def announce(self) -> None:
        self._announced.set()
        self._announced.clear()

    async def until(self, holds: Callable[[], object], at_most: float | None = None) -> None:
        if holds():
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                while not holds():
                    await self._announced.wait()


class Deadline:
    """A moment that can only come closer. It is never reached unless it is given a time."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._at = monotonic() + seconds
        self._timeouts: list[asyncio.Timeout] = []

    def shorten(self, seconds: float) -> None:
        if (at := monotonic() + seconds) < self._at:
            self._at = at
            for timeout in self._timeouts:
                if not timeout.expired():
                    timeout.reschedule(at)

    @contextlib.asynccontextmanager
    async def limit(self) -> AsyncIterator[None]:
        """Leave the block, without an error, when the moment comes."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self._at if self._at < math.inf else None) as timeout:
                self._timeouts.append(timeout)
                try:
                    yield
                finally:
                    self._timeouts.remove(timeout)


async def forever() -> None:
    await asyncio.Event().wait()

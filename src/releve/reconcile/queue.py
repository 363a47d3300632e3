"""Keys that need another look."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from releve.model.errors import ApiError

K = TypeVar("K", bound=Hashable)

FIRST_RETRY, LONGEST_RETRY = 0.005, 30.0
RACES = ("Conflict", "NotFound", "AlreadyExists")  # someone else wrote first, and the next pass will see it

log = logging.getLogger(__name__)


class WorkQueue(Generic[K]):
    """Holds a key once and never syncs it twice at a time. A key added during its sync is synced again.

    `sync` returns the seconds after which to look again, or None to wait for a change. If it raises, the key is
    retried with a growing delay.
    """

    def __init__(self, name: str, sync: Callable[[K], Awaitable[float | None]], workers: int = 8) -> None:
        self._name, self._sync, self._workers = name, sync, workers
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._retry_after: dict[K, float] = {}

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._workers):
                    tasks.create_task(self._work())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._running.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            delay = await self._attempt(key)
            self._running.remove(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    async def _attempt(self, key: K) -> float | None:
        retry_after = self._retry_after.pop(key, FIRST_RETRY)
        try:
            return await self._sync(key)
        except ApiError as error:
            log.log(logging.DEBUG if error.reason in RACES else logging.INFO, "%s %s: %s", self._name, key, error)
        except Exception:
            log.exception("%s %s", self._name, key)
        self._retry_after[key] = min(retry_after * 2, LONGEST_RETRY)
        return retry_after

"""An event loop whose clock jumps to the next timer instead of waiting for it."""

import asyncio
import math
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

EPOCH = 1_767_225_600.0  # 2026-01-01, so that stamps are the same in every run
MOST_STEPS_PER_INSTANT = 1_000_000


class VirtualLoop(asyncio.BaseEventLoop):
    """It stands in for its own selector, which takes four of asyncio's private names."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._clock_resolution = 1e-9
        self._elapsed = 0.0
        self._steps = 0

    def time(self) -> float:
        return self._elapsed

    def select(self, timeout: float | None) -> list[None]:
        if timeout is None:
            raise RuntimeError("every task is waiting, and no timer is set")
        self._elapsed += timeout
        # A timer fires once it is due before the time plus this, and after months a nanosecond is rounded away.
        self._clock_resolution = max(self._clock_resolution, math.ulp(self._elapsed))
        self._steps = 0 if timeout else self._steps + 1
        if self._steps > MOST_STEPS_PER_INSTANT:
            self._steps = 0
            raise RuntimeError("a hot loop has frozen the virtual clock")
        return []

    def _process_events(self, events: list[None]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


def wall_clock() -> float:
    return EPOCH + asyncio.get_running_loop().time()


def run(main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(main)

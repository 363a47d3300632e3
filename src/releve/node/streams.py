"""The ways to look inside a pod. The web server uses them; the runtimes provide them."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct


class LogQuery(Struct, frozen=True):
    follow: bool = False  # until the instance ends
    tail_lines: int | None = None
    since: float | None = None  # wall clock
    timestamps: bool = False


class Chunk(NamedTuple):
    stream: Literal["stdout", "stderr"]
    data: bytes


class Session(Protocol):
    """A command in a container, or an attachment to its main process."""

    async def read(self) -> Chunk | None:
        """None once all output has been read."""

    async def write(self, data: bytes) -> None: ...

    def close_input(self) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...

    async def wait(self) -> int:
        """The command's exit code; 0 for an attachment."""

    def close(self) -> None: ...


class Streams(Protocol):
    """An instance is named by the containerID in its pod's status. Methods raise RuntimeFailure."""

    def pod_of(self, instance: str) -> str | None:
        """The UID of its pod, or None if there is no such instance."""

    def logs(self, instance: str, query: LogQuery) -> AsyncGenerator[bytes, None]: ...

    async def exec(self, instance: str, command: Sequence[str], *, stdin: bool, tty: bool) -> Session: ...

    async def attach(self, instance: str, *, stdin: bool) -> Session: ...

    async def forward(self, pod: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A connection to a port of the pod with this UID, even one that listens on the pod's loopback only."""

"""What asks a pod, over the network, how it is."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from releve.node.runtime import Address


class HttpGet(Struct, frozen=True):
    path: str = "/"
    scheme: str = "HTTP"
    headers: tuple[tuple[str, str], ...] = ()


class BadStatus(str):
    """Why a probe failed, when the pod did respond."""

    @classmethod
    def of(cls, status: int) -> "BadStatus":
        return cls(f"HTTP probe failed with statuscode: {status}")


class Prober(Protocol):
    """Each probe returns None for a pass, or why it failed."""

    def limit(self, seconds: float) -> AbstractAsyncContextManager[object]:
        """Raises TimeoutError when a pod has had that long to answer the probe in the block."""

    async def http(self, address: Address, request: HttpGet) -> str | None: ...

    async def tcp(self, address: Address) -> str | None: ...

    async def grpc(self, address: Address, service: str) -> str | None: ...

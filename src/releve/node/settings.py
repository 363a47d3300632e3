"""How the node is asked to behave, and the evidence that it gives of what it did."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from releve.node.router import Routing

What = Literal[
    "started",
    "ready",
    "unready",
    "deleted",
    "preStop",
    "preStopFailed",
    "signalled",
    "killed",
    "exited",
    "routed",
    "unrouted",
]


class TraceRecord(Struct, frozen=True):
    """A step in a pod's life, timed exactly, where events and statuses keep whole seconds only."""

    time: float  # wall clock
    pod: str  # its UID
    pod_name: str
    container: str  # empty for what happens to the whole pod: ready, unready, deleted, routed, unrouted
    what: What
    # started: the image's entry point; deleted: the grace period; preStopFailed: how, and on further lines the output;
    # signalled: the signal; exited: the code; routed and unrouted: the Service
    detail: str = ""


def ignore(moment: TraceRecord) -> None:
    pass


@dataclass
class NodeSettings:
    routing: Routing = "safe"
    routing_lag: float = 1.0  # seconds between a change of endpoints and its effect, under `kubernetes` routing
    memory: int | None = None  # bytes that one node's pods may use before some are evicted
    ingress_ports: tuple[int, ...] = (8080, 8443)  # for HTTP, then HTTPS
    note: Callable[[TraceRecord], None] = ignore
    prompt: bool = False  # as under `safe` routing: no lag, and probes are tried early. It can change at any time.

    @property
    def is_prompt(self) -> bool:
        return self.routing == "safe" or self.prompt

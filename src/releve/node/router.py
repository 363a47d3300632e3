"""What carries a Service's traffic, and the routes that it is given. The proxy reads these same classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from msgspec import Struct

from releve.model.packet_filter import PacketFilter

Routing = Literal["safe", "kubernetes"]
AppProtocol = Literal["http/1", "http/2"]


class Backend(Struct, frozen=True):
    pod: str  # its UID; the address, for an endpoint that is no pod
    host: str
    port: int
    last_resort: bool = False  # terminating but serving: used only if no other backend will do


@dataclass(frozen=True)
class PortRoute:
    port: int
    protocol: Literal["TCP", "UDP"] = "TCP"
    app_protocols: tuple[AppProtocol, ...] = ()  # looked for in each connection; any other is relayed as it is
    fail_over: bool = False  # when a backend refuses the connection, try another
    awaits_successor: bool = False  # no backend is ready but one is on its way, so clients are held
    sticky_seconds: int = 0  # ClientIP session affinity
    published: tuple[int, ...] = ()  # host ports: the node port, and a LoadBalancer's own
    backends: tuple[Backend, ...] = ()

    @property
    def has_ready_backend(self) -> bool:
        return not all(each.last_resort for each in self.backends)


@dataclass(frozen=True)
class Route:
    """One Service."""

    cluster_ip: str = ""  # empty for a headless or an ExternalName Service
    ports: tuple[PortRoute, ...] = ()
    # DNS records, by full lower-case name with no final dot.
    addresses: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    locations: Mapping[str, tuple[tuple[str, int], ...]] = field(default_factory=dict)  # SRV: target and port


class IngressRule(Struct, frozen=True):
    host: str  # exact, `*.example.com`, or empty for any
    path: str  # empty for a default backend, which gets only what no path matches
    exact: bool
    service: str
    port: int  # the Service's; 0 if it has no such port


@dataclass(frozen=True)
class Certificate:
    secret: str  # namespace/name
    hosts: tuple[str, ...]
    chain: str  # PEM, as is the key
    private_key: str = field(repr=False)


class IngressRoutes(Struct, frozen=True):
    """All Ingresses together."""

    ports: Mapping[str, int] = {}  # for http and https; 0 is any that is free
    rules: tuple[IngressRule, ...] = ()
    certificates: tuple[Certificate, ...] = ()


class IngressState(Struct, frozen=True):
    ports: Mapping[str, int] = {}  # those that are open, by scheme
    unpublished: Mapping[str, str] = {}  # why the others are not
    unusable: Mapping[str, str] = {}  # why a certificate is not in use, by Secret


class Router(Protocol):
    """Routes outlive the control process. A Service is named `namespace/name`."""

    @property
    def publish_address(self) -> str: ...

    async def services(self) -> Sequence[str]:
        """The Services that have a route."""

    async def program(self, service: str, route: Route | None) -> Mapping[int, str]:
        """Returns once nothing new goes to a backend that was left out, with why any host port is not published.

        Raises RuntimeFailure if the proxy does not confirm that.
        """

    async def filter(self, packet_filter: PacketFilter | None) -> str:
        """Returns once it holds for new connections, with the end of a sentence on any part that is not enforced."""

    async def program_ingress(self, routes: IngressRoutes | None) -> IngressState:
        """None closes the Ingress ports."""

    async def settle(self, pod: str, only_requests: bool = False) -> None:
        """Wait for what is in flight to the pod at this moment: requests, and relayed connections.

        HTTP/2 connections are told to end; `only_requests` leaves out each connection with no request or stream open.
        Upgraded connections and server-sent events are not waited for. The caller sets the time limit.
        """

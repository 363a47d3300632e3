"""The last routing table, and its listeners. They are held here, so no connection is refused between two proxies."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from releve.channel import Message
from releve.host.keeper.firewall import CLUSTER_IPS, NODE_ADDRESSES, Firewall
from releve.host.keeper.processes import LOOPBACK
from releve.host.keeper.protocol import describe
from releve.host.keeper.proxy_link import ProxyLink
from releve.host.settings import HostSettings

SOCKET_TYPES = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}
_BACKLOG = 4096


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def listening(blank: socket.socket, host: str, port: int) -> socket.socket:
    try:
        if blank.type == socket.SOCK_STREAM:
            blank.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        blank.bind((host, port))
        if blank.type == socket.SOCK_STREAM:
            blank.listen(_BACKLOG)
    except OSError:
        blank.close()
        raise
    return blank


class _Listener(NamedTuple):
    """One way in to a Service's port."""

    port: int
    protocol: str
    cluster_ip: str = ""
    published: int = 0


class _Service(NamedTuple):
    route: Message
    listeners: dict[_Listener, socket.socket]


class Routes:
    """Its public methods but `brief` are requests. The server never runs two for one Service at the same time."""

    def __init__(self, settings: HostSettings, proxy: ProxyLink) -> None:
        self._settings = settings
        self._proxy = proxy
        self._services: dict[str, _Service] = {}
        self._dns: list[socket.socket] = []
        self._firewall = Firewall()
        self._filter: Message | None = None

    def serve_names(self, address: str) -> None:
        self._dns = [listening(socket.socket(type=SOCKET_TYPES[protocol]), address, 53) for protocol in ("UDP", "TCP")]

    def use_resolvers(self, resolvers: Sequence[socket.socket]) -> None:
        with self._proxy.lock:
            self._dns[2:] = resolvers
            self._send_dns()

    def brief(self) -> None:
        if self._filter:  # first, so that no route is ever served without it
            self._proxy.send({"op": "filter", "filter": self._filter})
        for name, service in self._services.items():
            self._proxy.send(_message(name, service), list(service.listeners.values()))
        if self._dns:
            self._send_dns()

    def _send_dns(self) -> None:
        self._proxy.send({"op": "dns"}, self._dns)

    def table(self) -> dict[str, Message]:
        return {name: _describe(service) for name, service in list(self._services.items())}

    def route(self, service: str, route: Message | None, sockets: Sequence[socket.socket] = ()) -> dict[int, str]:
        """`sockets` are blanks from the host's network, one for each published port. Returns why any is not bound."""
        old = self._services.get(service, _Service({}, {})).listeners
        listeners, problems = self._listeners(route, old, sockets) if route else ({}, {})
        with self._proxy.lock:
            if route is None:
                self._services.pop(service, None)
                done = self._proxy.send({"op": "route", "service": service, "route": None, "listeners": []})
            else:
                new = self._services[service] = _Service(route, listeners)
                if listeners == old and listeners:
                    done = self._proxy.send({**_message(service, new), "listeners": None})
                else:
                    done = self._proxy.send(_message(service, new), list(listeners.values()))
        for dropped in set(old.values()) - set(listeners.values()):
            dropped.close()
        done.require()
        return problems

    def filter(self, packet_filter: Message | None) -> str:
        """Returns which part is not enforced and why, if any."""
        if self._settings.runtime != "containers":
            return "is not enforced: host processes share the host's network"
        lacking = self._firewall.replace(packet_filter)
        with self._proxy.lock:
            self._filter = packet_filter and {**packet_filter, "node": NODE_ADDRESSES, "cluster_ips": [CLUSTER_IPS]}
            done = self._proxy.send({"op": "filter", "filter": self._filter})
        done.require()
        return lacking and f"is enforced through Services only, not on pod addresses, DNS or the outside: {lacking}"

    def settle(self, pod: str, only_requests: bool) -> None:
        self._proxy.send({"op": "settle", "pod": pod, "only_requests": only_requests}).wait()

    def _listeners(
        self, route: Message, old: dict[_Listener, socket.socket], sockets: Sequence[socket.socket]
    ) -> tuple[dict[_Listener, socket.socket], dict[int, str]]:
        listeners, problems, blanks = {}, {}, iter(sockets)
        # A host port that moves to another port of the Service keeps its socket.
        held = {(key.published, key.protocol): listener for key, listener in old.items()}
        for port in route["ports"]:
            if route["cluster_ip"]:
                key = _Listener(port["port"], port["protocol"], cluster_ip=route["cluster_ip"])
                listeners[key] = old.get(key) or self._cluster_listener(key)
            for number in port["published"]:
                key, blank = _Listener(port["port"], port["protocol"], published=number), next(blanks)
                try:
                    kept = held.get((number, key.protocol))
                    listeners[key] = kept or listening(blank.dup(), self._settings.publish_address, number)
                except OSError as error:
                    problems[number] = describe(error)
        return listeners, problems

    def _cluster_listener(self, key: _Listener) -> socket.socket:
        host, port = (key.cluster_ip, key.port) if self._settings.runtime == "containers" else (LOOPBACK, 0)
        return listening(socket.socket(type=SOCKET_TYPES[key.protocol]), host, port)


def _message(name: str, service: _Service) -> Message:
    listeners = [{"port": key.port, "protocol": key.protocol} for key in service.listeners]
    return {"op": "route", "service": name, "route": service.route, "listeners": listeners}


def _describe(service: _Service) -> Message:
    listeners = []
    for key, listener in service.listeners.items():
        with suppress(OSError):  # closed since the table was read
            place = {"address": listener.getsockname()[:2], "published": bool(key.published)}
            listeners.append({"port": key.port, "protocol": key.protocol, **place})
    return {"route": service.route, "listeners": listeners}

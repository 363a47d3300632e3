"""One Service's ports and listeners, kept in step with its route."""

import os
import socket
from collections.abc import Iterable
from dataclasses import replace

from releve.node.router import Route
from releve.proxy.listeners import TcpListener, UdpListener
from releve.proxy.service_port import ServicePort, Shared
from releve.proxy.udp import Flows

PortKey = tuple[int, str]  # its number and protocol


class Service:
    def __init__(self, name: str, shared: Shared, flows: Flows) -> None:
        self._name, self._shared, self._flows = name, shared, flows
        self._ports: dict[PortKey, ServicePort] = {}
        self._listeners: dict[int, tuple[PortKey, TcpListener | UdpListener]] = {}  # by the socket's inode

    def listen_on(self, descriptors: Iterable[tuple[PortKey, int]]) -> None:
        """Take the whole set of listeners. One that is known already goes on serving, without a gap."""
        before, self._listeners = self._listeners, {}
        for key, descriptor in descriptors:
            inode = os.fstat(descriptor).st_ino
            if inode in before:
                os.close(descriptor)
                _, listener = before.pop(inode)
            elif key[1] == "UDP":
                listener = UdpListener(socket.socket(fileno=descriptor), self._flows)
            else:
                listener = TcpListener(socket.socket(fileno=descriptor))
            self._listeners[inode] = (key, listener)
        for _, listener in before.values():
            listener.close()

    async def follow(self, route: Route) -> None:
        before, self._ports = self._ports, {}
        for port_route in route.ports:
            key: PortKey = (port_route.port, port_route.protocol)
            port = before.pop(key, None) or ServicePort(self._name, port_route, self._shared)
            self._ports[key] = port
            port.update(port_route)
        for port in before.values():
            port.update(replace(port.route, backends=()))  # its clients may still be connected
        for key, listener in self._listeners.values():
            if key in self._ports:
                await listener.serve(self._ports[key], route.cluster_ip)

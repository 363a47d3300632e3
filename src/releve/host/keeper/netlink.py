"""The few requests to the kernel's network configuration that a bridge and its ports need.

They take a tenth of the time that calling `ip` would.
"""

import os
import socket
import struct

ACKNOWLEDGE, CREATE = 0x4, 0x600
_NEW_LINK, _SET_LINK, _NEW_ADDRESS, _NEW_ROUTE = 16, 19, 20, 24
_REQUEST = 0x1
_MAC, _NAME, _MASTER, _LINK_INFO, _NAMESPACE = 1, 3, 10, 18, 28
_KIND, _KIND_DATA, _PEER = 1, 2, 1
_LOCAL, _GATEWAY = 2, 5
_UP = 1
_MAIN_TABLE, _BY_BOOT, _UNICAST = 254, 3, 1


def attribute(kind: int, *parts: bytes) -> bytes:
    value = b"".join(parts)
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def text(kind: int, value: str) -> bytes:
    return attribute(kind, value.encode(), b"\0")


def message(kind: int, flags: int, body: bytes) -> bytes:
    return struct.pack("IHHII", 16 + len(body), kind, _REQUEST | flags, 0, 0) + body


def exchange(family: int, request: bytes) -> None:
    """Send to the calling thread's network namespace, and raise the first answer if it is an error."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family) as kernel:
        kernel.send(request)
        if code := -struct.unpack_from("i", kernel.recv(8192), 16)[0]:
            raise OSError(code, os.strerror(code), "netlink")


def _create(kind: int, *parts: bytes) -> None:
    exchange(socket.NETLINK_ROUTE, message(kind, ACKNOWLEDGE | CREATE, b"".join(parts)))


def _link(name: str, flags: int) -> bytes:
    return struct.pack("BxHiII", socket.AF_UNSPEC, 0, 0, flags, _UP) + text(_NAME, name)


def add_bridge(name: str, mac: bytes) -> None:
    _create(_NEW_LINK, _link(name, _UP), attribute(_MAC, mac), attribute(_LINK_INFO, text(_KIND, "bridge")))


def add_veth(name: str, bridge: str, peer: str, peer_mac: bytes, peer_namespace: int) -> None:
    far_end = _link(peer, 0) + attribute(_MAC, peer_mac) + attribute(_NAMESPACE, struct.pack("I", peer_namespace))
    kind = attribute(_LINK_INFO, text(_KIND, "veth"), attribute(_KIND_DATA, attribute(_PEER, far_end)))
    _create(_NEW_LINK, _link(name, _UP), attribute(_MASTER, struct.pack("I", socket.if_nametoindex(bridge))), kind)


def bring_up(name: str) -> None:
    exchange(socket.NETLINK_ROUTE, message(_SET_LINK, ACKNOWLEDGE, _link(name, _UP)))


def add_address(link: str, address: str, prefix: int) -> None:
    header = struct.pack("BBBBI", socket.AF_INET, prefix, 0, 0, socket.if_nametoindex(link))
    _create(_NEW_ADDRESS, header, attribute(_LOCAL, socket.inet_aton(address)))


def add_default_route(gateway: str) -> None:
    header = struct.pack("8BI", socket.AF_INET, 0, 0, 0, _MAIN_TABLE, _BY_BOOT, 0, _UNICAST, 0)
    _create(_NEW_ROUTE, header, attribute(_GATEWAY, socket.inet_aton(gateway)))

"""Puts the keeper together, in the process that the supervisor has forked for it."""

import os
import socket
from contextlib import suppress

from releve.channel import Message
from releve.host.keeper.cgroups import Cgroup
from releve.host.keeper.children import Children, in_background
from releve.host.keeper.containers import Containers
from releve.host.keeper.isolation import enter_namespaces
from releve.host.keeper.janitor import Janitor
from releve.host.keeper.ledger import KEEPER, Ledger
from releve.host.keeper.pods import Pods
from releve.host.keeper.processes import Processes
from releve.host.keeper.protocol import Handover
from releve.host.keeper.proxy_link import ProxyLink
from releve.host.keeper.routes import Routes, host_resolvers
from releve.host.keeper.sandbox import Driver
from releve.host.keeper.server import Server
from releve.host.settings import HostSettings

_SOCKET_BATCH = 32


def start(settings: HostSettings, listener: socket.socket, runc: str, cgroup: Cgroup | None) -> None:
    """Returns, in the keeper's final process, once its threads are serving."""
    resolvers = []
    if settings.runtime == "containers":
        resolvers = host_resolvers()
        enter_namespaces()
        if pid := os.fork():
            Ledger(settings.folder).record(KEEPER, pid)
            os._exit(0)
    else:
        Ledger(settings.folder).record(KEEPER, os.getpid())
    os.setsid()
    os.chdir("/")
    os.umask(0o022)

    children = Children()
    janitor = Janitor(children)
    proxy = ProxyLink(settings.proxy, children)
    routes = Routes(settings, proxy)
    driver: Driver
    if settings.runtime == "containers":
        driver = Containers(settings.folder, runc, cgroup, children, janitor)
        routes.serve_names(driver.facts["nameserver"], resolvers)
    else:
        driver = Processes(settings.folder, children)
    server = Server()
    pods = Pods(settings.folder, driver, children, janitor, server.announce)

    def status() -> Message:
        pid = None
        with suppress(OSError):
            pid = proxy.pid and driver.outer_pid(proxy.pid)
        return {"proxy": pid, "routes": routes.table()}

    operations = {name: getattr(pods, name) for name in vars(Pods) if not name.startswith("_")}
    operations |= {"route": routes.route, "settle": routes.settle, "status": status}
    operations |= {"facts": lambda: driver.facts, "sockets": _blank_sockets}
    if settings.proxy:
        in_background(proxy.keep_running, routes.brief)
    in_background(server.serve, listener, operations)


def _blank_sockets() -> Handover:
    """A socket stays in the network in which it was made, whoever uses it."""
    return Handover(None, [socket.socket() for _ in range(_SOCKET_BATCH)])

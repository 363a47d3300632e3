"""Services: listeners that the keeper holds, and the proxy behind them."""

import asyncio
import os
import signal
import socket

import pytest

from releve.channel import Channel
from releve.host.keeper import proxy_link
from releve.host.keeper.routes import Routes
from releve.host.keeper_client import launch
from releve.host.settings import HostSettings
from releve.node.router import Backend, IngressRoutes, PortRoute, Route
from releve.node.runtime import Address
from tests.support.cluster import free_port
from tests.support.keeper import ask, until

NAME = "web.default.svc.cluster.local"


def route_to(control, *instances, published=()):
    backends = tuple(Backend(each.pod, *control.runtime.address(each.pod, 8080)) for each in instances)
    port = PortRoute(80, app_protocols=("http/1",), fail_over=True, published=published, backends=backends)
    return Route("10.96.3.4", (port,), addresses={NAME: ("10.96.3.4",)})


def cluster_address(keeper):
    [listener] = [each for each in keeper.status().routes["default/web"]["listeners"] if not each["published"]]
    return Address(*listener["address"])


async def test_a_service_is_reached_inside_and_from_the_host_until_it_is_removed(any_keeper):
    async with any_keeper.control() as control:
        port = free_port()
        assert (
            await control.router.program("default/web", route_to(control, await control.app(), published=(port,))) == {}
        )
        inside = cluster_address(any_keeper)
        assert "200 OK" in await control.get(inside)
        assert "200 OK" in await ask(*await asyncio.open_connection("127.0.0.1", port))
        with launch.cluster_socket(any_keeper.folder)() as borrowed:
            borrowed.connect(inside)
        assert await control.router.services() == ["default/web"]

        await control.router.program("default/web", None)
        assert await control.get(inside) is None
        socket.create_server(("127.0.0.1", port)).close()


async def test_a_host_port_that_is_taken_is_reported_and_published_once_free(any_keeper):
    async with any_keeper.control() as control:
        with socket.create_server(("127.0.0.1", 0)) as other:
            port = other.getsockname()[1]
            route = route_to(control, published=(port,))
            assert await control.router.program("default/web", route) == {port: "Address already in use"}
        assert await control.router.program("default/web", route) == {}


async def test_ingress_ports_stay_until_others_are_asked_for(any_keeper):
    async with any_keeper.control() as control:

        async def opened(http):
            return (await control.router.program_ingress(IngressRoutes({"http": http, "https": 0}))).ports

        first = await opened(port := free_port())
        assert first["http"] == port and await opened(port) == first
        assert "404 Not Found" in await ask(*await asyncio.open_connection("127.0.0.1", port))
        assert (await opened(0))["https"] == first["https"]
        socket.create_server(("127.0.0.1", port)).close()
        assert (await control.router.program_ingress(None)).ports == {}
        socket.create_server(("127.0.0.1", first["https"])).close()


async def test_no_connection_is_refused_while_the_proxy_is_replaced(any_keeper):
    async with any_keeper.control() as control:
        await control.router.program("default/web", route_to(control, await control.app()))
        address, proxy = cluster_address(any_keeper), any_keeper.status().pids["proxy"]
        os.kill(proxy, signal.SIGSTOP)
        asking = asyncio.gather(*(control.get(address) for _ in range(10)))
        await asyncio.wait([asking], timeout=0.05)
        os.kill(proxy, signal.SIGKILL)
        assert all("200 OK" in answer for answer in await asking)
        assert any_keeper.status().pids["proxy"] not in (proxy, None)


def test_a_route_that_the_proxy_does_not_acknowledge_is_a_failure(monkeypatch, tmp_path):
    monkeypatch.setattr(proxy_link, "_PATIENCE", 0.01)
    link = proxy_link.ProxyLink((), None)
    ours, deaf_proxy = socket.socketpair()
    link._channel = Channel(ours)
    with ours, deaf_proxy, pytest.raises(TimeoutError, match="not acknowledged"):
        Routes(HostSettings(tmp_path), link).route("default/web", None)


async def test_settling_waits_for_a_request_in_flight(any_keeper):
    async with any_keeper.control() as control:
        app = await control.app()
        await control.router.program("default/web", route_to(control, app))
        slow = asyncio.create_task(control.get(cluster_address(any_keeper), "/slow?ms=600000"))

        async def holds_up_settling():
            settling = asyncio.create_task(control.router.settle(app.pod))
            return settling if (await asyncio.wait([settling], timeout=0.3))[1] else None

        settling = await until(holds_up_settling)
        await control.runtime.signal(app.id, "SIGKILL")
        await asyncio.gather(settling, slow)


async def test_a_service_may_have_more_ports_than_one_message_carries(any_keeper):
    async with any_keeper.control() as control:
        app = await control.app()
        [port] = route_to(control, app).ports
        await control.router.program("default/web", Route("10.96.3.4", (*map(PortRoute, range(1000, 1300)), port)))
        *_, last = any_keeper.status().routes["default/web"]["listeners"]
        assert "200 OK" in await control.get(last["address"])


async def test_a_pod_reaches_a_service_by_name_even_its_own(container_keeper):
    async with container_keeper.control() as control:
        pod = await control.pod(resolv_conf=f"nameserver {control.runtime.machine.nameserver}\n")
        app = await control.app(pod=pod)
        await control.router.program("default/web", route_to(control, app))
        script = f"from urllib.request import urlopen; print(urlopen('http://{NAME}').read())"
        assert "web-0" in (await control.runtime.run(app.id, ["python3", "-c", script])).text

"""Clients of a port whose last pod has gone, while a successor is on its way."""

import socket

import pytest

from tests.support.cluster import free_port
from tests.support.proxy import POST, SAFE, Service, http_service, until


def await_successor(service, **pods):
    service.settings["awaits_successor"] = True
    service.route_to(**pods)
    service.settings["awaits_successor"] = False


def test_kept_and_new_clients_of_any_protocol_wait_for_the_successor(proxy, pod, new_pod):
    address = ("127.0.0.1", free_port())
    web = Service(proxy, socket.create_server(address), cluster_ip="127.0.0.1", **SAFE).route_to(pod.serve())
    with web.connect() as kept:
        kept.ask(POST)
        await_successor(web)
        with web.connect() as new, web.connect() as other:
            kept.send(POST)
            new.send(POST)
            other.send(b"*1\r\n\r\n")
            await_successor(web)
            web.route_to(successor := new_pod().serve())
            assert {kept.response().body, new.response().body, other.response().body} == {successor.uid.encode()}


def test_a_client_waits_too_when_the_stopping_pod_already_refuses(web, pod, new_pod):
    await_successor(web, last_resort=[pod.stop()])
    with web.connect() as client:
        client.send(POST)
        await_successor(web)
        web.route_to(new_pod().serve())
        assert client.response().status == 200


def test_held_clients_are_refused_as_soon_as_no_successor_is_expected(web):
    await_successor(web)
    with web.connect() as client:
        client.send(POST)
        web.route_to()
        with pytest.raises(ConnectionResetError):
            client.read()


def test_clients_are_held_for_a_limited_time():
    with http_service(HOLD_SECONDS=0.05) as web:
        await_successor(web)
        assert web.outcome() == "reset"


def test_only_so_many_clients_are_held(pod):
    with http_service(HELD_CLIENTS=2) as web:
        await_successor(web)
        before = web.proxy.descriptors()
        with web.connect() as first, web.connect() as second:
            until(lambda: web.proxy.descriptors() == before + 2)
            assert web.outcome() == "reset"
            web.route_to(pod.serve())
            assert (first.ask().status, second.ask().status) == (200, 200)

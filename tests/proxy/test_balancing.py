import socket
import threading
from collections import Counter

import pytest

from tests.support.cluster import free_port
from tests.support.proxy import GET, POST, SAFE, Proxy, Service, ok


def who_answers(client, request=GET, times=12):
    return Counter(client.ask(request).body.decode() for _ in range(times))


@pytest.mark.parametrize("request_bytes", [GET, POST])
def test_one_connection_is_shared_evenly_among_the_pods_that_accept(web, client, new_pod, request_bytes):
    first, second = new_pod().serve(), new_pod().serve()
    web.route_to(first, new_pod().stop(), second)
    assert who_answers(client, request_bytes) == {first.uid: 6, second.uid: 6}


def test_a_terminating_pod_is_the_last_resort(web, client, new_pod):
    ready, terminating = new_pod().serve(), new_pod().serve()
    web.route_to(ready, last_resort=[terminating])
    assert set(who_answers(client, POST)) == {ready.uid}
    ready.stop()
    assert set(who_answers(client, POST)) == {terminating.uid}


def test_a_pod_that_never_completes_the_handshake_is_passed_over(web, client, new_pod):
    deaf, working = new_pod(), new_pod().serve()
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        deaf.address = full.getsockname()
        web.route_to(deaf, working)
        assert who_answers(client, POST, 2) == {working.uid: 2}


def test_only_an_idempotent_request_reuses_a_connection(client, pod):
    client.send(GET)
    kept = pod.accept()
    for _ in range(2):
        assert kept.head() == GET
        kept.send(ok())
        client.response()
        client.send(POST)
        with pod.accept() as fresh:
            assert fresh.head().startswith(b"POST")
            fresh.read(1)
            fresh.send(ok())
        client.response()
        client.send(GET)


def test_an_idempotent_request_is_sent_again_when_a_kept_connection_closes_under_it(client, pod):
    client.send(GET)
    with pod.accept() as kept:
        kept.head()
        kept.send(ok())
        client.response()
        client.send(GET)
        kept.head()
    pod.serve()
    assert client.response().status == 200


def dying_pods(new_pod, partial=b""):
    seen = []

    def die(server):
        seen.append(server.head())
        server.send(partial)

    return seen, [new_pod().serve(die) for _ in range(4)]


@pytest.mark.parametrize(
    ("request_bytes", "partial", "sends"),
    [
        (POST, b"", 1),
        (GET, b"H", 1),
        (GET, b"", 2),
        (b"PUT / HTTP/1.1\r\nHost: web\r\nContent-Length: 9\r\n\r\npart", b"", 1),
    ],
    ids=["not idempotent", "a byte of response came", "idempotent", "a body that is no longer at hand"],
)
def test_how_often_a_request_that_kills_pods_is_sent(web, client, new_pod, request_bytes, partial, sends):
    seen, pods = dying_pods(new_pod, partial)
    web.route_to(*pods)
    assert client.ask(request_bytes).status == 502
    assert len(seen) == sends


def test_idle_connections_close_when_their_pod_leaves(web, client, pod, new_pod):
    client.send(GET)
    kept = pod.accept()
    kept.head()
    kept.send(ok())
    client.response()
    web.route_to(new_pod())
    assert kept.read() == b""


def test_settle_waits_for_the_requests_of_that_moment_only(proxy, web, client, pod):
    assert proxy.is_acknowledged(proxy.send("settle", pod="a pod with no work"))
    client.send(GET)
    server = pod.accept()
    server.head()
    server.send(ok(b"whole")[:-1])
    client.head()
    settled = proxy.send("settle", pod=pod.uid)
    assert not proxy.is_acknowledged(settled)
    with web.connect() as later:
        later.send(GET)
        with pod.accept():
            server.send(b"e")
            proxy.wait(settled)


@pytest.mark.parametrize(
    ("fields", "response"),
    [
        (b"", b"HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\n\r\n"),
        (b"Connection: upgrade\r\nUpgrade: websocket\r\n", b"HTTP/1.1 101 Switching Protocols\r\n\r\n"),
    ],
)
def test_settle_does_not_wait_for_a_long_lived_stream(proxy, client, pod, fields, response):
    client.send(GET[:-2] + fields + b"\r\n")
    with pod.accept() as server:
        server.head()
        server.send(response)
        client.head()
        assert proxy.is_acknowledged(proxy.send("settle", pod=pod.uid))


def test_kept_alive_clients_lose_nothing_while_every_pod_is_replaced(proxy, web, new_pod):
    old = new_pod().serve()
    web.route_to(old)
    done, statuses = threading.Event(), []

    def load(request):
        with web.connect() as client:
            while not done.is_set():
                statuses.append("lost")
                assert client.ask(request).status == 200
                statuses.remove("lost")

    clients = [threading.Thread(target=load, args=(request,)) for request in (GET, POST) * 2]
    for each in clients:
        each.start()
    for _ in range(30):
        new = new_pod().serve()
        web.route_to(new)
        proxy.wait(proxy.send("settle", pod=old.uid))
        served = len(old.requests)
        web.ask()
        assert len(old.stop().requests) == served
        old = new
    done.set()
    for each in clients:
        each.join()
    assert statuses == []


def test_with_no_pod_left_a_connected_client_is_reset(web, client, pod):
    pod.serve()
    client.ask()
    web.route_to()
    with pytest.raises(ConnectionResetError):
        client.ask()


def test_a_cluster_ip_with_no_pod_refuses_connections_until_it_has_one(proxy, pod):
    address = ("127.0.0.1", free_port())
    service = Service(proxy, socket.create_server(address), cluster_ip="127.0.0.1", **SAFE)
    pod.serve()
    for _ in range(2):
        service.route_to().route_to()
        with pytest.raises(ConnectionRefusedError):
            service.connect()
        with service.route_to(pod).connect() as client:
            assert who_answers(client, POST) == {pod.uid: 12}


def test_a_client_address_sticks_to_its_pod_until_that_pod_leaves(proxy, new_pod):
    pods = [new_pod().serve() for _ in range(3)]
    service = Service(proxy, sticky_seconds=60, **SAFE).route_to(*pods)

    def pod_of(source):
        [uid] = {service.ask(source=source).body.decode() for _ in range(4)}
        return uid

    first, second = pod_of("127.0.0.2"), pod_of("127.0.0.3")
    assert first != second
    service.route_to(*(each for each in pods if each.uid != first))
    assert pod_of("127.0.0.2") != first
    assert pod_of("127.0.0.3") == second


def test_a_client_that_connects_between_two_proxies_is_served_by_the_second(pod):
    with Proxy() as first:
        service = Service(first, **SAFE).route_to(pod.serve())
    with service.connect() as client, Proxy() as service.proxy:
        client.send(GET)
        service.route_to(pod)
        assert client.response().status == 200


def test_a_removed_service_lets_go_of_its_port(proxy, pod):
    service = Service(proxy).route_to(pod)
    service.close()
    with pytest.raises(ConnectionRefusedError):
        service.connect()

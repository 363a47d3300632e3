from asyncio import sleep

import pytest

from releve.model.kinds import SERVICE
from releve.node.router import Backend, Route
from tests.support.manifests import manifest
from tests.support.node import http, on_virtual_clock, pod, service, sleeps

NAME = "web.default.svc.cluster.local"


def route(b):
    return b.router.routes["default/web"]


@pytest.mark.parametrize(
    ("port", "may_be_http"),
    [
        ({}, True),
        ({"name": "db"}, True),
        ({"appProtocol": "kubernetes.io/h2c"}, True),
        ({"name": "http", "appProtocol": "tcp"}, False),
        ({"protocol": "UDP"}, False),
    ],
)
@on_virtual_clock(routing="safe")
async def test_http_is_looked_for_on_every_port_that_does_not_rule_it_out(b, port, may_be_http):
    await b.start(service(port=port), pod())
    await sleep(1)
    assert route(b).ports[0].app_protocols == (("http/1", "http/2") if may_be_http else ())


@on_virtual_clock(routing="kubernetes", routing_lag=2)
async def test_kubernetes_routing_relays_and_follows_every_change_late(b):
    await b.start(service(port={"name": "http"}), pod(main={"readinessProbe": http(failureThreshold=1)}))
    b.container().failing.add("/ready")
    await sleep(10)
    assert (b.times("ready"), b.times("unready"), b.times("routed"), b.times("unrouted")) == ([1], [2], [3], [4])
    assert (route(b).ports[0].app_protocols, route(b).ports[0].fail_over) == ((), False)


@on_virtual_clock(routing="kubernetes", routing_lag=2, start_time=0)
async def test_pods_are_probed_early_and_routed_at_once_only_while_the_node_is_prompt(b):
    b.sim.settings.prompt = True
    await b.start(service(port={"name": "http"}), pod(main={"readinessProbe": http(failureThreshold=1)}))
    b.container().failing.add("/ready")
    await sleep(0.5)
    b.sim.settings.prompt = False
    await sleep(10)
    assert (b.times("ready"), b.times("routed"), b.times("unready"), b.times("unrouted")) == ([0], [0], [1], [3])


@on_virtual_clock(routing="kubernetes", routing_lag=0)
async def test_kubernetes_routing_uses_a_terminating_pod_only_when_none_is_ready(b):
    await b.start(service(), pod(main=sleeps(20)))
    await b.api.delete(b.pod())
    await sleep(1)
    assert b.router.pods_of("default/web") == {b.uid()}
    await b.start(pod("successor"))
    await sleep(1)
    assert b.router.pods_of("default/web") == {b.uid("successor")}


@on_virtual_clock(routing="safe")
async def test_a_service_has_records_and_loses_its_route_when_deleted(b):
    await b.start(service(port={"name": "http"}, sessionAffinity="ClientIP"))
    await sleep(1)
    assert route(b).addresses == {NAME: (b.get(SERVICE, "web")["spec"]["clusterIP"],)}
    assert route(b).locations == dict.fromkeys((NAME, f"_http._tcp.{NAME}"), ((NAME, 80),))
    assert route(b).ports[0].sticky_seconds == 10800
    await b.api.delete(b.get(SERVICE, "web"))
    await sleep(1)
    assert b.router.routes == {}


@on_virtual_clock(routing="safe")
async def test_a_route_without_a_service_is_removed_after_a_restart(b):
    b.router.routes["default/gone"] = Route("10.96.0.5")
    await b.restart_control()
    await sleep(1)
    assert b.router.routes == {}


@on_virtual_clock(routing="safe")
async def test_a_headless_service_names_its_ready_pods(b):
    b.runtime.behave("app:2", never_ready=True)
    await b.apply(pod("unready", {"image": "app:2", "readinessProbe": http()}))
    await b.start(service(port={"name": "db"}, clusterIP="None"), pod(hostname="one", subdomain="web"))
    await sleep(1)
    ip = b.pod()["status"]["podIP"]
    assert route(b) == Route(
        addresses={NAME: (ip,), f"one.{NAME}": (ip,)},
        locations=dict.fromkeys((NAME, f"_db._tcp.{NAME}"), ((f"one.{NAME}", 8080),)),
    )


@on_virtual_clock(routing="safe")
async def test_an_external_name_is_an_alias(b):
    await b.apply(manifest("Service", "web", spec={"type": "ExternalName", "externalName": "db.example.test."}))
    await sleep(1)
    assert route(b) == Route(aliases={NAME: "db.example.test"})


@pytest.mark.parametrize(
    "endpoints",
    [
        manifest("Endpoints", "web", subsets=[{"addresses": [{"ip": "10.0.0.9"}], "ports": [{"port": 5432}]}]),
        {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "own", "labels": {"kubernetes.io/service-name": "web"}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["10.0.0.9"]}],
            "ports": [{"port": 5432}],
        },
    ],
)
@on_virtual_clock(routing="safe")
async def test_a_service_without_a_selector_goes_where_its_owner_says(b, endpoints):
    await b.apply(service(selector=None), endpoints)
    await sleep(1)
    assert route(b).ports[0].backends == (Backend("10.0.0.9", "10.0.0.9", 5432),)


@on_virtual_clock(routing="safe")
async def test_a_load_balancer_gets_its_address_once_its_port_is_free(b):
    b.router.taken_ports.add(80)
    await b.apply(service(port={"nodePort": 30080}, type="LoadBalancer"))
    await sleep(60)
    assert (route(b).ports[0].published, b.get(SERVICE, "web")["status"]) == ((30080, 80), {"loadBalancer": {}})
    assert b.events("FailedToPublish") == ["Cannot publish port 80 on this machine: Address already in use"]
    b.router.taken_ports.clear()
    await sleep(6)
    assert b.get(SERVICE, "web")["status"]["loadBalancer"]["ingress"][0]["ip"] == "127.0.0.1"


@on_virtual_clock(routing="safe")
async def test_peers_find_a_stopping_pod_whose_service_publishes_unready_addresses(b):
    await b.start(service(clusterIP="None", publishNotReadyAddresses=True), pod(main=sleeps(20)))
    await sleep(1)
    before = route(b)
    assert before.addresses and [port for _, port in before.locations[NAME]] == [8080]
    await b.api.delete(b.pod())
    await b.start(pod("other"))
    await sleep(5)
    assert set(before.addresses[NAME]) < set(route(b).addresses[NAME])

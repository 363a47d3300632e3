"""Losses that began at a hook, or at a Service further down."""

import pytest

from releve.drill.evidence.explanation import explain
from releve.drill.evidence.hops import link_by_configuration
from releve.drill.evidence.pods import Span
from releve.drill.evidence.timeline import ServiceTimeline
from releve.drill.evidence.trace import add_connections
from releve.proxy.trace import TraceEvent
from releve.release.ports import served_ports
from tests.support.drill import deployment, history, port_timeline, release, result, service, timeline_of
from tests.support.manifests import manifest

MIGRATION = history("migrate", is_new=True, created=5)
MIGRATION.is_hook, MIGRATION.workload = True, "Job migrate"


def three_hops(*backend_pods):
    """Only the gateway is driven."""
    pods = {name: history(name) for name in ("gateway-1", "web-1")}
    pods["gateway-1"].address, pods["web-1"].address = "10.244.0.2", "10.244.0.3"
    api = port_timeline(*backend_pods, name="api", requests=())
    web = port_timeline(pods["web-1"], requests=())
    return port_timeline(pods["gateway-1"], name="gateway"), web, api


def blamed(timeline):
    return [(loss.cause, loss.origin.port.address, loss.pod) for loss in explain(timeline).losses]


@pytest.mark.parametrize("evidence", ["trace", "configuration", "timing"])
def test_an_error_is_put_down_to_the_backend_only_while_that_was_in_trouble(evidence):
    gateway, web, api = three_hops(history("api-1", deleted=10, unrouted=10, exited=10.5))
    timeline = timeline_of({gateway: [result(10.4, status=502), result(20, status=502, port=2)], web: [], api: []})
    if evidence == "configuration":
        gateway.calls, web.calls = [web], [api]
    if evidence == "trace":
        events = [
            TraceEvent(10.4001, ("10.244.0.1", 1), "default/gateway", "gateway-1", "connected"),
            TraceEvent(10.4002, ("10.244.0.2", 1), "default/web", "web-1", "connected"),
            TraceEvent(10.4003, ("10.244.0.3", 1), "default/api", "api-1", "refused"),
        ]
        add_connections(timeline, events)
    assert blamed(timeline) == [("routed-after-stop", "api:80", "api-1"), ("app-error", "gateway:80", "gateway-1")]


def test_of_two_backend_pods_that_stop_in_turn_the_one_that_refused_last_is_blamed():
    gateway, web, api = three_hops(*(history(f"api-{n}", deleted=10, unrouted=11, exited=10.1) for n in (1, 2)))
    timeline, gateway.calls = timeline_of({gateway: [result(10.4, status=502)], web: [], api: []}), [web]
    refusals = ((10.35, "api-1"), (10.401, "api-2"))
    add_connections(
        timeline, [TraceEvent(at, ("10.244.0.3", 1), "default/api", pod, "refused") for at, pod in refusals]
    )
    assert blamed(timeline) == [("routed-after-stop", "api:80", "api-2")]


def test_a_backend_with_no_ready_pod_is_blamed_though_the_trace_shows_no_call():
    gateway, web, api = three_hops(history("api-1", deleted=10, unrouted=10, exited=10.5))
    gateway.calls, web.calls, api.outages = [web], [api], [Span(10, 14)]
    timeline = timeline_of({gateway: [result(13, status=502)], web: [], api: []}, is_traced=True)
    assert blamed(timeline) == [("no-endpoints", "api:80", "")]


def test_a_backend_that_the_trace_shows_was_never_called_is_not_blamed():
    gateway, web, api = three_hops(history("api-1", deleted=10, unrouted=10, exited=10.5, status="143"))
    timeline = timeline_of({gateway: [result(10.4, status=500)], web: [], api: []})
    add_connections(timeline, [])
    assert blamed(timeline) == [("app-error", "gateway:80", "gateway-1")]


def test_a_callers_errors_follow_those_that_the_drill_saw_on_its_callee():
    api = port_timeline(history("api-2", is_new=True, routed=9), name="api")
    web = port_timeline(history("web-1"), calls=[api])
    timeline = timeline_of({web: [result(10, status=500)], api: [result(10.1, status=500)]})
    assert blamed(timeline) == [("app-error", "api:80", "api-2")] * 2


def test_a_service_is_called_by_the_workloads_whose_configuration_names_it():
    web = deployment(env={"UPSTREAM": "http://api.default:80"})
    api = deployment("api", envFrom=[{"secretRef": {"name": "dsn"}}])
    secret = manifest("Secret", "dsn", stringData={"DSN": "postgres://u:p@db/shop"})
    entries = release(web, api, deployment("db"), secret, *map(service, ("web", "api", "db")))
    services = list(map(ServiceTimeline, served_ports(entries)))
    link_by_configuration(services, entries)
    assert [[each.port.address for each in port.downstream()] for port in services] == [
        ["api:80", "db:80"],
        ["db:80"],
        [],
    ]


@pytest.mark.parametrize(
    ("moments", "causes"),
    [
        pytest.param((6, 11, 30), ["broken-by-hook", "broken-by-hook", "app-error"], id="before any new pod served"),
        pytest.param((11, 30), ["app-error", "app-error"], id="only once new pods served"),
        pytest.param((4, 6), ["app-error", "app-error"], id="before the hook too"),
    ],
)
def test_a_hook_is_blamed_for_what_the_old_version_began_to_fail_after_it(moments, causes):
    web = port_timeline(history("old", deleted=12, unrouted=12, exited=16), history("new", is_new=True, routed=10))
    timeline = timeline_of({web: [result(20), *(result(moment, status=500) for moment in moments)]}, MIGRATION)
    assert [loss.cause for loss in explain(timeline).losses] == causes


@pytest.mark.parametrize(("status", "cause"), [(500, "broken-by-hook"), (503, "app-error")])
def test_a_hook_is_blamed_for_a_failure_that_it_began_and_that_the_new_version_never_ends(status, cause):
    web = port_timeline(history("old", deleted=12, unrouted=12, exited=16), history("new", is_new=True, routed=10))
    timeline = timeline_of({web: [result(6, status=500), result(30, status=status)]}, MIGRATION)
    assert [loss.cause for loss in explain(timeline).losses] == ["broken-by-hook", cause]

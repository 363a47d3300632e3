"""Under safe routing, a Service's ports pass from pod to pod with no gap."""

from asyncio import sleep

import pytest

from releve.apiserver.requests import DeleteOptions
from releve.model.kinds import DEPLOYMENT, POD, REPLICA_SET, SERVICE
from releve.model.objects import key_of
from releve.model.pods import is_ready
from releve.model.workloads import is_rolled_out
from releve.node.runtime import RuntimeFailure
from releve.node.waiting import monotonic
from tests.support.manifests import deployment
from tests.support.node import container, http, on_virtual_clock, service

RECREATE = {"strategy": {"type": "Recreate"}}


def workload(image="app:1", kind="Deployment", replicas=1, main=None, **spec):
    return deployment(main=container(image=image, **main or {}), replicas=replicas, **spec) | {"kind": kind}


def port(b):
    return b.router.routes["default/web"].ports[0]


def state(b):
    """What becomes of a request now."""
    pods = [b.runtime.pods[each.pod] for each in port(b).backends if each.pod in b.runtime.pods]
    if any(each.listens for pod in pods for each in pod.running):
        return "served"
    return "held" if port(b).awaits_successor else "refused"


async def states(b, seconds):
    seen, end = [], monotonic() + seconds
    while monotonic() < end:
        seen += [state(b)] * (seen[-1:] != [state(b)])
        await sleep(0.05)
    return seen


async def serve(b, **options):
    await b.apply(service(), workload(**options))
    await sleep(10)
    assert state(b) == "served"
    return b.api.list(POD)


@on_virtual_clock(routing="safe")
async def test_a_slow_starter_with_no_probe_leaves_no_gap(b):
    b.runtime.behave("app:2", start_time=20)
    await serve(b, replicas=2)
    await b.apply(workload("app:2", replicas=2))
    assert await states(b, 60) == ["served"]
    assert is_rolled_out(b.get(DEPLOYMENT, "web"))


@on_virtual_clock(routing="safe")
async def test_a_version_that_never_listens_leaves_the_old_one_alone_and_says_why(b):
    b.runtime.behave("app:2", never_ready=True)
    old = await serve(b, replicas=2)
    await b.apply(workload("app:2", replicas=2))
    await sleep(100)
    await b.restart_control()
    await sleep(100)
    assert [each for each in b.api.list(POD) if is_ready(each)] == old
    assert "port 80 of Service web" in b.events("NotListening")[0]
    await b.api.delete(b.get(SERVICE, "web"))
    await b.until(lambda: is_rolled_out(b.get(DEPLOYMENT, "web")), within=10)


@on_virtual_clock(routing="safe", start_time=5)
async def test_a_version_that_never_listens_gets_no_second_chance_when_all_containers_restart(b):
    b.runtime.behave("app:2", never_ready=True)
    [old] = await serve(b)
    await b.apply(workload("app:2"))
    await sleep(10)
    await b.kill_control()
    b.runtime.reboot()
    await b.start_control()
    await sleep(200)
    assert [each["metadata"]["uid"] for each in b.api.list(POD) if is_ready(each)] == [old["metadata"]["uid"]]


@on_virtual_clock(routing="safe")
async def test_requests_are_held_for_the_next_pod_of_a_stateful_set(b):
    b.runtime.behave("app:2", start_time=5)
    await serve(b, kind="StatefulSet")
    await b.apply(workload("app:2", kind="StatefulSet"))
    assert await states(b, 10) == ["served", "held", "served"]


@on_virtual_clock(routing="safe")
async def test_a_port_on_which_no_version_listens_holds_nothing_up(b):
    for image in ("app:1", "app:2"):
        b.runtime.behave(image, never_ready=True)
        await b.apply(service(), workload(image))
        await b.until(lambda: is_rolled_out(b.get(DEPLOYMENT, "web")), within=2)


@pytest.mark.parametrize("main", [{}, {"readinessProbe": http()}], ids=["no probe", "a probe"])
@on_virtual_clock(routing="safe")
async def test_requests_are_held_through_a_recreate_rollout(b, main):
    b.runtime.behave("app:2", start_time=20)
    await serve(b, main=main, **RECREATE)
    await b.apply(workload("app:2", main=main, **RECREATE))
    assert await states(b, 30) == ["served", "held", "served"]


@pytest.mark.parametrize(("spec", "expected"), [({}, ["served"]), (RECREATE, ["served", "held", "served"])])
@on_virtual_clock(routing="safe", start_time=3)
async def test_a_deleted_pod_serves_until_its_successor_does_unless_it_must_go_first(b, spec, expected):
    [only] = await serve(b, **spec)
    await b.api.delete(only)
    assert await states(b, 10) == expected
    assert only["metadata"]["uid"] not in b.runtime.pods


@on_virtual_clock(routing="safe", start_time=3)
async def test_the_pod_of_a_deleted_replica_set_serves_until_its_successor_does(b):
    [only] = await serve(b)
    await b.api.delete(*b.api.list(REPLICA_SET))
    assert await states(b, 10) == ["served"]
    assert only["metadata"]["uid"] not in b.runtime.pods


@pytest.mark.parametrize("change", ["scale to zero", "delete", "select others"])
@on_virtual_clock(routing="safe")
async def test_with_no_successor_on_its_way_requests_are_refused_at_once(b, change):
    await serve(b, **RECREATE)
    if change == "delete":
        await b.api.delete(b.get(DEPLOYMENT, "web"))
    else:
        await b.apply(workload(replicas=0) if change == "scale to zero" else service(selector={"app": "other"}))
    assert await states(b, 1) == ["served", "refused"]


@pytest.mark.parametrize(("behaviour", "within"), [({"exits_after": 0.1}, 15), ({"never_ready": True}, 95)])
@on_virtual_clock(routing="safe")
async def test_a_successor_that_fails_is_not_awaited_for_ever(b, behaviour, within):
    b.runtime.behave("app:2", **behaviour)
    await serve(b, **RECREATE)
    await b.apply(workload("app:2", **RECREATE))
    assert await states(b, within) == ["served", "held", "refused"]


@on_virtual_clock(routing="safe")
async def test_pods_that_turn_unready_after_a_rollout_are_not_awaited(b):
    probed = {"readinessProbe": http(failureThreshold=1)}
    await serve(b, main=probed, **RECREATE)
    await b.apply(workload("app:2", main=probed, **RECREATE))
    await sleep(5)
    b.container(b.api.list(POD)[0]["metadata"]["name"]).failing.add("/ready")
    assert await states(b, 3) == ["served", "refused"]


@pytest.mark.parametrize(("lasts", "signalled"), [(20, 20), (999, 25)])
@on_virtual_clock(routing="safe")
async def test_a_request_is_given_all_of_the_grace_period_but_its_end(b, lasts, signalled):
    [only] = await serve(b)
    b.router.busy_until[only["metadata"]["uid"]] = monotonic() + lasts
    await b.delete(name := only["metadata"]["name"])
    assert b.times("signalled", name)[0] - b.times("deleted", name)[0] == pytest.approx(signalled, abs=0.1)


@pytest.mark.parametrize(("grace", "hook"), [(30, 0), (10, 0), (30, 11)])
@on_virtual_clock(routing="safe")
async def test_a_pod_whose_successor_comes_too_late_still_finishes_its_last_requests(b, grace, hook):
    [only] = await serve(b, main={"lifecycle": {"preStop": {"sleep": {"seconds": hook}}}})
    b.runtime.behave("app:1", start_time=28)
    name, uid = only["metadata"]["name"], only["metadata"]["uid"]
    await b.server.delete(POD, key_of(only), DeleteOptions(grace=grace))
    while not b.times("signalled", name):
        if uid in b.router.pods_of("default/web"):
            b.router.busy_until[uid] = monotonic() + 0.5
        await sleep(0.05)
    assert monotonic() >= b.router.busy_until[uid]


@on_virtual_clock(routing="safe")
async def test_a_pod_is_not_signalled_while_the_proxy_fails_to_let_go_of_it(b):
    [only] = await serve(b, **RECREATE)
    program, name = b.router.program, only["metadata"]["name"]

    async def unacknowledged(*_):
        raise RuntimeFailure("the proxy has not acknowledged the change")

    b.router.program = unacknowledged
    await b.api.delete(only)
    await sleep(18)
    assert not b.times("signalled", name)
    assert "not acknowledged" in b.events("FailedToRoute")[0]
    b.router.program = program
    await b.until(lambda: b.times("signalled", name), within=2)

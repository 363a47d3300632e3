import logging
from asyncio import sleep
from random import Random

import pytest

from releve.model.kinds import POD
from releve.model.objects import condition
from releve.node.runtime import RuntimeFailure
from tests.support.manifests import manifest
from tests.support.node import container, http, on_virtual_clock, pod, service, sleeps

BOTH_ROUTINGS = pytest.mark.parametrize("routing", ["safe", "kubernetes"])


def elaborate(b, name="app"):
    b.runtime.behave("init:1", exits_after=1, exit_code=0)
    init = [container("init", "init:1"), container("side", "side:1", restartPolicy="Always")]
    probes = {"startupProbe": http(failureThreshold=9), "readinessProbe": http(successThreshold=2)}
    return pod(name, probes | sleeps(3), initContainers=init)


@BOTH_ROUTINGS
@on_virtual_clock()
async def test_a_restart_of_control_changes_nothing(b, routing):
    await b.start(service(port={"name": "http"}), elaborate(b))
    await sleep(5)
    revision, routes = b.store.revision, dict(b.router.routes)
    programmed = []

    async def program(name, route):
        programmed.append({name: route})
        return {}

    b.router.program = program
    await b.restart_control(after=3)
    await sleep(60)
    assert (b.store.revision, programmed, len(b.times("started"))) == (revision, [routes], 3)


@BOTH_ROUTINGS
@pytest.mark.parametrize("seed", range(5))
@on_virtual_clock()
async def test_kills_at_any_moment_start_and_signal_each_container_once(b, routing, seed):
    random, seen = Random(seed), {}
    b.runtime.latency = 0.07
    b.runtime.behave("app:1", stop_time=1)

    async def kill_until(holds):
        while not holds():
            await sleep(random.choice([0.01, 0.05, 0.2, 1.5, 2.5]))
            seen.update((each.instance.id, each) for fake in b.runtime.pods.values() for each in fake.containers)
            await b.restart_control(after=random.choice([0, 0.1]))

    await b.apply(service(), elaborate(b))
    await kill_until(b.ready)
    await b.api.delete(b.pod())
    await kill_until(lambda: not b.runtime.pods)
    assert [(each.spec.name, each.signals) for each in seen.values()] == [
        ("init", []),
        ("side", ["SIGTERM"]),
        ("app", ["SIGTERM"]),
    ]
    await sleep(5)
    assert (b.pod(), b.router.pods_of("default/web")) == (None, set())


@on_virtual_clock()
async def test_an_exit_during_the_gap_is_kept(b):
    await b.start(pod(), pod("once", restartPolicy="Never"))
    await b.kill_control()
    for uid in b.runtime.pods:
        b.runtime.crash(uid, code=7)
    await b.start_control()
    await sleep(1)
    assert (b.status()["restartCount"], b.status()["lastState"]["terminated"]["exitCode"]) == (1, 7)
    assert (b.phase("once"), b.status("once")["state"]["terminated"]["exitCode"]) == ("Failed", 7)


@on_virtual_clock()
async def test_a_stop_goes_on_towards_its_first_deadline(b):
    b.runtime.behave("app:1", stop_time=None)
    await b.start(pod(main=sleeps(10)))
    await b.api.delete(b.pod())
    for pause in (4, 14):
        await sleep(pause)
        await b.restart_control(after=1)
    await b.until(lambda: not b.pod())
    [signalled], [killed] = b.times("signalled"), b.times("killed")
    assert signalled == pytest.approx(15, abs=0.1), "the hook is run again, in full"
    assert 30 <= killed <= 31


@on_virtual_clock()
async def test_a_pod_whose_runtime_call_fails_is_adopted_again_and_the_others_go_on(b, monkeypatch):
    monkeypatch.setattr(logging.getLogger("releve.node.agent"), "disabled", True)
    await b.start(pod(), pod("other"))

    async def fail_once(instance, name):
        del b.runtime.signal
        raise RuntimeFailure("the keeper is busy")

    b.runtime.signal = fail_once
    last = await b.delete()
    assert (last["phase"], list(b.runtime.pods), b.ready("other")) == ("Succeeded", [b.uid("other")], True)


@on_virtual_clock()
async def test_what_is_left_of_a_pod_whose_object_has_gone_is_removed(b):
    b.runtime.behave("app:1", stop_time=None)
    await b.start(service(), pod())
    await b.api.delete(b.pod(), grace=0)
    await b.restart_control()
    await b.until(lambda: not b.runtime.pods, within=2)


@on_virtual_clock()
async def test_after_a_reboot_every_unfinished_pod_comes_back_unless_it_may_run_only_once(b):
    b.runtime.behave("job:1", exits_after=1, exit_code=0)
    await b.apply(pod("done", {"image": "job:1"}, restartPolicy="Never"))
    await b.start(service(), elaborate(b), pod("once", restartPolicy="Never"))
    done = b.pod("done")
    await b.kill_control()
    b.runtime.reboot()
    b.router.routes.clear()
    await b.start_control()
    await sleep(0.01)
    assert condition(b.pod(), "Ready")["status"] == "False"
    await b.until(lambda: b.router.pods_of("default/web") == {b.uid()} and b.ready())
    assert [b.status(container=name)["restartCount"] for name in ("init", "side", "app")] == [1, 1, 1]
    assert b.status()["lastState"]["terminated"]["reason"] == "ContainerStatusUnknown"
    assert (b.phase("once"), len(b.times("started", "once")), b.pod("done")) == ("Failed", 1, done)
    assert b.status("once")["state"]["terminated"]["exitCode"] == 137


@BOTH_ROUTINGS
@on_virtual_clock()
async def test_stopped_pods_keep_their_objects_and_run_again(b, routing):
    await b.start(service(), elaborate(b), pod("once", restartPolicy="Never"))
    await b.cluster.agent.stop_pods()
    assert (b.runtime.pods, len(b.api.list(POD)), b.ready()) == ({}, 2, False)
    assert b.times("signalled", container="app")[0] - b.times("preStop")[0] == pytest.approx(3)
    await b.restart_control()
    await b.until(b.ready)
    assert (b.phase("once"), b.pod("once")["status"]["reason"]) == ("Failed", "Terminated")  # though it exited with 0
    assert condition(b.pod("once"), "DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert len(b.times("started", "once")) == 1


@pytest.mark.parametrize("is_graceful", [True, False])
@on_virtual_clock()
async def test_a_pod_that_may_run_once_fails_in_its_init_container_but_waits_on_if_nothing_began(b, is_graceful):
    late = {"envFrom": [{"configMapRef": {"name": "late"}}]}
    await b.apply(pod("begun", restartPolicy="Never", initContainers=[container("init")]))
    await b.apply(pod("waiting", late, restartPolicy="Never"))
    await sleep(2)
    if is_graceful:
        await b.cluster.agent.stop_pods()
    await b.kill_control()
    b.runtime.reboot()
    await b.start_control()
    await b.apply(manifest("ConfigMap", "late"))
    await b.until(lambda: b.ready("waiting"))
    assert (b.phase("begun"), len(b.times("started", "begun"))) == ("Failed", 1)


@pytest.mark.parametrize("jump", [-86400, 86400])
@on_virtual_clock()
async def test_a_jump_of_the_wall_clock_misfires_nothing(b, jump):
    b.runtime.behave("app:1", stop_time=None)
    await b.start(pod(main={"livenessProbe": http()}, activeDeadlineSeconds=100))
    doomed = b.container()
    await b.api.delete(b.pod())
    b.sim.clock_offset = jump
    await sleep(29)
    assert doomed.signals == ["SIGTERM"]
    await sleep(2)
    assert doomed.signals == ["SIGTERM", "SIGKILL"]

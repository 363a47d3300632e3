"""What the parity recordings do not show: nodes that come, go and change, and failed pods."""

import asyncio

from releve.model.kinds import DAEMON_SET, NODE, POD
from tests.support.control_plane import node, on_control_plane
from tests.support.manifests import name_of, rolling
from tests.support.sets import daemon_set


def nodes(plane):
    return sorted(each["spec"].get("nodeName") for each in plane.active_pods())


def taint(effect):
    return {"taints": [{"key": "gpu", "effect": effect}]}


@on_control_plane
async def test_it_follows_the_nodes_that_it_selects(plane):
    await plane.create(node("a", {"disk": "ssd"}), node("b"), daemon_set(pod_spec={"nodeSelector": {"disk": "ssd"}}))
    assert nodes(plane) == ["a"]
    await plane.create(node("c", {"disk": "ssd"}))
    await plane.patch(NODE, "b", metadata={"labels": {"disk": "ssd"}})
    await plane.patch(NODE, "a", metadata={"labels": {"disk": None}})
    assert nodes(plane) == ["b", "c"]
    await plane.delete(NODE, "c")
    assert nodes(plane) == ["b"] and plane.get(DAEMON_SET)["status"]["desiredNumberScheduled"] == 1


@on_control_plane
async def test_it_runs_on_a_cordoned_node_and_on_a_tainted_one_only_if_it_tolerates_that(plane):
    await plane.create(node("a", unschedulable=True), node("b", **taint("NoSchedule")), daemon_set())
    assert nodes(plane) == ["a"]
    await plane.create(daemon_set("all", pod_spec={"tolerations": [{"operator": "Exists"}]}))
    assert nodes(plane) == ["a", "a", "b"]


@on_control_plane
async def test_a_new_taint_removes_a_pod_only_if_it_is_no_execute(plane):
    await plane.create(node("a"), daemon_set())
    await plane.patch(NODE, "a", spec=taint("NoSchedule"))
    assert nodes(plane) == ["a"] and plane.get(DAEMON_SET)["status"]["numberMisscheduled"] == 1
    await plane.patch(NODE, "a", spec=taint("NoExecute"))
    assert nodes(plane) == []


@on_control_plane
async def test_a_pod_with_no_room_waits_for_its_own_node(plane):
    await plane.create(node("a", cpu="1"), node("b"), daemon_set(container={"resources": {"requests": {"cpu": "2"}}}))
    assert [each["spec"].get("nodeName") for each in plane.active_pods()].count("b") == 1
    assert len(plane.active_pods()) == 2


@on_control_plane
async def test_a_failed_pod_is_replaced_at_once_and_the_next_after_a_pause(plane):
    await plane.create(node("a"), daemon_set())
    for replaced_at_once in (True, False):
        await plane.patch(POD, name_of(plane.active_pods()[0]), "status", status={"phase": "Failed"})
        assert bool(plane.active_pods()) == replaced_at_once
    await asyncio.sleep(1)
    assert nodes(plane) == ["a"] and len(plane.events("FailedDaemonPod")) == 2


@on_control_plane
async def test_the_pod_that_serves_outlives_any_number_of_bad_releases_in_one_second(plane):
    await plane.create(node("a"), daemon_set(updateStrategy=rolling(1, 0)))
    [serving] = plane.active_pods()
    await plane.start(serving)
    for version in range(10):
        await plane.patch(DAEMON_SET, spec={"template": {"metadata": {"labels": {"version": str(version)}}}})
        assert name_of(serving) in map(name_of, plane.active_pods()) and nodes(plane) == ["a", "a"]
        await plane.finish_stopping()

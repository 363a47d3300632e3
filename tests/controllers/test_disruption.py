import asyncio

import pytest

from releve.model.kinds import BUDGET, DEPLOYMENT, POD
from releve.model.objects import condition, timestamp
from releve.sim.loop import wall_clock
from tests.support.control_plane import deployment, node, on_control_plane, pod
from tests.support.definitions import scalable_widget
from tests.support.manifests import budget, manifest, name_of


def counts(plane):
    status = plane.get(BUDGET)["status"]
    return [status[name] for name in ("expectedPods", "currentHealthy", "desiredHealthy", "disruptionsAllowed")]


@pytest.mark.parametrize(
    ("limit", "settled", "surging"),
    [
        ({"minAvailable": 2}, [3, 3, 2, 1], [4, 3, 2, 1]),
        ({"minAvailable": "50%"}, [3, 3, 2, 1], [3, 3, 2, 1]),
        ({"maxUnavailable": "25%"}, [3, 3, 2, 1], [3, 3, 2, 1]),
        ({"maxUnavailable": 0}, [3, 3, 3, 0], [3, 3, 3, 0]),
        ({"maxUnavailable": 9}, [3, 3, 0, 3], [3, 3, 0, 3]),
        ({"minAvailable": 1, "selector": {}}, [3, 3, 1, 2], [4, 3, 1, 2]),
        ({"minAvailable": 1, "selector": None}, [0, 0, 1, 0], [0, 0, 1, 0]),
        ({}, [0, 3, 0, 0], [0, 3, 0, 0]),
    ],
)
@on_control_plane
async def test_percentages_round_up_and_count_the_deployments_scale(plane, limit, settled, surging):
    await plane.create(deployment(), budget(**limit))
    await plane.start()
    assert counts(plane) == settled
    assert condition(plane.get(BUDGET), "DisruptionAllowed")["status"] == str(settled[-1] > 0)
    await plane.patch(DEPLOYMENT, spec={"template": {"metadata": {"annotations": {"again": "yes"}}}})
    assert counts(plane) == surging


@on_control_plane
async def test_a_scale_up_counts_even_when_no_pod_can_be_made(plane):
    await plane.create(
        manifest("ResourceQuota", "few", spec={"hard": {"pods": "3"}}), deployment(), budget(maxUnavailable=1)
    )
    await plane.start()
    await plane.patch(DEPLOYMENT, spec={"replicas": 5})
    assert counts(plane) == [5, 3, 4, 0]


@on_control_plane
async def test_a_pod_that_is_stopping_is_not_healthy(plane):
    await plane.create(node("one"), deployment(), budget(maxUnavailable=1))
    await plane.start()
    await plane.delete(POD, name_of(plane.list(POD)[0]))
    assert counts(plane) == [3, 2, 2, 0]


@on_control_plane
async def test_pods_without_an_owner_add_nothing_and_an_unknown_owner_allows_nothing(plane):
    await plane.create(pod("bare"), budget(maxUnavailable=1))
    await plane.start()
    assert counts(plane) == [0, 1, 0, 0] and plane.events("UnmanagedPods")
    owner = {"apiVersion": "example.com/v1", "kind": "Flock", "name": "f", "uid": "1", "controller": True}
    await plane.patch(POD, "bare", metadata={"ownerReferences": [owner]})
    failed = condition(plane.get(BUDGET), "DisruptionAllowed")
    assert (failed["reason"], failed["message"]) == ("SyncFailed", 'found no controllers for pod "bare"')


@on_control_plane
async def test_a_custom_owner_is_counted_by_its_scale_subresource(plane):
    kind, widget = await scalable_widget(plane.server, size=2)
    owner = {"apiVersion": kind.api_version, "kind": kind.name, "name": "web", "uid": widget["metadata"]["uid"]}
    pods = [pod("a"), pod("b")]
    for each in pods:
        each["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    await plane.create(*pods, budget(maxUnavailable=1))
    await plane.start()
    assert counts(plane) == [2, 2, 1, 1]
    await plane.patch(kind, spec={"size": 3})
    assert counts(plane) == [3, 2, 2, 0]


@on_control_plane
async def test_an_eviction_that_deletes_nothing_is_given_back_after_two_minutes(plane):
    await plane.create(pod("a"), pod("b"), budget(minAvailable=1))
    await plane.start()
    await plane.patch(BUDGET, subresource="status", status={"disruptedPods": {"a": timestamp(wall_clock())}})
    await asyncio.sleep(118)
    assert counts(plane) == [2, 1, 1, 0]
    await asyncio.sleep(3)
    assert counts(plane) == [2, 2, 1, 1] and plane.events("NotDeleted")

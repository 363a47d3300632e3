"""Deployments and ReplicaSets, through the API. tests/e2e/parity compares their sequences with Kubernetes'."""

import asyncio

import pytest

from releve.model.kinds import DEPLOYMENT, POD, QUOTA, REPLICA_SET
from releve.model.objects import condition, controller_of
from tests.support.control_plane import deployment, node, on_control_plane, pod
from tests.support.manifests import manifest, name_of, rolling

COST = "controller.kubernetes.io/pod-deletion-cost"


async def release(plane, image):
    await plane.patch(DEPLOYMENT, spec={"template": deployment(image=image)["spec"]["template"]})


def sizes(plane):
    sets = plane.list(REPLICA_SET)
    return {each["spec"]["template"]["spec"]["containers"][0]["image"]: each["spec"]["replicas"] for each in sets}


def names(objects):
    return set(map(name_of, objects))


@on_control_plane
async def test_a_rollout_is_told_in_kubernetes_words(plane):
    await plane.create(deployment(replicas=1))
    await plane.start()
    await release(plane, "app:v2")
    await plane.start()

    old, new = map(name_of, plane.list(REPLICA_SET))
    assert plane.events("ScalingReplicaSet") == [
        f"Scaled up replica set {old} from 0 to 1",
        f"Scaled up replica set {new} from 0 to 1",
        f"Scaled down replica set {old} from 1 to 0",
    ]
    assert [each["message"] for each in plane.get(DEPLOYMENT)["status"]["conditions"]] == [
        "Deployment has minimum availability.",
        f'ReplicaSet "{new}" has successfully progressed.',
    ]
    assert plane.get(DEPLOYMENT)["metadata"]["generation"] == 2


@on_control_plane
async def test_the_deadline_runs_from_the_last_progress_and_progress_clears_it(plane):
    await plane.create(deployment(progressDeadlineSeconds=60))
    await asyncio.sleep(50)
    await plane.start(plane.list(POD)[0])
    await asyncio.sleep(59)
    assert condition(plane.get(DEPLOYMENT), "Progressing")["status"] == "True"
    await asyncio.sleep(3)
    assert condition(plane.get(DEPLOYMENT), "Progressing")["reason"] == "ProgressDeadlineExceeded"
    await plane.start()
    assert condition(plane.get(DEPLOYMENT), "Progressing")["reason"] == "NewReplicaSetAvailable"


@on_control_plane
async def test_the_largest_deadline_means_none(plane):
    await plane.create(deployment(progressDeadlineSeconds=2**31 - 1))
    assert [each["type"] for each in plane.get(DEPLOYMENT)["status"]["conditions"]] == ["Available"]


@on_control_plane
async def test_each_pod_becomes_available_after_min_ready_seconds_of_its_own(plane):
    await plane.create(deployment(replicas=2, minReadySeconds=10))
    available = []
    for each in plane.list(POD):
        await plane.start(each)
        await asyncio.sleep(4)
    for _ in range(3):
        available.append(plane.get(DEPLOYMENT)["status"].get("availableReplicas", 0))
        await asyncio.sleep(4)
    assert available == [0, 1, 2]


@on_control_plane
async def test_annotations_and_min_ready_seconds_reach_the_current_set_without_a_revision(plane):
    await plane.create(deployment())
    await release(plane, "app:v2")
    await plane.patch(DEPLOYMENT, metadata={"annotations": {"why": "because"}}, spec={"minReadySeconds": 5})
    taken = [
        (each["metadata"]["annotations"].get("why"), each["spec"].get("minReadySeconds"))
        for each in plane.list(REPLICA_SET)
    ]
    assert taken == [(None, None), ("because", 5)]


@on_control_plane
async def test_recreate_waits_for_pods_that_are_still_stopping(plane):
    await plane.create(node("one"), deployment(strategy={"type": "Recreate"}))
    await plane.start()
    await release(plane, "app:v2")
    assert sizes(plane) == {"app:v1": 0}
    await plane.finish_stopping()
    assert sizes(plane) == {"app:v1": 0, "app:v2": 3}


@on_control_plane
async def test_a_name_that_is_taken_counts_as_a_collision(plane):
    await plane.create(deployment())
    [taken] = names(plane.list(REPLICA_SET))
    await plane.delete(DEPLOYMENT)
    await plane.create(deployment("other") | {"kind": "ReplicaSet", "metadata": {"name": taken}}, deployment())
    assert plane.get(DEPLOYMENT)["status"]["collisionCount"] == 1
    assert len(plane.list(REPLICA_SET)) == 2


@on_control_plane
async def test_an_exhausted_quota_stalls_a_rollout_until_it_is_raised(plane):
    await plane.create(
        manifest("ResourceQuota", "few", spec={"hard": {"pods": "3"}}), deployment(strategy=rolling(1, 0))
    )
    await plane.start()
    await release(plane, "app:v2")
    await asyncio.sleep(100)
    failure = condition(plane.get(DEPLOYMENT), "ReplicaFailure")
    assert failure["reason"] == "FailedCreate" and "exceeded quota: few" in failure["message"]

    await plane.patch(QUOTA, "few", spec={"hard": {"pods": "4"}})
    assert len(plane.list(POD)) == 4
    assert not condition(plane.get(DEPLOYMENT), "ReplicaFailure")


@on_control_plane
async def test_a_set_that_cannot_be_created_is_reported(plane):
    await plane.create(manifest("ResourceQuota", "none", spec={"hard": {"count/replicasets.apps": "0"}}), deployment())
    assert condition(plane.get(DEPLOYMENT), "Progressing")["reason"] == "ReplicaSetCreateError"
    assert "exceeded quota" in plane.events("ReplicaSetCreateError")[0]


@on_control_plane
async def test_a_replica_set_adopts_a_bare_pod_and_a_deployment_does_not(plane):
    await plane.create(pod("bare"), deployment(replicas=1))
    assert not controller_of(plane.get(POD, "bare"))
    await plane.create(deployment(replicas=1) | {"kind": "ReplicaSet"})
    assert controller_of(plane.get(POD, "bare"))["name"] == "web"
    assert len(plane.list(POD)) == 2


@on_control_plane
async def test_a_finished_pod_is_not_adopted(plane):
    await plane.create(pod("done"))
    await plane.patch(POD, "done", "status", status={"phase": "Succeeded"})
    await plane.create(deployment(replicas=1) | {"kind": "ReplicaSet"})
    assert not controller_of(plane.get(POD, "done"))


@on_control_plane
async def test_a_pod_that_stops_matching_is_released_and_replaced_then_adopted_again(plane):
    await plane.create(deployment(replicas=1))
    await plane.start()
    [first] = names(plane.list(POD))
    await plane.patch(POD, first, metadata={"labels": {"app": "debug"}})
    assert not controller_of(plane.get(POD, first)) and len(plane.list(POD)) == 2
    await plane.patch(POD, first, metadata={"labels": {"app": "web"}})
    assert names(plane.list(POD)) == {first}


@on_control_plane
async def test_a_failed_pod_is_replaced_and_left_in_place(plane):
    await plane.create(deployment(replicas=1))
    await plane.patch(POD, name_of(plane.list(POD)[0]), "status", status={"phase": "Failed"})
    assert [each["status"]["phase"] for each in plane.list(POD)] == ["Failed", "Pending"]


@on_control_plane
async def test_scaling_down_takes_the_least_valuable_pod_first(plane):
    await plane.create(node("one", pods=6), deployment(replicas=7))
    oldest, newer, cheap, dear, unready, pending, unscheduled = pods = plane.list(POD)
    for each in (oldest, cheap, newer, dear):
        await plane.start(each)
        await asyncio.sleep(100)
    await plane.start(unready, ready="False")
    await plane.patch(POD, name_of(cheap), metadata={"annotations": {COST: "-5"}})
    await plane.patch(POD, name_of(dear), metadata={"annotations": {COST: "5"}})

    for gone, victim in enumerate([unscheduled, pending, unready, cheap, newer, oldest, dear], 1):
        assert name_of(victim) in names(plane.active_pods())
        await plane.patch(DEPLOYMENT, spec={"replicas": len(pods) - gone})
        assert name_of(victim) not in names(plane.active_pods())


@on_control_plane
async def test_scaling_down_relieves_the_most_crowded_node(plane):
    await plane.create(node("crowded"), deployment(replicas=2))
    await plane.start()
    await asyncio.sleep(100)
    await plane.create(node("roomy"))
    await plane.patch(DEPLOYMENT, spec={"replicas": 3})
    await plane.start()
    await plane.patch(DEPLOYMENT, spec={"replicas": 2})
    assert sorted(each["spec"]["nodeName"] for each in plane.active_pods()) == ["crowded", "roomy"]


@pytest.mark.parametrize("replicas", [0, 1, 501])
@on_control_plane
async def test_a_settled_deployment_writes_nothing(plane, replicas):
    await plane.create(deployment(replicas=replicas))
    await plane.start()
    revision = plane.store.revision
    await asyncio.sleep(7200)
    assert plane.store.revision == revision
    assert plane.get(DEPLOYMENT)["status"].get("availableReplicas", 0) == replicas


@on_control_plane
async def test_pods_that_their_node_turns_away_are_replaced_ever_more_slowly(plane):
    await plane.create(node("small"), deployment(replicas=1, pod_spec={"nodeName": "small"}))
    for _ in range(600):
        for each in plane.active_pods():
            await plane.patch(POD, name_of(each), "status", status={"phase": "Failed", "reason": "OutOfcpu"})
        await asyncio.sleep(1)
    assert len(plane.list(POD)) == 9


@on_control_plane
async def test_a_selector_that_pins_the_hash_is_reported_instead_of_looping(plane):
    pinned, labels = deployment(), {"app": "web", "pod-template-hash": "copied"}
    pinned["spec"]["selector"]["matchLabels"] = pinned["spec"]["template"]["metadata"]["labels"] = labels
    await plane.create(pinned)
    assert "must not depend on pod-template-hash" in condition(plane.get(DEPLOYMENT), "Progressing")["message"]
    assert not plane.list(REPLICA_SET)

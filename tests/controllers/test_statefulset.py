"""What the parity recordings do not show: claims, names, adoption, failures and budgets."""

import asyncio

import pytest

from releve.model.kinds import BUDGET, CLAIM, CONTROLLER_REVISION, POD, QUOTA, STATEFUL_SET
from releve.model.objects import clone, controller_of, is_terminating
from tests.support.control_plane import node, on_control_plane, pod
from tests.support.manifests import budget, manifest, name_of
from tests.support.sets import DATA, keeping, stateful_set


def names(plane, kind=POD):
    return sorted(map(name_of, plane.list(kind)))


async def start(plane, replicas=2, **options):
    await plane.create(node("a"), stateful_set(replicas=replicas, volumeClaimTemplates=[DATA], **options))
    for _ in range(replicas):
        await plane.start()


async def scale(plane, replicas):
    await plane.patch(STATEFUL_SET, spec={"replicas": replicas})


@on_control_plane
async def test_a_pod_gets_its_name_host_name_and_claims_from_its_ordinal(plane):
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "data", "emptyDir": {}}]
    await start(plane, 1, ordinals={"start": 4}, pod_spec={"volumes": volumes})
    spec, labels = plane.get(POD, "web-4")["spec"], plane.get(POD, "web-4")["metadata"]["labels"]
    assert (spec["hostname"], spec["subdomain"]) == ("web-4", "web")
    assert spec["volumes"][:2] == [{"name": "data", "persistentVolumeClaim": {"claimName": "data-web-4"}}, volumes[0]]
    assert (labels["statefulset.kubernetes.io/pod-name"], labels["apps.kubernetes.io/pod-index"]) == ("web-4", "4")
    assert plane.get(CLAIM, "data-web-4")["metadata"]["labels"] == {"app": "web"}
    assert plane.events("SuccessfulCreate") == [
        "create Claim data-web-4 Pod web-4 in StatefulSet web success",
        "create Pod web-4 in StatefulSet web successful",
    ]


@pytest.mark.parametrize(
    ("policy", "after_scaling", "after_deletion"),
    [
        (keeping(), ["data-web-0", "data-web-1"], ["data-web-0", "data-web-1"]),
        (keeping(scaled="Delete"), ["data-web-0"], ["data-web-0"]),
        (keeping(deleted="Delete"), ["data-web-0", "data-web-1"], []),
        (keeping("Delete", "Delete"), ["data-web-0"], []),
    ],
)
@on_control_plane
async def test_claims_go_only_when_the_retention_policy_says(plane, policy, after_scaling, after_deletion):
    await start(plane, **policy)
    await plane.delete(POD, "web-0")
    await plane.finish_stopping()
    await plane.start()
    await scale(plane, 1)
    await plane.finish_stopping()
    assert names(plane, CLAIM) == after_scaling
    await plane.delete(STATEFUL_SET)
    await plane.finish_stopping()
    assert (names(plane), names(plane, CONTROLLER_REVISION), names(plane, CLAIM)) == ([], [], after_deletion)


@on_control_plane
async def test_a_scale_down_that_is_taken_back_in_time_keeps_the_data(plane):
    await start(plane, **keeping(scaled="Delete"))
    uid = plane.get(CLAIM, "data-web-1")["metadata"]["uid"]
    await scale(plane, 1)
    await scale(plane, 2)
    await plane.finish_stopping()
    assert plane.get(CLAIM, "data-web-1")["metadata"]["uid"] == uid and not is_terminating(plane.get(POD, "web-1"))


@on_control_plane
async def test_going_back_to_retain_also_saves_the_claims_that_have_no_pod(plane):
    await start(plane, **keeping(deleted="Delete"))
    await scale(plane, 1)
    await plane.finish_stopping()
    await plane.patch(STATEFUL_SET, spec=keeping())
    await plane.delete(STATEFUL_SET)
    await plane.finish_stopping()
    assert names(plane, CLAIM) == ["data-web-0", "data-web-1"]


@on_control_plane
async def test_a_pod_waits_for_a_deleted_claim_to_go_and_gets_a_new_one(plane):
    await start(plane, 1)
    await plane.patch(CLAIM, "data-web-0", metadata={"finalizers": ["example.com/hold"]})
    await plane.delete(CLAIM, "data-web-0")
    await plane.delete(POD, "web-0", grace=0)
    await asyncio.sleep(100)
    assert not names(plane) and "pvc data-web-0 is being deleted" in plane.events("FailedCreate")[0]
    await plane.patch(CLAIM, "data-web-0", metadata={"finalizers": None})
    assert names(plane) == ["web-0"] and not is_terminating(plane.get(CLAIM, "data-web-0"))


@on_control_plane
async def test_a_name_that_another_pod_holds_is_taken_as_soon_as_it_is_free(plane):
    await plane.create(pod("web-0", {"app": "other"}), pod("web-extra"), stateful_set(replicas=1))
    await asyncio.sleep(100)
    assert not any(map(controller_of, plane.list(POD)))
    await plane.delete(POD, "web-0")
    assert controller_of(plane.get(POD, "web-0"))["name"] == "web"


@on_control_plane
async def test_a_set_that_is_made_again_adopts_its_orphans_without_a_restart(plane):
    await start(plane)
    uids = [each["metadata"]["uid"] for each in plane.list(POD)]
    await plane.delete(STATEFUL_SET, propagation="Orphan")
    await plane.create(stateful_set(replicas=2, volumeClaimTemplates=[DATA]))
    assert [each["metadata"]["uid"] for each in plane.active_pods()] == uids
    assert plane.get(STATEFUL_SET)["status"]["updatedReplicas"] == 2 and len(plane.list(CONTROLLER_REVISION)) == 1


@on_control_plane
async def test_a_pod_that_keeps_failing_is_replaced_ever_more_slowly(plane):
    await plane.create(stateful_set(replicas=1))
    await plane.patch(POD, "web-0", "status", status={"phase": "Failed"})
    for pause in (1, 2, 4):
        await plane.patch(POD, "web-0", "status", status={"phase": "Failed"})
        await asyncio.sleep(pause - 0.5)
        assert plane.get(POD, "web-0")["status"]["phase"] == "Failed"
        await asyncio.sleep(0.5)
        assert plane.get(POD, "web-0")["status"]["phase"] == "Pending"


@on_control_plane
async def test_a_name_too_long_for_its_label_makes_no_pod_as_on_kubernetes(plane):
    await plane.create(stateful_set("w" * 55))
    assert not names(plane) and "must be no more than 63" in plane.events("FailedCreate")[0]


@on_control_plane
async def test_a_raised_quota_takes_effect_at_once(plane):
    quota = manifest("ResourceQuota", "web", spec={"hard": {"pods": "1"}})
    await plane.create(quota, stateful_set(podManagementPolicy="Parallel"))
    await asyncio.sleep(100)
    assert names(plane) == ["web-0"] and plane.get(STATEFUL_SET)["status"]["replicas"] == 1
    await plane.patch(QUOTA, spec={"hard": {"pods": "3"}})
    assert len(names(plane)) == 3


@on_control_plane
async def test_one_that_was_stored_under_looser_checks_says_why_it_does_not_run(plane):
    stored = clone(stateful_set(volumeClaimTemplates=[{"metadata": {"name": "data"}}]))
    stored["metadata"]["namespace"] = "default"
    await plane.api.create(stored)
    await asyncio.sleep(1)
    assert not names(plane) and "spec.volumeClaimTemplates[0].spec.accessModes" in plane.events("FailedCreate")[0]


@on_control_plane
async def test_a_budget_reads_the_scale(plane):
    await start(plane, 3)
    await plane.create(budget(maxUnavailable=1))
    assert plane.get(BUDGET)["status"]["disruptionsAllowed"] == 1
    await scale(plane, 5)  # only one more pod is made for now
    assert (plane.get(BUDGET)["status"]["expectedPods"], plane.get(BUDGET)["status"]["disruptionsAllowed"]) == (5, 0)


@on_control_plane
async def test_a_deletion_in_the_foreground_ends_though_a_scale_down_is_under_way(plane):
    await start(plane, **keeping(scaled="Delete"))
    await scale(plane, 0)
    await plane.delete(STATEFUL_SET, propagation="Foreground")
    await plane.finish_stopping()
    assert (names(plane, STATEFUL_SET), names(plane), names(plane, CLAIM)) == ([], [], [])

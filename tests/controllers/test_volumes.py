"""PersistentVolumeClaims and their volumes, from binding to reclaiming, on a whole simulated cluster."""

from asyncio import sleep

import pytest

from releve.model.errors import ApiError
from releve.model.kinds import CLAIM, STORAGE_CLASS, VOLUME
from releve.node.runtime import HostPath, Local, Provisioned
from tests.support.manifests import claim, manifest
from tests.support.node import on_virtual_clock, pod

ONCE = ["ReadWriteOnce"]


def volume(name="disk", size="1Gi", labels=None, **spec):
    source = {} if "local" in spec else {"hostPath": {"path": f"/srv/{name}"}}
    spec = {"accessModes": ONCE, "capacity": {"storage": size}, "storageClassName": "manual", **source, **spec}
    return manifest("PersistentVolume", name, {"labels": labels or {}}, spec=spec)


def on_node(node):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    affinity = {"required": {"nodeSelectorTerms": [term]}}
    return volume(node, local={"path": f"/mnt/{node}"}, nodeAffinity=affinity)


def storage_class(name="manual", provisioner="kubernetes.io/no-provisioner", **fields):
    return manifest("StorageClass", name, provisioner=provisioner, **fields)


def user(name="app", claim_name="data", **spec):
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": claim_name}}]
    return pod(name, {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}, volumes=volumes, **spec)


def mounted(b, name="app"):
    return b.runtime.pods[b.uid(name)].volumes["v"]


def phase(b, kind, name):
    return b.get(kind, name)["status"]["phase"]


async def settled(b, *objects):
    await b.apply(*objects)
    await sleep(1)


async def remove(b, kind, name):
    await b.api.delete(b.get(kind, name))
    await sleep(3)


@pytest.mark.parametrize("spec", [{"storageClassName": "manual"}, {}])
@on_virtual_clock()
async def test_a_claim_gets_the_volume_that_it_names_and_retain_keeps_the_files(b, spec):
    await settled(b, claim(volumeName="disk", **spec), user())
    assert phase(b, CLAIM, "data") == "Pending"
    assert "pod has unbound immediate PersistentVolumeClaims" in b.events("FailedScheduling")[-1]
    await b.apply(volume(size="5Gi", storageClassName=spec.get("storageClassName", "")))
    await b.until(b.ready)
    assert mounted(b) == HostPath("/srv/disk")
    assert b.get(CLAIM, "data")["status"]["capacity"] == {"storage": "5Gi"}
    await b.delete()
    await remove(b, CLAIM, "data")
    assert (phase(b, VOLUME, "disk"), b.runtime.removed_volumes) == ("Released", [])

    await settled(b, claim(volumeName="disk", **spec))
    assert b.events("FailedBinding")[-1] == 'volume "disk" already bound to a different claim.'
    await b.edit(VOLUME, "disk", lambda disk: disk["spec"].pop("claimRef"))
    await b.until(lambda: phase(b, CLAIM, "data") == phase(b, VOLUME, "disk") == "Bound")


@on_virtual_clock()
async def test_a_claim_takes_the_smallest_volume_that_fits_and_no_two_claims_share_one(b):
    fast = {"speed": "fast"}
    unfit = [
        volume("small", "1Mi", fast),
        volume("slow", "1Gi"),
        volume("other-class", "1Gi", fast, storageClassName="other"),
        volume("read-only", "1Gi", fast, accessModes=["ReadOnlyMany"]),
        volume("block", "1Gi", fast, volumeMode="Block"),
        volume("reserved", "1Gi", fast, claimRef={"namespace": "default", "name": "later"}),
    ]
    await settled(b, *unfit, volume("large", "9Gi", fast), volume("medium", "2Gi", fast))
    await settled(b, *(claim(name, storageClassName="manual", selector={"matchLabels": fast}) for name in "abc"))
    assert [b.get(CLAIM, name)["spec"].get("volumeName") for name in "abc"] == ["medium", "large", None]
    assert {phase(b, VOLUME, each["metadata"]["name"]) for each in unfit} == {"Available"}
    await settled(b, claim("later"))
    assert b.get(CLAIM, "later")["spec"]["volumeName"] == "reserved"


@pytest.mark.parametrize(
    ("spec", "reason", "message"),
    [
        ({"storageClassName": "manual", "volumeName": "disk"}, "VolumeMismatch", "requested PV is too small"),
        ({"storageClassName": "gp3"}, "ProvisioningFailed", '"gp3" not found'),
        ({"storageClassName": ""}, "FailedBinding", "no storage class is set"),
        ({"storageClassName": "ebs"}, "ExternalProvisioning", "'ebs.csi.aws.com'"),
        ({"dataSource": {"kind": "PersistentVolumeClaim", "name": "a"}}, "ProvisioningFailed", "spec.dataSource"),
        ({"volumeMode": "Block"}, "ProvisioningFailed", "spec.volumeMode"),
    ],
)
@on_virtual_clock()
async def test_a_claim_that_cannot_be_met_stays_pending_and_says_why(b, spec, reason, message):
    await settled(b, volume(size="1Mi"), storage_class("ebs", "ebs.csi.aws.com"), claim(**spec))
    [said] = b.events(reason)
    assert phase(b, CLAIM, "data") == "Pending" and message in said


@pytest.mark.parametrize("volume_goes_first", [False, True])
@pytest.mark.parametrize("policy", ["Delete", "Retain"])
@on_virtual_clock()
async def test_the_default_class_makes_a_folder_that_only_the_delete_policy_removes(b, policy, volume_goes_first):
    await b.start(claim(), user())
    folder, name = mounted(b), b.get(CLAIM, "data")["spec"]["volumeName"]
    assert b.get(CLAIM, "data")["spec"]["storageClassName"] == "standard"
    await b.edit(VOLUME, name, lambda made: made["spec"].update(persistentVolumeReclaimPolicy=policy))
    if volume_goes_first:
        await remove(b, VOLUME, name)
        assert phase(b, VOLUME, name) == "Bound"
    await b.delete()
    await remove(b, CLAIM, "data")
    if policy == "Retain" and not volume_goes_first:
        await remove(b, VOLUME, name)
    assert not b.api.list(VOLUME)
    assert set(b.runtime.removed_volumes) == ({folder} if policy == "Delete" else set())


@on_virtual_clock()
async def test_a_retained_folder_goes_to_the_next_claim_that_names_it(b):
    await b.start(storage_class("kept", "releve", reclaimPolicy="Retain"), claim(storageClassName="kept"), user())
    folder, name = mounted(b), b.get(CLAIM, "data")["spec"]["volumeName"]
    await b.delete()
    await remove(b, CLAIM, "data")
    await b.edit(VOLUME, name, lambda made: made["spec"].pop("claimRef"))
    await b.start(claim(storageClassName="kept", volumeName=name), user())
    assert mounted(b) == folder


@on_virtual_clock()
async def test_the_folder_of_a_pod_that_was_deleted_by_force_stays_until_the_pod_has_stopped(b):
    b.runtime.behave("app:1", stop_time=None)
    await b.start(claim(), user())
    await b.api.delete(b.get(CLAIM, "data"))
    await b.api.delete(b.pod(), 0)
    await sleep(1)
    assert b.runtime.pods and not b.runtime.removed_volumes
    await b.until(lambda: b.runtime.removed_volumes)


@pytest.mark.parametrize(("path", "goes"), [("/tmp/data", True), ("/srv/data", False), ("/tmp/.", False)])
@on_virtual_clock()
async def test_delete_removes_a_host_path_only_inside_tmp(b, path, goes):
    disk = volume(hostPath={"path": path}, persistentVolumeReclaimPolicy="Delete")
    await settled(b, disk, claim(storageClassName="manual"))
    await remove(b, CLAIM, "data")
    assert set(b.runtime.removed_volumes) == ({HostPath(path)} if goes else set())
    assert [each["status"]["phase"] for each in b.api.list(VOLUME)] == ([] if goes else ["Failed"])


@on_virtual_clock(nodes=3)
async def test_local_volumes_wait_for_their_pods_and_lead_them_to_their_nodes(b):
    delayed = storage_class(volumeBindingMode="WaitForFirstConsumer")
    await settled(b, delayed, on_node("node-2"), on_node("node-3"))
    await settled(b, *(claim(name, storageClassName="manual") for name in "abc"))
    assert {phase(b, CLAIM, name) for name in "abc"} == {"Pending"}
    await b.start(user("a", "a", nodeSelector={"kubernetes.io/hostname": "node-3"}))
    await b.apply(user("b", "b"), user("c", "c"))
    await sleep(5)
    assert (mounted(b, "a"), mounted(b, "b")) == (Local("/mnt/node-3"), Local("/mnt/node-2"))
    assert [b.pod(name)["spec"].get("nodeName") for name in "abc"] == ["node-3", "node-2", None]
    assert "3 node(s) didn't find available persistent volumes to bind" in b.events("FailedScheduling")[-1]


@on_virtual_clock()
async def test_only_a_provisioned_volume_grows_with_its_claim(b):
    await settled(b, claim(), volume(), claim("static", storageClassName="manual"))

    def grown(name):
        stored = b.get(CLAIM, name)
        return stored | {"spec": stored["spec"] | {"resources": {"requests": {"storage": "2Gi"}}}}

    await settled(b, grown("data"))
    assert b.get(CLAIM, "data")["status"]["capacity"] == {"storage": "2Gi"}
    with pytest.raises(ApiError, match="only dynamically provisioned pvc can be resized"):
        await b.apply(grown("static"))


@pytest.mark.parametrize(("named", "policy"), [(None, "Delete"), ("disk", "Retain")])
@on_virtual_clock()
async def test_a_claim_that_the_first_release_bound_keeps_its_folder(b, named, policy):
    await b.kill_control()
    await b.apply(volume(), claim(storageClassName="manual"))
    uid = b.get(CLAIM, "data")["metadata"]["uid"]
    await b.edit(CLAIM, "data", lambda old: old["spec"].update(volumeName=named or f"pvc-{uid}"))
    await b.api.update_status(b.get(CLAIM, "data") | {"status": {"phase": "Bound"}})
    await b.apply(user(nodeName="node-1"))
    await b.start_control()
    await b.until(b.ready)
    assert mounted(b) == Provisioned(uid)
    assert b.get(VOLUME, f"pvc-{uid}")["spec"]["persistentVolumeReclaimPolicy"] == policy
    assert (phase(b, VOLUME, "disk"), len(b.events("VolumeMismatch"))) == ("Available", bool(named))


@on_virtual_clock()
async def test_a_claim_whose_volume_was_removed_by_force_is_lost_and_gets_no_empty_one(b):
    await settled(b, volume(), claim(storageClassName="manual"))
    await remove(b, VOLUME, "disk")
    await b.edit(VOLUME, "disk", lambda disk: disk["metadata"].pop("finalizers"))
    await sleep(1)
    assert (phase(b, CLAIM, "data"), b.api.list(VOLUME)) == ("Lost", [])


@on_virtual_clock()
async def test_the_users_own_default_class_is_not_displaced_at_the_next_start(b):
    await remove(b, STORAGE_CLASS, "standard")
    mine = storage_class("mine", "releve")
    mine["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    await b.apply(mine)
    await b.restart_control()
    assert [each["metadata"]["name"] for each in b.api.list(STORAGE_CLASS)] == ["mine"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"hostPath": None}, "must specify a volume type"),
        ({"local": {"path": "/mnt"}}, "Local volume requires node affinity"),
        ({"hostPath": {"path": "/tmp/../etc"}}, "must not contain '..'"),
        ({"hostPath": None, "csi": {"driver": "releve", "volumeHandle": "../images"}}, "spec.csi.volumeHandle"),
    ],
)
@on_virtual_clock()
async def test_a_volume_that_is_not_valid_is_refused(b, spec, message):
    with pytest.raises(ApiError, match=message):
        await b.apply(volume(**spec))

"""The garbage collector, and the life of a namespace."""

from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE, NODE, POD, REPLICA_SET, SERVICE_ACCOUNT
from releve.model.objects import Key, condition, controller_of, is_terminating
from releve.reconcile.ownership import reference_to
from releve.reconcile.writes import with_metadata
from tests.support.control_plane import deployment, node, on_control_plane, service
from tests.support.manifests import manifest, name_of


def remaining(plane):
    return [len(plane.list(kind)) for kind in (DEPLOYMENT, REPLICA_SET, POD)]


def owned_by(*owners):
    return {"ownerReferences": [reference_to(each) | {"controller": False} for each in owners]}


def config_maps(plane):
    return sorted(map(name_of, plane.list(CONFIG_MAP)))


@on_control_plane
async def test_in_the_background_the_owner_goes_first(plane):
    await plane.create(node("one"), deployment())
    await plane.delete(DEPLOYMENT)
    assert remaining(plane) == [0, 0, 3] and not plane.active_pods()


@on_control_plane
async def test_in_the_foreground_the_owner_goes_last(plane):
    await plane.create(node("one"), deployment())
    await plane.delete(DEPLOYMENT, propagation="Foreground")
    assert remaining(plane) == [1, 1, 3] and not plane.active_pods()
    await plane.finish_stopping()
    assert remaining(plane) == [0, 0, 0]


@on_control_plane
async def test_orphans_stay_and_are_adopted_again(plane):
    await plane.create(node("one"), deployment())
    pods = plane.list(POD)
    await plane.delete(DEPLOYMENT, propagation="Orphan")
    assert remaining(plane) == [0, 1, 3] and not controller_of(plane.list(REPLICA_SET)[0])
    await plane.create(deployment())
    assert controller_of(plane.list(REPLICA_SET)[0])["uid"] == plane.get(DEPLOYMENT)["metadata"]["uid"]
    assert plane.list(POD) == pods


@on_control_plane
async def test_one_owner_is_enough_even_if_it_is_terminating(plane):
    await plane.create(
        manifest("ConfigMap", "a"), manifest("ConfigMap", "b", metadata={"finalizers": ["example.com/hold"]})
    )
    await plane.create(manifest("ConfigMap", "child", metadata=owned_by(*plane.list(CONFIG_MAP))))
    await plane.delete(CONFIG_MAP, "a")
    await plane.delete(CONFIG_MAP, "b")
    assert [each["name"] for each in plane.get(CONFIG_MAP, "child")["metadata"]["ownerReferences"]] == ["b"]
    await plane.patch(CONFIG_MAP, "b", metadata={"finalizers": None})
    assert not config_maps(plane)


@on_control_plane
async def test_a_namesake_is_no_owner_and_an_unknown_kind_is_no_proof_of_absence(plane):
    await plane.create(manifest("ConfigMap", "parent"))
    impostor = reference_to(plane.get(CONFIG_MAP, "parent")) | {"uid": "another"}
    for name, owner in {"misled": impostor, "foreign": impostor | {"kind": "Flock"}}.items():
        await plane.create(manifest("ConfigMap", name, metadata={"ownerReferences": [owner]}))
    await plane.create(node("one") | {"metadata": {"name": "one", "ownerReferences": [impostor]}})
    assert config_maps(plane) == ["foreign", "parent"] and plane.get(NODE, "one")


@on_control_plane
async def test_objects_that_own_each_other_can_be_deleted_in_the_foreground(plane):
    await plane.create(manifest("ConfigMap", "a"))
    await plane.create(manifest("ConfigMap", "b", metadata=owned_by(plane.get(CONFIG_MAP, "a"))))
    await plane.patch(CONFIG_MAP, "a", metadata=owned_by(plane.get(CONFIG_MAP, "b")))
    await plane.delete(CONFIG_MAP, "a", propagation="Foreground")
    assert not config_maps(plane)


@on_control_plane
async def test_a_namespace_is_emptied_pods_first_and_says_what_holds_it(plane):
    held = manifest("ConfigMap", "held", metadata={"finalizers": ["example.com/hold"]})
    content = [
        each | {"metadata": each["metadata"] | {"namespace": "team"}} for each in (deployment(), service(), held)
    ]
    await plane.create(node("one"), manifest("Namespace", "team"), *content)
    await plane.delete(NAMESPACE, "team")
    assert list(map(is_terminating, plane.api.list(POD))) == [True] * 3
    assert not is_terminating(plane.api.get(CONFIG_MAP, Key("team", "held")))

    await plane.finish_stopping()
    assert [
        condition(plane.get(NAMESPACE, "team"), f"Namespace{what}Remaining")["message"]
        for what in ("Content", "Finalizers")
    ] == [
        "Some resources are remaining: configmaps. has 1 resource instances",
        "Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances",
    ]
    await plane.api.update(with_metadata(plane.api.get(CONFIG_MAP, Key("team", "held")), finalizers=[]))
    await plane.finish_stopping()
    assert not plane.get(NAMESPACE, "team") and not plane.api.list(DEPLOYMENT)


@on_control_plane
async def test_the_default_service_account_comes_back(plane):
    await plane.create()
    first = plane.get(SERVICE_ACCOUNT, "default")
    await plane.delete(SERVICE_ACCOUNT, "default")
    assert plane.get(SERVICE_ACCOUNT, "default")["metadata"]["uid"] != first["metadata"]["uid"]

"""The life of a CustomResourceDefinition, and of the objects of its kind."""

import asyncio

import pytest

from releve.apiserver.requests import DeleteOptions, PatchType, Query, WriteOptions
from releve.model.kinds import CONFIG_MAP, DEFINITION, KINDS, NAMESPACE, QUOTA
from releve.model.objects import Key, condition
from tests.support.apiserver import refusal
from tests.support.control_plane import MOMENT, on_control_plane
from tests.support.definitions import definition, fields, version
from tests.support.manifests import manifest

WIDGETS = "widgets.example.com"
HELD = {"finalizers": ["example.com/hold"]}


def served(plane, plural="widgets", at="v1"):
    return plane.server.custom_kinds.get((f"example.com/{at}", plural))


async def add_widget(plane, name="one", namespace="default", metadata=None, **parts):
    widget = manifest("Widget", name, metadata, apiVersion="example.com/v1", **parts)
    return (await plane.server.create(served(plane), namespace, widget, WriteOptions())).object


def part_of(owner):
    reference = {"apiVersion": "example.com/v1", "kind": "Widget", "name": "one", "uid": owner["metadata"]["uid"]}
    return manifest("ConfigMap", "part", metadata={"ownerReferences": [reference]})


@on_control_plane
async def test_a_definition_waits_for_its_objects_and_takes_what_they_own(plane):
    await plane.create(definition())
    kind = served(plane)
    await plane.create(part_of(await add_widget(plane, metadata=HELD)))
    await plane.delete(DEFINITION, WIDGETS)
    assert condition(plane.get(DEFINITION, WIDGETS), "Terminating")["status"] == "True"
    assert (await refusal(add_widget(plane, "late"))).code == 403

    await plane.patch(kind, "one", metadata={"finalizers": None})
    assert not (plane.get(DEFINITION, WIDGETS) or served(plane) or plane.get(CONFIG_MAP, "part"))
    assert (
        await refusal(plane.server.create(kind, "default", {"metadata": {"name": "a"}}, WriteOptions()))
    ).code == 404


@on_control_plane
async def test_a_definition_that_is_forced_out_leaves_no_object_behind(plane):
    await plane.create(definition())
    await plane.create(part_of(await add_widget(plane, metadata=HELD)))
    await plane.delete(DEFINITION, WIDGETS)
    await plane.patch(DEFINITION, WIDGETS, metadata={"finalizers": None})
    assert not plane.get(CONFIG_MAP, "part")
    await plane.create(definition())
    assert plane.list(served(plane)) == []


@on_control_plane
async def test_a_name_in_use_is_refused_until_it_is_free(plane):
    await plane.create(definition(), definition(names={"kind": "Widget", "plural": "gadgets", "singular": "gadget"}))
    assert condition(plane.get(DEFINITION, "gadgets.example.com"), "NamesAccepted")["status"] == "False"
    assert not served(plane, "gadgets")
    await plane.delete(DEFINITION, WIDGETS)
    assert served(plane, "gadgets").name == "Widget"


@on_control_plane
async def test_custom_objects_count_under_a_quota_and_go_with_their_namespace(plane):
    await plane.create(definition(), manifest("Namespace", "team"))
    await add_widget(plane, namespace="team")
    await plane.create(
        manifest("ResourceQuota", "few", metadata={"namespace": "team"}, spec={"hard": {f"count/{WIDGETS}": "1"}})
    )
    assert plane.api.get(QUOTA, Key("team", "few"))["status"]["used"] == {f"count/{WIDGETS}": "1"}
    assert "exceeded quota" in (await refusal(add_widget(plane, "two", "team"))).message
    await plane.delete(NAMESPACE, "team")
    assert not (plane.get(NAMESPACE, "team") or plane.api.list(served(plane)))


@on_control_plane
async def test_a_watch_sees_every_version_and_ends_when_the_definition_changes(plane):
    await plane.create(definition(version(), version("v2")))

    async def watch():
        batches = plane.server.watch(served(plane, at="v2"), Query())
        return [(event.type, event.object["apiVersion"]) async for batch in batches for event in batch]

    watching = asyncio.create_task(watch())
    await asyncio.sleep(MOMENT)
    await add_widget(plane)
    await plane.delete(DEFINITION, WIDGETS)
    assert watching.result() == [("ADDED", "example.com/v2"), ("DELETED", "example.com/v2")]


@on_control_plane
async def test_what_is_not_run_is_said(plane):
    schema = fields(spec=fields() | {"x-kubernetes-validations": [{"rule": "false"}]})
    crd = definition(version(schema=schema), version("v2"), conversion={"strategy": "Webhook"})
    cel, webhook = (await plane.server.create(DEFINITION, "", crd, WriteOptions())).warnings
    assert "does not run CEL" in cel and "conversion webhooks" in webhook
    await asyncio.sleep(MOMENT)
    written = await plane.server.create(served(plane), "default", {"metadata": {"name": "a"}}, WriteOptions())
    assert "does not run CEL" in written.warnings[0] and not served(plane, at="v2")


@on_control_plane
async def test_a_custom_kind_named_like_a_built_in_one_gets_none_of_its_rules(plane):
    body = {"metadata": {"name": "a.b"}, "spec": {"template": 1, "replicas": "x", "jobTemplate": []}, "status": 7}
    for name in sorted({kind.name for kind in KINDS}):
        await plane.create(definition(kind=name))
        kind, key = served(plane, f"{name.lower()}s"), Key("default", "a.b")
        created = await plane.server.create(kind, "default", body, WriteOptions())
        patched = await plane.server.patch(kind, key, PatchType.MERGE, {"spec": {"selector": 2}}, WriteOptions())
        assert (created.object["spec"], created.warnings, patched.object["status"]) == (body["spec"], [], 7), name
        assert (await plane.server.delete(kind, key, DeleteOptions()))["kind"] == "Status"


@pytest.mark.parametrize(("schema", "established"), [(fields(), "True"), ({"properties": 1}, "False")])
@on_control_plane
async def test_a_definition_that_an_older_release_only_stored_is_served_if_it_is_valid(plane, schema, established):
    stored = definition(version(schema=schema))
    stored["metadata"]["uid"] = "old"
    stored["metadata"]["generation"] = 1
    stored["status"] = {"conditions": None, "acceptedNames": {"plural": "", "kind": ""}, "storedVersions": None}
    await plane.store.transact(lambda: plane.store.stage(DEFINITION, Key("", WIDGETS), stored))
    await asyncio.sleep(MOMENT)
    assert condition(plane.get(DEFINITION, WIDGETS), "Established")["status"] == established
    assert bool(served(plane)) == (established == "True")
    await plane.delete(DEFINITION, WIDGETS)
    assert not plane.get(DEFINITION, WIDGETS)

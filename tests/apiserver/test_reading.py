import asyncio

import pytest

from releve.apiserver import history, watches
from releve.apiserver.requests import DeleteOptions, PatchType, Query, WriteOptions
from releve.model.errors import ApiError
from releve.model.kinds import CONFIG_MAP, SERVICE
from releve.model.objects import Key
from releve.model.selectors import Selector
from tests.support.apiserver import create, on_virtual_time, serve
from tests.support.manifests import config_map

WATCHED = {"labels": {"watched": "yes"}}
INITIAL_EVENTS = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan", "allowWatchBookmarks": "true"}


def query(**parameters):
    return Query.parse(CONFIG_MAP, "default", {name: str(value) for name, value in parameters.items()})


def names(objects):
    return [each["metadata"]["name"] for each in objects]


def told(events):
    return [f"{event.type} {event.object['metadata'].get('name', '')}".strip() for event in events]


def version_now(server):
    return server.list(CONFIG_MAP, Query())["metadata"]["resourceVersion"]


async def change(server, name, **metadata):
    await server.patch(CONFIG_MAP, Key("default", name), PatchType.MERGE, {"metadata": metadata}, WriteOptions())


async def churn(server, count):
    await asyncio.gather(*(create(server, config_map("", {"generateName": "churn-"})) for _ in range(count)))


@on_virtual_time
async def test_a_watch_follows_objects_into_and_out_of_its_selector_live_and_when_resumed():
    server = await serve()
    await asyncio.gather(create(server, config_map("first", WATCHED)), create(server, config_map("second")))
    start, live = version_now(server), server.watch(CONFIG_MAP, query(labelSelector="watched"))
    assert told(await anext(live)) == ["ADDED first"]

    await change(server, "second", annotations={"note": "unseen"})
    await change(server, "second", **WATCHED)
    await change(server, "second", **WATCHED)
    await change(server, "second", annotations={"note": "seen"})
    await change(server, "first", labels=None)
    await server.delete(CONFIG_MAP, Key("default", "second"), DeleteOptions())

    events = await anext(live)
    assert told(events) == ["ADDED second", "MODIFIED second", "DELETED first", "DELETED second"]
    assert [int(event.object["metadata"]["resourceVersion"]) - int(start) for event in events] == [2, 3, 4, 5]
    assert await anext(server.watch(CONFIG_MAP, query(labelSelector="watched", resourceVersion=start))) == events


@on_virtual_time
async def test_initial_events_end_with_a_bookmark_and_more_come_until_the_timeout():
    server = await serve()
    await create(server, config_map())
    opening, *later = [batch async for batch in server.watch(CONFIG_MAP, query(**INITIAL_EVENTS, timeoutSeconds=90))]

    assert told(opening) == ["ADDED settings", "BOOKMARK"]
    ended = {"resourceVersion": version_now(server), "annotations": {"k8s.io/initial-events-end": "true"}}
    assert opening[-1].object["metadata"] == ended
    assert list(map(told, later)) == [["BOOKMARK"], ["BOOKMARK"]]
    assert asyncio.get_running_loop().time() == 90


@on_virtual_time
async def test_only_the_kind_that_outran_the_history_expires():
    server = await serve()
    start = version_now(server)
    await churn(server, history.KEPT_CHANGES + 1)

    [[error]] = [batch async for batch in server.watch(CONFIG_MAP, query(resourceVersion=start))]
    assert (error.type, error.object["code"], error.object["reason"]) == ("ERROR", 410, "Expired")
    assert await anext(server.watch(SERVICE, query(resourceVersion=start))) == []


@on_virtual_time
async def test_a_client_that_is_ahead_of_the_server_is_told_so():
    [error] = await anext((await serve()).watch(CONFIG_MAP, query(resourceVersion=10**6)))
    assert error.object["details"]["causes"][0]["reason"] == "ResourceVersionTooLarge"


@on_virtual_time
async def test_a_slow_watcher_is_dropped_and_the_others_miss_nothing(monkeypatch):
    monkeypatch.setattr(watches, "BACKLOG_EVENTS", 25)
    server = await serve()
    slow, quick, received = server.watch(CONFIG_MAP, query()), server.watch(CONFIG_MAP, query(**INITIAL_EVENTS)), 0
    await asyncio.gather(anext(slow), anext(quick))
    for _ in range(3):
        await churn(server, 10)
        received += len(await anext(quick))
    assert (received, [batch async for batch in slow]) == (30, [])


@on_virtual_time
async def test_pages_show_one_moment_whatever_is_written_meanwhile():
    server = await serve()
    await asyncio.gather(*(create(server, config_map(name)) for name in "ecabd"))
    whole, first = server.list(CONFIG_MAP, query()), server.list(CONFIG_MAP, query(limit=2))
    assert (names(first["items"]), first["metadata"]["remainingItemCount"]) == (["a", "b"], 3)

    await create(server, config_map("cc"))
    await change(server, "c", **WATCHED)
    await server.delete(CONFIG_MAP, Key("default", "d"), DeleteOptions())
    following = query(limit=3, **{"continue": first["metadata"]["continue"]})
    assert server.list(CONFIG_MAP, following) == {**whole, "items": whole["items"][2:]}

    await churn(server, history.KEPT_CHANGES)
    with pytest.raises(ApiError, match="continue parameter is too old"):
        server.list(CONFIG_MAP, following)


@pytest.mark.parametrize("parameters", [{"continue": "é"}, {"continue": "e30="}, {"limit": "x"}, {"limit": "9" * 5000}])
@on_virtual_time
async def test_unreadable_parameters_are_a_bad_request(parameters):
    server = await serve()
    with pytest.raises(ApiError) as raised:
        server.list(CONFIG_MAP, query(**parameters))
    assert raised.value.code == 400


@on_virtual_time
async def test_the_indexes_follow_labels_and_owners():
    server, selector = await serve(), Selector.equal_to(WATCHED["labels"])
    owned = {"ownerReferences": [{"apiVersion": "v1", "kind": "Secret", "name": "owner", "uid": "u"}]}
    await create(server, config_map("a", WATCHED | owned))
    await create(server, config_map("b", {**WATCHED, "namespace": "kube-system"}))
    assert names(server.local.list(CONFIG_MAP, selector=selector)) == ["a", "b"]
    assert names(server.local.list(CONFIG_MAP, "default", selector)) == names(server.local.dependents("u")) == ["a"]

    await change(server, "a", labels={"watched": "no"}, ownerReferences=None)
    assert names(server.local.list(CONFIG_MAP, selector=selector)) == ["b"]
    assert server.local.dependents("u") == []


@on_virtual_time
async def test_a_collection_is_deleted_by_selector():
    server = await serve()
    await asyncio.gather(create(server, config_map("a", WATCHED)), create(server, config_map("b")))
    deleted = await server.delete_collection(CONFIG_MAP, query(labelSelector="watched"), DeleteOptions())
    assert (names(deleted["items"]), names(server.local.list(CONFIG_MAP))) == (["a"], ["b"])

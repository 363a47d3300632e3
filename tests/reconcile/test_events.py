import asyncio

from releve.model.kinds import EVENT, NAMESPACE
from releve.reconcile.events import KEPT_EVENTS, KEPT_SECONDS
from tests.support.control_plane import on_control_plane
from tests.support.manifests import name_of


async def record(plane, *messages, reason="Seen"):
    for message in messages:
        plane.context.events.normal("test", plane.get(NAMESPACE, "default"), reason, message)
    await asyncio.sleep(1)


def counted(plane):
    return [(each["message"], each["count"]) for each in plane.list(EVENT)]


@on_control_plane
async def test_a_repeated_event_raises_the_count_of_the_first(plane):
    await record(plane, "again", "again")
    await record(plane, "again")
    [event] = plane.list(EVENT)
    assert event["count"] == 3 and event["firstTimestamp"] < event["lastTimestamp"]


@on_control_plane
async def test_many_similar_events_are_combined(plane):
    for number in range(12):
        await record(plane, str(number))
    assert counted(plane)[-2:] == [("8", 1), ("(combined from similar events): 11", 3)]


@on_control_plane
async def test_old_and_surplus_events_go_when_a_new_one_comes(plane):
    await record(plane, "old")
    await asyncio.sleep(KEPT_SECONDS + 1)
    assert counted(plane) == [("old", 1)]
    await record(plane, "new")
    assert counted(plane) == [("new", 1)]
    for number in range(KEPT_EVENTS):
        await record(plane, "more", reason=f"Reason{number}")
    assert counted(plane) == [("more", 1)] * KEPT_EVENTS


@on_control_plane
async def test_the_events_of_one_second_sort_by_name_as_they_happened(plane):
    await record(plane, "one", "two", "three", "four")
    assert [each["message"] for each in sorted(plane.list(EVENT), key=name_of)] == ["one", "two", "three", "four"]

import asyncio

import pytest

from releve.model.errors import ApiError
from releve.reconcile.queue import WorkQueue
from releve.reconcile.writes import together
from releve.sim import loop


def starts(sync, additions, seconds=100, **options):
    """When each sync began, given when keys are added."""
    began = []

    async def noted(key):
        began.append((round(asyncio.get_running_loop().time(), 3), key))
        return await sync(len(began))

    async def main():
        queue = WorkQueue("test", noted, **options)
        for when, key in additions:
            asyncio.get_running_loop().call_later(when, queue.add, key)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(queue.run(), seconds)

    loop.run(main())
    return began


def test_a_key_added_during_its_sync_is_synced_once_more_afterwards():
    assert starts(lambda _: asyncio.sleep(5), [(0, "a"), (1, "a"), (2, "a"), (3, "b")]) == [
        (0, "a"),
        (3, "b"),
        (5, "a"),
    ]


def test_no_more_keys_are_synced_at_once_than_there_are_workers():
    began = starts(lambda _: asyncio.sleep(5), [(0, key) for key in "abcde"], workers=2)
    assert [when for when, _ in began] == [0, 0, 5, 5, 10]


def test_each_sync_replaces_the_timer_of_the_one_before():
    began = starts(lambda count: asyncio.sleep(0, 10 if count < 3 else None), [(0, "a"), (4, "a")])
    assert [when for when, _ in began] == [0, 4, 14]


def test_failures_are_retried_after_growing_delays_and_a_bug_is_logged(caplog):
    async def sync(count):
        if count < 4:
            raise ApiError(409, "Conflict", "stale") if count < 3 else KeyError("bug")

    assert [when for when, _ in starts(sync, [(0, "a")])] == [0, 0.005, 0.015, 0.035]
    assert [record.exc_info[0] for record in caplog.records] == [KeyError]


def test_writes_sent_together_all_end_before_an_error_is_raised():
    ended = []

    async def write(seconds):
        await asyncio.sleep(seconds)
        ended.append(seconds)
        raise ApiError(409, "Conflict", str(seconds))

    with pytest.raises(ApiError, match="2"):
        loop.run(together(map(write, [2, 1, 3])))
    assert ended == [1, 2, 3]

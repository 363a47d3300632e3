import asyncio
from datetime import UTC, datetime

import pytest

from releve.apiserver.requests import PatchType, WriteOptions
from releve.controllers.cronjob.decision import SCHEDULED_FOR
from releve.model.kinds import CRON_JOB, JOB
from releve.model.objects import Key
from releve.reconcile.ownership import reference_to
from tests.support.manifests import cron_job, job
from tests.support.node import on_virtual_clock


def set_clock(sim, utc):
    sim.sim.clock_offset += datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp() - sim.now()


async def schedule(sim, start="2025-06-01 11:59:30", seconds=2, exit_code=0, **fields):
    """Returns a list that grows by the time for which each new Job was scheduled."""
    set_clock(sim, start)
    sim.runtime.behave("task:1", exits_after=seconds, exit_code=exit_code)
    runs, stage = [], sim.store.stage

    def noting(kind, key, after):
        if kind is JOB and not sim.store.latest(kind, key):
            runs.append(after["metadata"].get("annotations", {}).get(SCHEDULED_FOR, "")[11:].removesuffix(":00Z"))
        stage(kind, key, after)

    sim.store.stage = noting
    await sim.apply(cron_job(**fields))
    return runs


async def patch(sim, **spec):
    await sim.server.patch(CRON_JOB, Key("default", "report"), PatchType.MERGE, {"spec": spec}, WriteOptions())


def status(sim):
    return sim.get(CRON_JOB, "report")["status"]


@pytest.mark.parametrize(("exit_code", "kept"), [(0, 3), (1, 1)])
@on_virtual_clock()
async def test_it_runs_on_each_minute_and_keeps_a_history(sim, exit_code, kept):
    runs = await schedule(sim, exit_code=exit_code, template=job(backoffLimit=0))
    await asyncio.sleep(300)
    assert runs == ["12:00", "12:01", "12:02", "12:03", "12:04"]
    created = [each["metadata"]["creationTimestamp"][11:16] for each in sim.api.list(JOB)]
    assert created == runs[-kept:]
    assert (status(sim)["lastScheduleTime"], "lastSuccessfulTime" in status(sim)) == ("2025-06-01T12:04:00Z", kept == 3)
    assert len(sim.events("SawCompletedJob")) == 5


@pytest.mark.parametrize(
    ("policy", "started", "running"),
    [
        ("Allow", ["12:00", "12:01", "12:02"], 2),
        ("Forbid", ["12:00", "12:02"], 1),
        ("Replace", ["12:00", "12:01", "12:02"], 1),
    ],
)
@on_virtual_clock()
async def test_the_concurrency_policy_decides_on_a_run_that_overlaps(sim, policy, started, running):
    runs = await schedule(sim, seconds=130, concurrencyPolicy=policy)
    await asyncio.sleep(180)
    assert (runs, len(status(sim)["active"])) == (started, running)


@pytest.mark.parametrize(("fields", "made_up"), [({}, ["15:00"]), ({"startingDeadlineSeconds": 600}, [])])
@on_virtual_clock()
async def test_of_the_missed_runs_only_the_last_is_made_up_for_and_only_in_time(sim, fields, made_up):
    runs = await schedule(sim, schedule="@hourly", suspend=True, **fields)
    set_clock(sim, "2035-06-01 15:20")
    await patch(sim, suspend=False)
    await asyncio.sleep(120)
    assert runs == made_up


@on_virtual_clock()
async def test_no_run_is_doubled_by_a_restart_or_by_the_clock_going_back(sim):
    runs = await schedule(sim, successfulJobsHistoryLimit=0)
    await asyncio.sleep(100)
    await sim.restart_control()
    set_clock(sim, "2025-06-01 11:59:30")
    await asyncio.sleep(160)
    assert runs == ["12:00", "12:01", "12:02"]


@on_virtual_clock()
async def test_a_machine_that_slept_runs_within_a_minute(sim):
    runs = await schedule(sim, schedule="0 20 * * *")
    await asyncio.sleep(1)
    set_clock(sim, "2025-06-01 20:30")
    await asyncio.sleep(60)
    assert runs == ["20:00"]


@pytest.mark.parametrize(
    ("start", "run"), [("2025-03-30 00:00", "03:00:00+02:00"), ("2025-10-26 00:00", "02:30:00+02:00")]
)
@on_virtual_clock()
async def test_a_change_of_summer_time_neither_drops_nor_doubles_a_run(sim, start, run):
    runs = await schedule(sim, start, schedule="30 2 * * *", timeZone="Europe/Paris")
    await asyncio.sleep(3 * 3600)
    assert runs == [run]


@on_virtual_clock()
async def test_a_job_made_by_hand_is_no_scheduled_run(sim):
    runs = await schedule(sim, concurrencyPolicy="Forbid")
    by_hand = job("now", "endless:1")
    by_hand["metadata"]["ownerReferences"] = [reference_to(sim.get(CRON_JOB, "report"))]
    await sim.apply(by_hand)
    await asyncio.sleep(40)
    assert runs == ["", "12:00"] and "active" not in status(sim)


@on_virtual_clock()
async def test_between_runs_it_writes_nothing(sim):
    await schedule(sim, schedule="@daily")
    await asyncio.sleep(5)
    revision = sim.store.revision
    await asyncio.sleep(3600)
    assert sim.store.revision == revision

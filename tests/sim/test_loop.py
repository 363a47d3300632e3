import asyncio

import pytest

from releve.model.kinds import POD
from releve.sim import loop
from releve.sim.cluster import simulated
from tests.support.node import http, pod, service


def test_timeouts_and_sleeps_take_virtual_time_only():
    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(86_400):
                await asyncio.sleep(10**9)
        return loop.wall_clock() - loop.EPOCH

    assert loop.run(main()) == 86_400


def test_timers_still_fire_when_a_year_has_passed(monkeypatch):
    monkeypatch.setattr(loop, "MOST_STEPS_PER_INSTANT", 100)
    assert loop.run(asyncio.sleep(365 * 86_400, "woken")) == "woken"


def test_a_deadlock_is_an_error():
    with pytest.raises(RuntimeError, match="no timer is set"):
        loop.run(asyncio.Event().wait())


def test_a_hot_loop_is_an_error(monkeypatch):
    async def spin():
        while True:
            await asyncio.sleep(0)

    monkeypatch.setattr(loop, "MOST_STEPS_PER_INSTANT", 100)
    with pytest.raises(RuntimeError, match="hot loop"):
        loop.run(spin())


def test_a_seed_decides_everything():
    async def play(seed):
        async with simulated(nodes=3, seed=seed) as sim:
            await sim.apply(service(), *(pod(name, {"readinessProbe": http()}) for name in "abc"))
            await asyncio.sleep(5)
            return list(sim.api.list(POD)), sim.moments

    assert loop.run(play(1)) == loop.run(play(1)) != loop.run(play(2))

import asyncio

import pytest

from releve.reconcile.pacing import LONGEST_REST, RUSH, paced
from releve.sim import loop


@pytest.mark.parametrize(
    ("unready", "writing", "rest"),
    [(RUSH, 1, 0), (RUSH + 1, 0, 0), (RUSH + 1, 0.001, 0.05), (RUSH + 1, 1, LONGEST_REST)],
)
def test_a_writer_rests_only_in_a_rush_and_by_how_long_it_wrote(unready, writing, rest):
    async def write():
        async with paced(unready):
            await asyncio.sleep(writing)
        return asyncio.get_running_loop().time()

    assert loop.run(write()) == pytest.approx(writing + rest)

"""Fewer writes while many pods start at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

RUSH = 20  # with no more pods than this to come, each is reported at once, so the end of a rollout never waits
REST_PER_SECOND_WRITING, LONGEST_REST = 50, 0.1


@asynccontextmanager
async def paced(unready_pods: int) -> AsyncIterator[None]:
    """In a rush, rest after the block's writes, so that the changes of that time share the next ones.

    The rest follows the time that they took, so a plan, whose writes take none, is not slowed.
    """
    clock = asyncio.get_running_loop().time
    began = clock()
    yield
    if unready_pods > RUSH and (took := clock() - began):
        await asyncio.sleep(min(took * REST_PER_SECOND_WRITING, LONGEST_REST))

"""Choosing a strategy's steps for this release, and taking them on the cluster."""

import asyncio
from collections.abc import Sequence

from releve.client.api import Client
from releve.deploy.journal import require_right_to_delete
from releve.deploy.outcome import ReleaseFailed, Report
from releve.deploy.preview import Preview
from releve.deploy.rollouts import Follower, pods_of
from releve.model.errors import ApiError
from releve.model.kinds import DEPLOYMENT
from releve.model.objects import key_of
from releve.model.pods import is_finished
from releve.model.types.meta import Json
from releve.release.apply import DRY_RUN, Applied, explained
from releve.release.objects import Release
from releve.release.stages import Stages, stages_of
from releve.release.staging import is_copy
from releve.release.steps import Step, take
from releve.release.strategies import Strategy
from releve.release.tasks import at_most

_POLL_SECONDS = 0.25


async def choose_stages(
    client: Client, preview: Preview, asked: Strategy, is_journaled: bool, report: Report
) -> Stages:
    """Raises ReleaseFailed if the strategy that was asked for cannot be followed."""
    stages = stages_of(preview.change, asked, by_helm=Release(preview.owners))
    for each in stages.left_out:
        report.say(each)
        report.unverified(each)
    if asked.copies_pods and not preview.change.has_earlier_version:
        report.say(f"There is no earlier version, so --strategy {asked.name} has nothing to run beside.")
    if not stages.staged:
        return stages
    why = stages.impossible or await _why_refused(client, stages.copies)
    if why := why or ("" if is_journaled else "a run that was killed could not be undone without its journal"):
        if asked.copies_pods:
            raise ReleaseFailed(f"cannot deploy by {stages.strategy.name}: {why}")
        report.unverified(f"requests may be lost as a Service moves, since blue-green is not possible: {why}")
        return Stages()
    if stages.forced:
        report.say(stages.forced)
    return stages


async def _why_refused(client: Client, copies: Sequence[Json]) -> str:
    try:
        for copy in copies:
            await require_right_to_delete(client, *await client.locate(copy))
            await client.create(copy, DRY_RUN)
    except ApiError as error:
        return explained(error)
    return ""


async def take_step(follower: Follower, step: Step) -> None:
    """And wait until it is over. Raises what the follower does, and ApiError."""
    client = follower.client
    stopped = [obj for each in step.deletes if (obj := await client.find(*await client.locate(each.stub)))]
    scaled = [each for each in await take(client, step) if each["kind"] == DEPLOYMENT.name]
    # A copy's template is new, though this step has not written it.
    await follower.follow([Applied(DEPLOYMENT, key_of(each), None if is_copy(each) else each, each) for each in scaled])
    stopped += [each for each in scaled if not each["spec"]["replicas"]]
    async with at_most(follower.timeout):  # pods on a node that is down stay for ever
        for deployment in (each for each in stopped if each["kind"] == DEPLOYMENT.name):
            await _until_pods_are_gone(client, deployment)


async def _until_pods_are_gone(client: Client, deployment: Json) -> None:
    while not all(map(is_finished, await pods_of(client, deployment))):
        if ((await client.find(DEPLOYMENT, key_of(deployment))) or {"spec": {}})["spec"].get("replicas"):
            return  # KEDA scales up from none
        await asyncio.sleep(_POLL_SECONDS)

"""What a drill does to the cluster while the traffic flows. Each returns once the workloads are whole again."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable

from releve.drill.changes import changed
from releve.drill.session import Broken, Session
from releve.drill.settings import Scenario, Unfinished
from releve.drill.strategy import take_step, take_steps_before
from releve.failure import Failure
from releve.model.annotations import RESTARTED_AT
from releve.model.errors import ApiError
from releve.model.kinds import DAEMON_SET, DEFINITION, NAMESPACE, NODE, POD
from releve.model.objects import Key, controller_of, key_of, timestamp
from releve.model.pods import is_active
from releve.model.types.pod import Pod
from releve.release.objects import Entry, Release, restarted
from releve.release.ports import rolling_workloads
from releve.release.removals import removed
from releve.release.staging import is_copy

_INSTALL_WAIT_SECONDS = 8  # less than a pod that crashes for want of the hook takes to be called a crash loop
_EVICTION_PAUSE = 0.5
_BUDGET_SECONDS = 3  # for a budget's status to catch up with pods that are all ready


async def install(session: Session, release: Release[Entry]) -> None:
    """What the drill supplies comes first, since a hook may need it."""
    first = release.where(lambda each: not each.manifest or each.kind in (NAMESPACE, DEFINITION))
    await session.apply(first, refusal=Failure)
    await session.run_hooks(release, "pre-install")
    session.progress.say(f"Starting {', '.join(map(str, rolling_workloads(release)))}")
    await session.apply(changed(first, release), refusal=Failure)
    await _finish(session, release, "post-install", _INSTALL_WAIT_SECONDS)


async def _rollout(session: Session, old: Release[Entry], new: Release[Entry]) -> None:
    await session.run_hooks(new, "pre-upgrade")
    if session.settings.strategy.copies_pods:
        return await _staged_rollout(session, old, new)
    if new is old:
        session.progress.say(f"Restarting {', '.join(map(str, _driven_workloads(session)))}")
        await _stamp(session, timestamp(time.time()))
    else:
        session.progress.say("Rolling to the new manifests")
        await _move(session, old, new)
    return await _finish(session, new, "post-upgrade", session.settings.timeout / 3)


async def _staged_rollout(session: Session, old: Release[Entry], new: Release[Entry]) -> None:
    if new is old:
        driven, now = Release(_driven_workloads(session)), timestamp(time.time())
        new = Release(restarted(each, now) if driven.counterpart(each) else each for each in old)
    session.observer.expect(new, time.time())
    stages = await take_steps_before(session, old, new)
    session.progress.say("Rolling to the new manifests")
    await _move(session, old.where(lambda each: not Release(stages.staged).counterpart(each)), new)
    for step in stages.course.after:
        await take_step(session, step)
    await _finish(session, new, "post-upgrade", session.settings.timeout / 3)
    await session.routing_settled()
    for step in stages.course.clean_up:
        await take_step(session, step)
    await session.until(lambda: not any(map(is_copy, session.observer.pods.values())), session.settings.timeout)


async def _rollback(session: Session, old: Release[Entry], new: Release[Entry]) -> None:
    try:
        await _rollout(session, old, new)
    except Unfinished as stall:  # which is when one rolls back
        session.cluster.untried.append(f"The new version: it did not roll out ({stall}).")
    session.judged_from = time.time()
    await session.run_hooks(old, "pre-rollback")
    session.progress.say("Rolling back")
    if new is old:
        await _stamp(session, None)
    else:
        await _move(session, new, old)
    await _finish(session, old, "post-rollback", session.settings.timeout / 3)


async def _move(session: Session, before: Release[Entry], after: Release[Entry]) -> None:
    session.observer.expect(after, time.time())
    await session.apply(changed(before, after), refusal=Unfinished)
    for entry in removed(before, after):
        await session.client.delete(*await session.client.locate(entry.object))


async def _finish(session: Session, release: Release[Entry], phase: str, patience: float) -> None:
    """Post hooks run once the workloads are ready, as under `--wait`, or sooner if pods may be waiting for them."""
    if not release.hooks(phase) or await session.until(session.has_rollout_ended, patience):
        await session.rolled_out()
        await session.run_hooks(release, phase)
    else:
        try:
            await session.run_hooks(release, phase)
        except Broken:  # it may have been the hook that needed the pods
            if not await session.until(session.tracker.has_rolled_out, session.settings.timeout - patience):
                raise
            await session.run_hooks(release, phase)
    await session.rolled_out()


def _driven_workloads(session: Session) -> list[Entry]:
    return list(dict.fromkeys(each for service in session.timeline.driven for each in service.port.workloads))


async def _stamp(session: Session, moment: str | None) -> None:
    patch = {"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: moment}}}}}
    for workload in _driven_workloads(session):
        kind, key = await session.client.locate(workload.object)
        session.tracker.note_written(kind, dict(await session.client.patch(kind, key, patch)))


async def _kill_pod(session: Session, old: Release[Entry], new: Release[Entry]) -> None:
    """One of each workload that is driven."""
    histories = session.timeline.histories
    chosen = {(key_of(pod).namespace, histories[pod["metadata"]["uid"]].workload): pod for pod in _serving(session)}
    for pod in chosen.values():
        session.progress.say(f"Deleting pod {pod['metadata']['name']}")
        await session.client.delete(POD, key_of(pod))
    await _replaced(session)


async def _drain(session: Session, old: Release[Entry], new: Release[Entry]) -> None:
    [(node, _)] = Counter(pod["spec"]["nodeName"] for pod in _serving(session)).most_common(1)
    session.progress.say(f"Draining {node}")
    await session.client.patch(NODE, Key("", node), {"spec": {"unschedulable": True}})
    deadline, calm_since = time.monotonic() + session.settings.timeout, time.monotonic()
    while refusals := await _evict_from(session, node):
        if not session.tracker.is_at_rest():
            calm_since = time.monotonic()
        if time.monotonic() > min(deadline, calm_since + _BUDGET_SECONDS):
            raise Unfinished(f"{node} cannot be drained: {refusals[0]}")
        await session.pause(_EVICTION_PAUSE)
    await _replaced(session)


async def _evict_from(session: Session, node: str) -> list[str]:
    refusals = []
    for pod in list(filter(is_active, session.observer.pods.values())):
        if pod["spec"].get("nodeName") == node and (controller_of(pod) or {}).get("kind") != DAEMON_SET.name:
            try:
                await session.client.evict(key_of(pod))
            except ApiError as error:
                if error.code != 404:
                    refusals.append(f"pod/{pod['metadata']['name']}: {error.message}")
    return refusals


def _serving(session: Session) -> list[Pod]:
    """A bare pod may be behind the Service too, but nothing would replace it."""
    pods = (pod for service in session.timeline.driven for pod in session.observer.behind(service))
    return [pod for pod in pods if is_active(pod) and "ownerReferences" in pod["metadata"]]


async def _replaced(session: Session) -> None:
    """No generation changes here, so a Deployment can look whole only because it has yet to notice."""
    await session.until(lambda: not session.tracker.has_rolled_out(), _BUDGET_SECONDS)
    await session.rolled_out()


SCENARIOS: dict[Scenario, Callable[[Session, Release[Entry], Release[Entry]], Awaitable[None]]] = {
    "rollout": _rollout,
    "rollback": _rollback,
    "kill-pod": _kill_pod,
    "drain": _drain,
}

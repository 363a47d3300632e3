"""A drill from end to end: start, check that traffic is clean, disturb, settle, judge."""

import asyncio
import signal
import time
from collections.abc import Sequence
from math import inf

from releve.drill.bake import bake
from releve.drill.clusters.existing_configuration import existing_configuration
from releve.drill.clusters.staging import absent_configuration, staged
from releve.drill.clusters.target import TargetCluster
from releve.drill.coverage import Coverage
from releve.drill.evidence.explanation import explain
from releve.drill.evidence.kubelet_events import add_kubelet_events
from releve.drill.evidence.observer import Observer
from releve.drill.evidence.timeline import ServiceTimeline, Timeline
from releve.drill.final_checks import check_new_release
from releve.drill.fixes.inputs import FixInputs
from releve.drill.fixes.remedies import fixes_for, fixes_for_a_stall
from releve.drill.network import judge_policies, name_the_fence
from releve.drill.outcome import Outcome
from releve.drill.scenarios import SCENARIOS, install
from releve.drill.session import CLEAN_SECONDS, Broken, Session
from releve.drill.settings import DrillSettings, Progress, Unfinished, Unverifiable
from releve.drill.steady import check_steady, learn_requests
from releve.drill.untried import not_tried
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.manifests import Manifest
from releve.release.objects import Entry, Release, redactor_for, release_of
from releve.release.redaction import Redactor
from releve.release.removals import removed, unmet_needs
from releve.release.storage import claim_refusal, claim_templates_refusal

_RECOVERY_SECONDS = 5
_UNPROBED_RECOVERY_SECONDS = 30  # a new pod that is only slow to listen must not be taken for one that never will


def run_drill(
    manifests: Sequence[Manifest],
    before: Sequence[Manifest] | None,
    namespace: str,
    cluster: TargetCluster,
    settings: DrillSettings,
    progress: Progress,
) -> Outcome:
    """Blocks. Ctrl-C, SIGTERM and SIGHUP raise KeyboardInterrupt, once the cluster has been cleared."""
    began = time.monotonic()
    redact = redactor_for(manifests, before)
    requests = filter(None, [*settings.requests, settings.login])
    redact.add({"kind": "Secret", "stringData": dict(each.variables)} for each in requests)
    outcome = Outcome(settings.scenario, str(cluster), Timeline(routing_lag=settings.routing_lag))
    with redact.on_failure():
        new = release_of(manifests, namespace)
        old = new if before is None else release_of(before, namespace)
        try:
            asyncio.run(_drill(old, new, cluster, settings, progress, outcome, redact))
        except Unverifiable as why:
            outcome.unverifiable = str(why)
        except Unfinished as why:
            outcome.unfinished = str(why)
        except ApiError as error:
            raise Failure(f"cannot drill on {cluster}: {error.message}") from error
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
    judge_policies(outcome, old, new)
    if cluster.fence:
        name_the_fence(outcome, cluster.fence, old, new)
    outcome.supplied = list(dict.fromkeys(cluster.supplied))
    outcome.untried = list(dict.fromkeys(outcome.untried + cluster.untried))
    outcome.seconds = time.monotonic() - began
    outcome.conceal(redact)
    return outcome


async def _drill(
    old: Release[Entry],
    new: Release[Entry],
    cluster: TargetCluster,
    settings: DrillSettings,
    progress: Progress,
    outcome: Outcome,
    redact: Redactor,
) -> None:
    _cancel_on_signals()
    written, (old, new) = (old, new), staged(old, new, cluster)
    timeline, coverage = outcome.timeline, Coverage(written, (old, new), cluster, settings)
    timeline.services = coverage.services
    outcome.untried += coverage.untried
    _refuse_changed_claims(*written)
    async with cluster.entered(old + new, progress) as client:
        old, new = await cluster.prepare(client, old, new, settings.timeout, progress)
        session = Session(client, cluster, Observer(timeline, old + new), settings, progress, redact)
        outcome.hooks = session.hooks_run
        try:
            await _start(session, old, new, list(coverage.tried))
            outcome.untried += await learn_requests(session, coverage.tried)
            await check_steady(session)
            outcome.unfinished = await _disturb(session, old, new, coverage)
        finally:
            await session.close()
        if outcome.unfinished or any(service.results.failed for service in timeline.driven):
            await add_kubelet_events(client, cluster.scope, timeline)
        cluster.add_evidence(timeline)
        outcome.explanation = explain(timeline)
        if any(loss.result.status or loss.cause == "app-error" for loss in outcome.losses):
            await session.logs.keep()
        inputs = FixInputs(timeline.driven[0], old, new, settings.scenario, timeline, session.logs.kept)
        outcome.fixes = fixes_for(outcome.losses, inputs) + (fixes_for_a_stall(inputs) if outcome.unfinished else [])
        outcome.untried += not_tried(outcome, old, new) + [f"The cluster warns: {each}" for each in client.warnings]


def _refuse_changed_claims(old: Release[Entry], new: Release[Entry]) -> None:
    for entry in new.without_hooks():
        former = old.counterpart(entry)
        if why := claim_refusal(entry, former) or claim_templates_refusal(entry, former):
            raise Unfinished(why)


def _cancel_on_signals() -> None:
    """One signal often comes twice, to the process and to its group: only a later one cuts the clearing short."""
    task, loop, last = asyncio.current_task(), asyncio.get_running_loop(), -inf

    def cancel() -> None:
        nonlocal last
        if task and loop.time() - last > 1:
            last = loop.time()
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, cancel)


async def _start(session: Session, old: Release[Entry], new: Release[Entry], tried: Sequence[ServiceTimeline]) -> None:
    """A broken old release verifies nothing. But with no old side it is the one under test, and fails."""
    if new is not old:
        await session.check(new)
    existing = await existing_configuration(session.client, old + new)
    session.redact.add(each.object for each in existing)
    if absent := absent_configuration(old + existing, new):
        session.progress.warn(f"Pods may not start without {', '.join(absent)}: add what they need with another -f")
    serving = [each for service in tried for each in service.port.workloads]
    if all(each.stored["spec"].get("paused") or each.stored["spec"].get("replicas") == 0 for each in serving):
        raise Unverifiable(f"{serving[0]} is paused or has no replicas, so no pod would be replaced")
    session.start(session.observer.watches(session.client, session.cluster.scope))
    try:
        await install(session, old)
    except Unfinished as why:
        if new is old and isinstance(why, Broken):
            raise
        raise Unverifiable(f"the first pods did not start: {why}") from why


async def _disturb(session: Session, old: Release[Entry], new: Release[Entry], coverage: Coverage) -> str:
    """Why the scenario did not finish; empty if it did. Many losses come after the rollout itself has ended."""
    timeline, is_upgrade = session.timeline, session.settings.scenario == "rollout"
    session.start([session.logs.keep_while_failing()])
    timeline.disturbed = session.judged_from = time.time()
    session.tracker.follow_all()
    try:
        await SCENARIOS[session.settings.scenario](session, old, new)
        timeline.rolled_out = time.time()
        session.progress.say("Rolled out; waiting for the old pods to go and for routing to settle")
        await session.old_pods_gone()
        await _settle(session)
        await _recovered(session)
        timeline.settled = time.time()
        await session.check_pods()
        if is_upgrade:
            await bake(session)
        await session.end_traffic()
        if is_upgrade:
            await check_new_release(session, coverage)
            if needs := list(unmet_needs(removed(old, new), new)):
                raise Unfinished("; ".join(needs))
    except Unfinished as why:
        if timeline.ended == inf:
            await _settle(session)
            await session.end_traffic()
        return str(why)
    return ""


async def _settle(session: Session) -> None:
    await session.routing_settled()
    await session.pause(max(CLEAN_SECONDS, session.round_seconds))


async def _recovered(session: Session) -> None:
    """Or until it is plain that the traffic will not recover."""
    pods = (each for service in session.timeline.driven for each in service.histories.values())
    patience = _RECOVERY_SECONDS if all(each.is_probed for each in pods) else _UNPROBED_RECOVERY_SECONDS
    await session.until(lambda: session.is_clean_for(CLEAN_SECONDS), patience)

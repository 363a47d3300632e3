"""What to do about each cause: a change to the user's manifests where there is one, and advice where there is not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from releve.drill.evidence.causes import Cause, Loss
from releve.drill.evidence.hooks import last_hook
from releve.drill.evidence.pods import JITTER, PodTimeline
from releve.drill.fixes.availability import keep_a_pod_ready, probe_that_means_it
from releve.drill.fixes.drafts import PodDraft
from releve.drill.fixes.inputs import Fix, FixInputs
from releve.drill.fixes.ports import name_the_port
from releve.drill.fixes.pre_stop import backends
from releve.drill.fixes.starting import get_it_started, killing_probe
from releve.drill.fixes.stopping import let_it_finish, sleep_past_the_lag
from releve.release.objects import Entry
from releve.release.ports import rolling_workloads

_PODS_QUOTED = 2
_WARM = 0.5  # seconds at the end of a drill in which no slow request was sent

_JUDGE_BY_ANOTHER = (
    "Only stopping pods failed, and with a 503 on the readiness path. If the app does that on purpose and serves on,"
    " give the drill a real request to judge it by: --request 'GET /path'."
)


def fixes_for(losses: Sequence[Loss], inputs: FixInputs) -> list[Fix]:
    """The commonest cause first. A loss between two faults is unexplained, yet both faults were seen."""
    counts = Counter(each.cause for each in losses)
    blamed = defaultdict[tuple[Cause, tuple[Entry, ...]], list[Loss]](list)
    for loss in losses:
        for cause in dict.fromkeys(suspect.cause for suspect in loss.suspects):
            blamed[cause, loss.origin.port.workloads].append(loss)
    has_several = len(rolling_workloads(inputs.old)) > 1
    return [
        replace(fix, advice=f"{', '.join(map(str, workloads))}: {fix.advice}") if has_several else fix
        for (cause, workloads), group in sorted(blamed.items(), key=lambda each: (-counts[each[0][0]], -len(each[1])))
        if cause in _REMEDIES
        for fix in _REMEDIES[cause](inputs.about(group[0].origin), group)
    ]


def fixes_for_a_stall(inputs: FixInputs) -> list[Fix]:
    """No request need be lost to new pods that never serve: the old ones stay."""
    ports = {service.port.workloads: service for service in reversed(inputs.timeline.services)}
    return [fix for service in ports.values() for fix in get_it_started(inputs.about(service))]


def _mend_the_app(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    """Errors that come only from stopping pods are the shutdown's doing, and a later SIGTERM avoids them."""
    histories, blamed = inputs.service.histories.values(), [loss.pod for loss in losses if loss.pod]
    if not all(map(_came_from_a_leaving_pod, losses)):
        probe = next(filter(None, map(killing_probe, histories)), "")
        advice = f"Its {probe} had it restarted: mend the probe, or what it found." if probe else "Mend the app."
        yield _with_log(advice, _pods(inputs, losses, is_new=True), inputs)
        return
    yield from (delays := list(sleep_past_the_lag(inputs, losses, "app-error")))
    if not delays and all(map(_was_open_at_the_signal, losses)):  # as uvicorn answers 500 at its limit
        yield from let_it_finish(inputs, losses, "app-error")
    elif _may_be_unready_on_purpose(inputs, losses):
        yield Fix("app-error", _JUDGE_BY_ANOTHER)
    elif not (delays and backends(PodDraft(inputs, inputs.port.workloads[0], losses))):  # or the order explains them
        stopped = [history.name for history in histories if history.at("deleted") < inf]
        yield _with_log("Only stopping pods failed: have them answer well until they exit.", blamed or stopped, inputs)


def _may_be_unready_on_purpose(inputs: FixInputs, losses: Sequence[Loss]) -> bool:
    is_readiness_alone = all(each.is_readiness for each in inputs.service.requests)
    return is_readiness_alone and all(loss.result.status == 503 for loss in losses)


def _was_open_at_the_signal(loss: Loss) -> bool:
    return any(loss.result.start - JITTER < each.signalled < loss.result.end - JITTER for each in _possible_pods(loss))


def _came_from_a_leaving_pod(loss: Loss) -> bool:
    spans = (each.leaving.widened(JITTER) for each in _possible_pods(loss))
    return bool(loss.result.status) and any(span.holds(loss.result.end) for span in spans)


def _possible_pods(loss: Loss) -> list[PodTimeline]:
    return [each for each in loss.origin.histories.values() if loss.pod in ("", each.name)]


def _keep_the_old_version_working(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    hook = last_hook(inputs.timeline, losses[0].result.end)
    advice = (
        f"Hook {hook.workload if hook else ''} breaks the version that still runs. Have it only add what the new"
        " version needs, and remove or rename nothing until a later release, when no pod uses it."
    )
    yield _with_log(advice, _pods(inputs, losses, is_new=False), inputs, "broken-by-hook")


def _answer_as_before(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    first = next((each for each in losses if each.service is each.origin), losses[0])
    advice = (
        f"Have {first.request} answer as the old version did, not with {first.symptom}. If it now needs a session, give"
        " --login; if the change is meant, ship it once the clients expect it."
    )
    yield _with_log(advice, _pods(inputs, losses, is_new=True), inputs, "changed-answer")


def _answer_in_time(inputs: FixInputs, losses: Sequence[Loss]) -> Iterator[Fix]:
    slowest = max(losses, key=lambda loss: loss.result.end - loss.result.start)
    took = f"{slowest.request} took up to {slowest.result.end - slowest.result.start:.1f} s"
    warmed = losses[-1].result.start + _WARM < inputs.timeline.ended
    remedy = "Warm the app up before its readiness probe passes" if warmed else "Find what the new version waits for"
    yield Fix("slow-answer", f"{remedy}: {took}. If that will do, raise --max-latency.")


def _pods(inputs: FixInputs, losses: Sequence[Loss], is_new: bool) -> list[str]:
    """Those that are blamed or, where none is known, all of that version."""
    alike = [history.name for history in inputs.service.histories.values() if history.is_new == is_new]
    return [loss.pod for loss in losses if loss.pod] or alike


def _with_log(advice: str, pods: Sequence[str], inputs: FixInputs, cause: Cause = "app-error") -> Fix:
    logs = [inputs.logs[pod] for pod in dict.fromkeys(pods) if inputs.logs.get(pod)]
    quoted = tuple(line for log in logs[:_PODS_QUOTED] for line in log)
    return Fix(cause, f"{advice} {'The last log lines:' if quoted else 'No log line could be read.'}", log=quoted)


_REMEDIES: dict[Cause, Callable[[FixInputs, Sequence[Loss]], Iterator[Fix]]] = {
    "routed-before-ready": probe_that_means_it,
    "routed-after-stop": sleep_past_the_lag,
    "cut-in-flight": partial(let_it_finish, cause="cut-in-flight"),
    "keep-alive-closed": partial(let_it_finish, cause="keep-alive-closed"),
    "killed-at-deadline": partial(let_it_finish, cause="killed-at-deadline"),
    "no-endpoints": keep_a_pod_ready,
    "port-not-served": name_the_port,
    "broken-by-hook": _keep_the_old_version_working,
    "app-error": _mend_the_app,
    "changed-answer": _answer_as_before,
    "slow-answer": _answer_in_time,
}

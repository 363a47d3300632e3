"""What a pass does not vouch for."""

from collections.abc import Iterator
from math import inf

from releve.drill.evidence.timeline import ServiceTimeline
from releve.drill.outcome import Outcome
from releve.model.workloads import pod_template
from releve.release.comparison import Comparison
from releve.release.objects import Entry, Release
from releve.release.requests import GRPC, WEBSOCKET
from releve.release.workloads import FOLLOWED

_LONG_REQUEST = 0.1


def not_tried(outcome: Outcome, old: Release[Entry], new: Release[Entry]) -> list[str]:
    on_ports = (note for each in outcome.timeline.driven for note in _on_one_port(each, outcome))
    return [*_unseen_workloads(outcome, old, new), *on_ports, *_requests(outcome), *_pods(outcome)]


def _unseen_workloads(outcome: Outcome, old: Release[Entry], new: Release[Entry]) -> Iterator[str]:
    """A CronJob, or one that is paused, has no replicas or waits for its pods to be deleted."""
    renewed = {each.workload for each in outcome.timeline.histories.values() if each.is_new}
    change = Comparison(new, old, new, pods=())
    for workload in (each for each in new.workloads if not (each.hook or outcome.unfinished)):
        before = old.counterpart(workload)
        has_changed = not before or pod_template(before.stored) != pod_template(workload.stored)
        if str(workload) not in (renewed if has_changed else outcome.workloads):
            yield f"{workload}: no pod of {'its new version' if has_changed else 'it'} ran."
        elif workload.kind not in FOLLOWED:
            yield f"{workload}: a pod of it ran, and was not waited for."
        elif str(workload) not in renewed and (names := list(map(str, change.new_configuration_of(workload)))):
            yield f"A start of {workload} with its new {', '.join(names)}: the change replaces none of its pods."


def _on_one_port(service: ServiceTimeline, outcome: Outcome) -> Iterator[str]:
    port, pods = service.port, service.histories.values()
    if outcome.replaced and not any(each.at("deleted") < inf for each in pods):
        yield f"A rollout behind {port}: none of its pods was replaced."
    working = [each for each in service.requests if min(each.usual, default=0) < 400]
    if not working:
        request = service.requests[0]
        yield f"A path that works on {port}: {request} answered {min(request.usual)}, which counted as served."
    elif all(each.is_readiness for each in working):
        yield f"More than the readiness path on {port}: add what its clients send with --request."
    if service.protocol == "http" and not any(result.idle_since for result in service.results):
        yield f"Kept-alive connections to {port}: the app closes each one after its answer."
    if "routed-before-ready" not in outcome.causes and not all(each.is_probed for each in pods):
        yield f"A slower start behind {port}: no probe tries it, so a new pod may get traffic before it listens."


def _requests(outcome: Outcome) -> Iterator[str]:
    timeline, explanation = outcome.timeline, outcome.explanation
    methods = {each.method for service in timeline.driven for each in service.requests}
    if (usual := max(tally.before.percentile(50) for tally in timeline.tallies())) < _LONG_REQUEST:
        yield f"Long requests: these took about {usual * 1000:.0f} ms. Add your slowest with --request."
    if methods <= {"GET", "HEAD"}:
        yield "Requests with a body: add one with --request 'POST /path -d BODY'."
    if methods.isdisjoint((GRPC, WEBSOCKET)):
        yield "WebSockets and gRPC: add them with --request 'WS /path' or --request 'GRPC /pkg.Service/Method'."
    if count := explanation.closed_while_idle:
        yield (
            f"Clients that reuse a connection without looking: the app closed {count} while they were idle, with no"
            " `Connection: close`. Careful clients notice that, so the requests sent on them do not count as lost."
        )
    if count := explanation.unready_on_purpose:
        yield f"The readiness path on stopping pods: their {count} answers of 503 do not count as lost."


def _pods(outcome: Outcome) -> Iterator[str]:
    timeline = outcome.timeline
    pods = [each for each in timeline.histories.values() if not each.runs_once]
    if "killed-at-deadline" not in outcome.causes and (killed := {each.workload for each in pods if each.killed < inf}):
        yield f"A clean stop of {', '.join(sorted(killed))}: pods ran until SIGKILL, though that lost no request."
    crashed = {timeline.histories[each.pod].workload for each in timeline.crashes}
    if crashed and not outcome.unfinished:
        yield f"Why old pods of {', '.join(sorted(crashed))} crashed: that is not held against this release."
    starts = [start for each in pods if each.is_new and (start := each.at("started")) < timeline.ended]
    if starts and not outcome.unfinished:
        yield f"A later crash: the newest pod was watched for {timeline.ended - max(starts):.0f} s. See --bake."

"""One pass over a HorizontalPodAutoscaler, as a pure function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import Struct

from releve.controllers.autoscaler import behavior
from releve.controllers.autoscaler.behavior import History
from releve.controllers.autoscaler.replicas import Proposal, Unmeasured, propose
from releve.controllers.autoscaler.status import saying, with_readings, with_status
from releve.model.objects import timestamp
from releve.model.types.autoscaler import Autoscaler
from releve.model.types.meta import Json
from releve.model.types.pod import Pod
from releve.reconcile.metrics import Metrics


class Observed(Struct, frozen=True):
    replicas: int  # in the target's spec
    pods: Sequence[Pod]
    metrics: Metrics
    at: float  # monotonic, as the history is


@dataclass(frozen=True)
class Decision:
    autoscaler: Autoscaler  # its status, once the target is scaled
    history: History
    replicas: int
    why: str = ""


def decide(autoscaler: Autoscaler, seen: Observed, history: History, now: float) -> Decision:
    spec, current = autoscaler["spec"], seen.replicas
    autoscaler = with_status(saying(autoscaler, "SucceededGetScale", now), currentReplicas=current)
    if not current:
        decision = Decision(saying(autoscaler, "ScalingDisabled", now), history, 0)
    elif current > spec["maxReplicas"]:
        decision = Decision(
            autoscaler, history, spec["maxReplicas"], "Current number of replicas above Spec.MaxReplicas"
        )
    elif current < spec["minReplicas"]:
        decision = Decision(
            autoscaler, history, spec["minReplicas"], "Current number of replicas below Spec.MinReplicas"
        )
    else:
        decision = _follow_metrics(autoscaler, seen, history, now)
    reported = with_status(decision.autoscaler, desiredReplicas=decision.replicas)
    if decision.replicas == current:
        return replace(decision, autoscaler=reported)
    reported = with_status(saying(reported, "SucceededRescale", now, decision.replicas), lastScaleTime=timestamp(now))
    return replace(
        decision, autoscaler=reported, history=decision.history.changing(decision.replicas - current, seen.at)
    )


def _follow_metrics(autoscaler: Autoscaler, seen: Observed, history: History, now: float) -> Decision:
    spec, current = autoscaler["spec"], seen.replicas
    proposals: list[Proposal] = []
    readings: list[Json] = []
    failures: list[tuple[str, str]] = []
    for metric in spec["metrics"]:
        try:
            proposals.append(propose(metric, seen.pods, seen.metrics, current, behavior.tolerance(spec)))
            readings.append(proposals[-1].status)
        except Unmeasured as why:
            failures.append((f"FailedGet{metric['type']}Metric", str(why)))
            readings.append({"type": ""})
    autoscaler, highest = (
        with_readings(autoscaler, readings),
        max(proposals, key=lambda each: each.replicas, default=None),
    )
    if not highest or (failures and highest.replicas < current):  # the metric that is lacking might ask for more
        reason, message = failures[0]
        return Decision(saying(autoscaler, reason, now, message), history, current)

    recommended = max(1, highest.replicas)
    stable = behavior.stabilized(spec, history, current, recommended, seen.at)
    limited = behavior.limited(spec, history, current, stable, seen.at)
    held = "ScaleUpStabilized" if recommended > current else "ScaleDownStabilized"
    autoscaler = saying(autoscaler, "ReadyForNewScale" if stable == recommended else held, now)
    autoscaler = saying(autoscaler, "ValidMetricFound", now, "; ".join([highest.name, *(why for _, why in failures)]))
    cause = f"{highest.name} above target" if recommended > current else "All metrics below target"
    history = history.recommending(recommended, seen.at)
    return Decision(saying(autoscaler, limited.reason, now), history, limited.replicas, cause)

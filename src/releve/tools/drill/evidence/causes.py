"""Why each request was lost: a pure function of the timeline.

Each pod that a request can have reached is asked what state it was in. With Relève's trace that is one pod. Without it,
it is every pod that was in routing, and a cause is named only if all of those that were in trouble give the same one,
and if requests did not fail in that way just as often while no pod was in trouble.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from releve.proxy.trace import TraceEvent
from releve.tools.drill.evidence.timeline import Life, Mark, Span, Timeline
from releve.tools.drill.traffic.load import Result

Cause = Literal[
    "routed-before-ready",
    "routed-after-stop",
    "cut-in-flight",
    "keep-alive-closed",
    "killed-at-deadline",
    "no-endpoints",
    "app-error",
    "unexplained",
]

MEANINGS: dict[Cause, str] = {
    "routed-before-ready": "a new pod got traffic before it could serve",
    "routed-after-stop": "a stopping pod no longer listened, and still got traffic",
    "cut-in-flight": "the app exited on SIGTERM with a request open",
    "keep-alive-closed": "a reused connection was closed under a request",
    "killed-at-deadline": "SIGKILL ended a pod that still had connections",
    "no-endpoints": "no pod was ready",
    "app-error": "a pod answered with an error, or crashed",
    "unexplained": "the evidence does not say",
}

_SYMPTOMS = {
    "refused": "connection refused",
    "unreachable": "no connection could be made",
    "closed": "connection closed before any answer",
    "cut": "connection closed within the answer",
    "stale": "kept-alive connection closed without notice",
    "timeout": "no answer in time",
    "malformed": "the answer was not HTTP/1.1",
    "unsent": "the load generator ran out of sockets",
}

_NO_SUSPECT = "no pod in routing was starting, stopping or crashing; if routing lags more here, give --routing-lag"
_AS_OFTEN = "a pod was stopping, but this request failed about as often while none was"

JITTER = 0.25  # between two observers' notes of one moment
_SYNC_MARGIN = 1.5  # kube-proxy needs time of its own, beyond the lag
_CROSSING = 0.05  # a request that fails sooner than this crossed the close on the wire, and was never taken up
_GATEWAY_STATUSES = (502, 503, 504)
_BROKEN_OFF = ("closed", "cut", "timeout")
_FEWEST_FOR_A_PATTERN = 3


class Suspect(NamedTuple):
    cause: Cause
    pod: str  # its name; empty if no one pod is to blame
    evidence: str


@dataclass(frozen=True)
class Loss:
    result: Result
    cause: Cause
    pod: str  # empty if it cannot be known
    evidence: str
    suspects: tuple[Suspect, ...] = ()


@dataclass(frozen=True)
class Explanation:
    losses: list[Loss]
    # Failures that are not held against the rollout:
    closed_while_idle: list[Result]  # by an app that did not die; a client that looks first loses nothing
    unready_on_purpose: list[Result]  # a stopping pod said 503 on its readiness path


def explain(timeline: Timeline) -> Explanation:
    inquiry, explanation = _Inquiry(timeline), Explanation([], [], [])
    for result in sorted(filter(timeline.has_failed, timeline.counted), key=lambda result: result.end):
        suspects = tuple(inquiry.suspects(result))
        if result.failure == "stale" and not suspects:
            explanation.closed_while_idle.append(result)
        elif inquiry.is_farewell(result):
            explanation.unready_on_purpose.append(result)
        else:
            explanation.losses.append(_conclude(result, suspects, inquiry.reached(result)))
    if not timeline.trace:
        explanation.losses[:] = _without_coincidences(explanation.losses, timeline)
    return explanation


def symptom(result: Result) -> str:
    return _SYMPTOMS[result.failure] if result.failure else f"HTTP {result.status}"


def _conclude(result: Result, suspects: tuple[Suspect, ...], reached: Life | None) -> Loss:
    if reached and not suspects:
        return Loss(
            result, "unexplained", reached.name, f"it went to {reached.name}, which was not stopping or crashing"
        )
    causes = sorted({suspect.cause for suspect in suspects})
    if len(suspects) == 1:
        return Loss(result, *suspects[0], suspects)
    if len(causes) == 1:
        return Loss(result, causes[0], "", f"one of {len(suspects)} pods; for one, {suspects[0].evidence}", suspects)
    evidence = f"it is one of {' and '.join(causes)}, both seen at that moment" if causes else _NO_SUSPECT
    return Loss(result, "unexplained", "", evidence, suspects)


def _without_coincidences(losses: list[Loss], timeline: Timeline) -> list[Loss]:
    """A request that keeps breaking off for a reason of its own will also do so while some pod stops."""
    stops = [life.stopping.widened(JITTER) for life in timeline.lives.values()]
    alike: dict[tuple[int, str], list[Loss]] = defaultdict(list)
    for loss in losses:
        if loss.result.failure in _BROKEN_OFF and loss.cause not in ("app-error", "routed-before-ready"):
            alike[loss.result.request, loss.result.failure].append(loss)
    doubted: set[Loss] = set()
    for (request, _), group in alike.items():
        blamed = [loss for loss in group if loss.suspects]
        strays = len(group) - len(blamed)
        ends = [each.end for each in timeline.results if each.request == request and each.end >= timeline.disturbed]
        during_stops = sum(any(stop.holds(end) for stop in stops) for end in ends)
        by_chance = during_stops * strays / max(1, len(ends) - during_stops)
        if strays >= _FEWEST_FOR_A_PATTERN and len(blamed) <= 2 * by_chance + _FEWEST_FOR_A_PATTERN:
            doubted.update(blamed)
    return [Loss(loss.result, "unexplained", "", _AS_OFTEN) if loss in doubted else loss for loss in losses]


class _Inquiry:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.lag = timeline.routing_lag + _SYNC_MARGIN
        self.openings: dict[int, list[TraceEvent]] = defaultdict(list)
        for event in timeline.trace:
            if event.what in ("no-endpoints", "refused", "connected"):
                self.openings[event.client[1]].append(event)
        self.first_success: dict[tuple[str, int], float] = {}  # by pod name and request
        for result in timeline.results if timeline.trace else ():
            if not timeline.has_failed(result) and (life := self.reached(result)):
                key = life.name, result.request
                self.first_success[key] = min(result.end, self.first_success.get(key, inf))

    def opening(self, result: Result) -> TraceEvent | None:
        events = self.openings.get(result.client_port, [])
        index = bisect_left(events, result.opened, key=lambda event: event.time)
        return events[index] if index < len(events) and events[index].time <= result.end + JITTER else None

    def reached(self, result: Result) -> Life | None:
        opening = self.opening(result)
        return self.timeline.lives.get(opening.pod) if opening else None

    def within_reach(self, result: Result) -> list[Life]:
        if life := self.reached(result):
            return [life]
        routed = Span(result.opened, result.start if self.timeline.has_gateway else result.opened)
        reach = Span(routed.start - self.lag, routed.end + JITTER)
        return [life for life in self.timeline.lives.values() if life.in_routing.meets(reach)]

    def suspects(self, result: Result) -> list[Suspect]:
        opening, lives = self.opening(result), self.within_reach(result)
        had_no_route = (
            opening.what == "no-endpoints" if opening else self.timeline.trace and result.failure == "refused"
        )
        if had_no_route:
            return [self.outage(result) or Suspect("no-endpoints", "", "routing had no pod for the Service")]
        if result.failure in ("refused", "unreachable") or (opening and opening.what == "refused"):
            return self.refusers(result, lives)
        if result.failure in ("closed", "cut", "stale", "timeout"):
            return self.closers(result, lives)
        if self.timeline.has_gateway and result.status in _GATEWAY_STATUSES:
            return self.refusers(result, lives) or self.closers(result, lives)
        return [] if result.failure else [self.error(result, lives)]

    def outage(self, result: Result) -> Suspect | None:
        """With no pod ready, it matters little which one refused. But crashes can be why none was."""
        lag = 0 if self.reached(result) else self.lag
        during = [span for span in self.timeline.outages if span.start - JITTER <= result.start <= span.end + lag]
        if not during:
            return None
        for life in self.timeline.lives.values():
            if (crash := self.still_down(life, result)) and result.start < life.at("deleted"):
                return crash._replace(evidence=f"no pod was ready, and {crash.evidence}")
        return Suspect("no-endpoints", "", f"the last ready pod left {_gap(result.start, during[-1].start)} earlier")

    def refusers(self, result: Result, lives: list[Life]) -> list[Suspect]:
        if outage := self.outage(result):
            return [outage]
        return [suspect for life in lives if (suspect := self.refuser(result, life))]

    def refuser(self, result: Result, life: Life) -> Suspect | None:
        is_known = self.reached(result) is life
        if crash := self.still_down(life, result):
            return crash
        if life.is_new and result.start < self.listening(life) and (is_known or result.start < life.at("deleted")):
            since = _gap(result.start, life.at("started"))
            return Suspect("routed-before-ready", life.name, f"{life.name} was not listening {since} after its start")
        if result.end >= (life.at("deleted") if is_known else life.signalled) - JITTER:
            since = _gap(result.start, life.at("deleted"))
            return Suspect(
                "routed-after-stop", life.name, f"{life.name} no longer listened, {since} after its deletion"
            )
        return None

    def listening(self, life: Life) -> float:
        """The first moment by which the pod is known to have listened."""
        answered = (moment for (name, _), moment in self.first_success.items() if name == life.name)
        return min(life.at("listening"), life.at("ready") - JITTER if life.is_probed else inf, *answered)

    def crash(self, life: Life, during: Span) -> Suspect | None:
        for mark in life.crashes:
            if during.start - JITTER <= mark.time <= during.end + self.timeline.sighting_lag:
                return _crashed(life, mark)
        return None

    def still_down(self, life: Life, result: Result) -> Suspect | None:
        """A crash says nothing about what happens once the pod serves again."""
        for mark in life.crashes:
            if mark.time - self.timeline.sighting_lag <= result.end and result.start <= self.back(life, mark):
                return _crashed(life, mark)
        return None

    def back(self, life: Life, crash: Mark) -> float:
        """The moment by which a pod that crashed is taken to have served again, and to have been routed to."""
        if life.is_probed:
            return life.next("ready", crash.time) + self.lag
        unknown_until = self.timeline.began if crash.time < self.timeline.began else life.at("deleted")
        return max(life.next("started", crash.time), unknown_until)

    def closers(self, result: Result, lives: list[Life]) -> list[Suspect]:
        """A pod that died at that very moment explains more than one that was somewhere in its shutdown."""
        ended = Span({"stale": result.idle_since, "timeout": result.start}.get(result.failure, result.end), result.end)
        died = [suspect for life in lives if (suspect := self.crash(life, ended) or self.kill(life, ended))]
        return died or [suspect for life in lives for suspect in self.closer(result, life, ended)]

    def kill(self, life: Life, during: Span) -> Suspect | None:
        if during.meets(Span(life.killed, life.end.time).widened(JITTER)):
            after = _gap(life.killed, life.signalled)
            return Suspect("killed-at-deadline", life.name, f"{life.name} still ran {after} after SIGTERM")
        return None

    def closer(self, result: Result, life: Life, ended: Span) -> Iterator[Suspect]:
        name, status = life.name, life.end.detail
        if ended.meets(life.stopping.widened(JITTER)):
            after = f"{_gap(ended.end, life.signalled)} after SIGTERM"
            crossed = result.failure == "closed" and result.end - result.start < _CROSSING
            if result.failure == "stale":
                if status not in ("0", "") and life.killed == inf:
                    yield Suspect("keep-alive-closed", name, f"{name} died with status {status}, {after}")
            elif result.idle_since and crossed:
                yield Suspect("keep-alive-closed", name, f"{name} closed it as a request was on its way, {after}")
            elif not result.idle_since and result.failure != "cut" and (crossed or result.start >= life.signalled):
                yield Suspect("routed-after-stop", name, f"{name} dropped a new connection, {after}")
            else:
                open_for = _gap(result.end, result.start)
                yield Suspect("cut-in-flight", name, f"{name} ended a request that was open for {open_for}, {after}")
        elif result.failure != "stale" and self.was_warming(result, life):
            yield Suspect("routed-before-ready", name, f"{name} took the connection before it could answer")

    def was_warming(self, result: Result, life: Life) -> bool:
        """Whether the pod had yet to serve this request, and later did."""
        serving = self.first_success.get((life.name, result.request), life.at("serving"))
        return life.is_new and result.start < serving < inf

    def error(self, result: Result, lives: list[Life]) -> Suspect:
        warming = [life for life in lives if self.was_warming(result, life)]
        blamed = warming or lives
        pod = blamed[0].name if len(blamed) == 1 else ""
        if warming:
            return Suspect("routed-before-ready", pod, f"{pod or 'a new pod'} said {result.status} until it was warm")
        return Suspect("app-error", pod, f"{pod or 'a pod'} answered {result.status}")

    def is_farewell(self, result: Result) -> bool:
        """Failing the readiness path is how many apps say that they stop. The user's own requests then judge them."""
        if result.failure or result.status != 503 or result.request or len(self.timeline.requests) == 1:
            return False
        lives = self.within_reach(result)
        stopping = any(life.leaving.widened(JITTER).holds(result.end) for life in lives)
        return stopping and not self.timeline.has_gateway and not any(self.was_warming(result, life) for life in lives)


def _crashed(life: Life, crash: Mark) -> Suspect:
    return Suspect("app-error", life.name, f"{life.name} crashed, with status {crash.detail}")


def _gap(later: float, earlier: float) -> str:
    return f"{max(0, later - earlier):.2f} s"

"""Asks each pod that a failed request can have reached what state it was in.

With Relève's trace that is one pod. Without it, it is every pod that was in routing.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from releve.drill.evidence.causes import Candidate
from releve.drill.evidence.pods import JITTER, Mark, PodTimeline, Span
from releve.drill.evidence.timeline import ServiceTimeline, Timeline
from releve.drill.traffic.load.plan import Result
from releve.proxy.trace import TraceEvent
from releve.release.requests import Request

TOO_BUSY = "this machine was too busy to tell: lower --rate, or drill on a quieter one"

_SYNC_MARGIN = 1.5  # kube-proxy needs time of its own, beyond the lag
_CROSSING = 0.05  # a request that fails sooner than this crossed the close on the wire, and was never taken up
_QUEUED = 1.0  # an unread request that waited for longer had been left to wait, and did not just come late
_HOPS = 3  # a real request may be delayed at each pod that it passes
_SHORTEST_TIMEOUT = 1.0
_LONGEST_STALL = 5.0
_GATEWAY_STATUSES = (502, 503, 504)


class Attribution:
    def __init__(self, timeline: Timeline, service: ServiceTimeline) -> None:
        self.timeline, self.service = timeline, service
        self.lag = timeline.routing_lag + _SYNC_MARGIN
        self.stalls = timeline.stalls
        self.openings: dict[int, list[TraceEvent]] = defaultdict(list)
        for event in service.openings:
            self.openings[event.client[1]].append(event)
        self.first_success: dict[tuple[int, int], float] = {}  # by pod and request. A StatefulSet's share a name.
        for result in service.results.served:
            if history := self.reached(result):
                key = id(history), result.request
                self.first_success[key] = min(result.end, self.first_success.get(key, inf))

    def opening(self, result: Result) -> TraceEvent | None:
        """A gateway chooses a pod for each request, and a Service for each connection."""
        if not (events := self.openings.get(result.client_port)):
            return None
        index = bisect_left(events, self.service.routed_at(result), key=lambda event: event.time)
        return events[index] if index < len(events) and events[index].time <= result.end + JITTER else None

    def as_without_the_relay(self, result: Result) -> Result:
        """Relève's proxy has accepted a connection before it learns that no pod will. A cluster refuses it."""
        opening = self.opening(result)
        return result._replace(failure="refused") if opening and opening.what != "connected" else result

    def reached(self, result: Result) -> PodTimeline | None:
        opening = self.opening(result)
        return self.service.histories.get(opening.pod) if opening else None

    def within_reach(self, result: Result) -> list[PodTimeline]:
        if history := self.reached(result):
            return [history]
        return self.in_routing(Span(result.opened, self.service.routed_at(result)))

    def in_routing(self, during: Span) -> list[PodTimeline]:
        reach = Span(during.start - self.lag, during.end + JITTER)
        return [history for history in self.service.histories.values() if history.in_routing.meets(reach)]

    def suspects(self, result: Result) -> list[Candidate]:
        histories = self.within_reach(result)
        if self.timeline.is_traced and result.failure == "refused" and not self.had_a_route(result):
            return [self.outage(result) or Candidate("no-endpoints", "", "routing had no pod for the Service")]
        if result.failure in ("refused", "unreachable"):
            return self.refusers(result, histories)
        if result.failure in ("closed", "reset", "cut", "stale", "timeout"):
            return self.closers(result, histories) or self.hanging(result, histories)
        if result.failure:
            return []
        if self.request(result).accepts(result.status):
            return [self.outage(result) or self.slow(result, histories)]
        if result.code == "CANCELLED" and (closers := self.closers(result._replace(failure="closed"), histories)):
            return closers  # a gRPC server that stops says so to the calls that it drops
        if self.request(result).gateway:
            return self.behind_a_gateway(result, histories)
        return [self.error(result, histories)]

    def request(self, result: Result) -> Request:
        return self.service.requests[result.request]

    def behind_a_gateway(self, result: Result, histories: list[PodTimeline]) -> list[Candidate]:
        """It answers in the place of a pod that refuses or hangs up. Only the trace tells its answer from a pod's."""
        is_its_own = result.status in _GATEWAY_STATUSES
        if not self.timeline.is_traced and is_its_own:
            return self.refusers(result, histories) or self.closers(result, histories)
        if self.timeline.is_traced and not self.opening(result):
            evidence = f"{self.request(result).gateway} no longer leads to {self.service.port}"
            return [Candidate("no-endpoints" if is_its_own else "changed-answer", "", evidence)]
        hung_up = result._replace(failure="closed")
        return (self.closers(hung_up, histories) if result.status == 502 else []) or [self.error(result, histories)]

    def had_a_route(self, result: Result) -> bool:
        opening = self.opening(result)
        return opening is not None and opening.what != "no-endpoints"

    def outage(self, result: Result) -> Candidate | None:
        """With no pod ready, it matters little which one refused. But crashes can be why none was."""
        lag = 0 if self.reached(result) else self.lag
        during = [span for span in self.service.outages if span.start - JITTER <= result.start <= span.end + lag]
        if not during:
            return None
        for history in self.service.histories.values():
            if (crash := self.still_down(history, result)) and result.start < history.at("deleted"):
                return crash._replace(evidence=f"no pod was ready, and {crash.evidence}")
        return Candidate("no-endpoints", "", f"the last ready pod left {_gap(result.start, during[-1].start)} earlier")

    def refusers(self, result: Result, histories: list[PodTimeline]) -> list[Candidate]:
        if outage := self.outage(result):
            return [outage]
        return [suspect for history in histories if (suspect := self.refuser(result, history))]

    def refuser(self, result: Result, history: PodTimeline) -> Candidate | None:
        is_known = self.reached(result) is history
        if crash := self.still_down(history, result):
            return crash
        if port := self.unserved_port(result, history):
            return Candidate("port-not-served", history.name, f"{history.name} never listened on port {port}")
        if (
            history.is_new
            and result.start < self.listening(history)
            and (is_known or result.start < history.at("deleted"))
        ):
            since = _gap(result.start, history.at("started"))
            return Candidate(
                "routed-before-ready", history.name, f"{history.name} was not listening {since} after its start"
            )
        if result.end >= (history.at("deleted") if is_known else history.signalled) - JITTER:
            since = _gap(result.start, history.at("deleted"))
            evidence = f"{history.name} no longer listened, {since} after its deletion"
            return Candidate("routed-after-stop", history.name, evidence)
        return None

    def unserved_port(self, result: Result, history: PodTimeline) -> str:
        """The port to which an old pod's traffic was moved, or on which a new one never came to listen."""
        if not history.is_new:
            moves = [mark for mark in history.marks if mark.step == "retargeted" and mark.time <= result.end]
            return moves[-1].detail if moves and moves[-1].detail != str(history.port) else ""
        is_still_refused = (
            self.service.results.failed[-1:] and self.service.results.failed[-1].end >= self.timeline.ended - 1
        )
        never_listened = self.listening(history) == inf and history.at("deleted") == inf
        return str(history.port) if never_listened and is_still_refused else ""

    def listening(self, history: PodTimeline) -> float:
        """The first moment by which the pod is known to have listened."""
        answered = (moment for (pod, _), moment in self.first_success.items() if pod == id(history))
        return min(history.at("listening"), history.at("ready") - JITTER if history.is_probed else inf, *answered)

    def crash(self, history: PodTimeline, during: Span) -> Candidate | None:
        for mark in history.crashes:
            if during.start - JITTER <= mark.time <= during.end + self.timeline.sighting_lag:
                return _crashed(history, mark)
        return None

    def still_down(self, history: PodTimeline, result: Result) -> Candidate | None:
        """A crash says nothing about what happens once the pod serves again."""
        for mark in history.crashes:
            down = min(mark.time - self.timeline.sighting_lag, _signalled_before(history, mark))
            if down <= result.end and result.start <= self.back(history, mark):
                return _crashed(history, mark)
        return None

    def back(self, history: PodTimeline, crash: Mark) -> float:
        """The moment by which a pod that crashed is taken to have served again, and to have been routed to."""
        if history.is_probed:
            return history.next("ready", crash.time) + self.lag
        # With no probe, only clean steady traffic shows that it is up again.
        unknown_until = self.timeline.began if crash.time < self.timeline.began else history.at("deleted")
        return max(history.next("started", crash.time), unknown_until)

    def closers(self, result: Result, histories: list[PodTimeline]) -> list[Candidate]:
        """A pod that died at that very moment explains more than one that was somewhere in its shutdown."""
        ended = self.ending(result)
        died = [
            suspect for history in histories if (suspect := self.crash(history, ended) or self.kill(history, ended))
        ]
        suspects = died or [suspect for history in histories for suspect in self.closer(result, history, ended)]
        came_late = {suspect.cause for suspect in suspects} == {"routed-after-stop"}
        return [outage] if came_late and (outage := self.outage(result)) else suspects

    def ending(self, result: Result) -> Span:
        """When the pod can have let go of the connection. On a busy machine, the client notices late."""
        if result.failure == "stale":
            return Span(result.idle_since, result.end)
        whole = Span(result.start, result.end)
        if result.failure == "timeout" or (self.reached(result) and not result.ends_stream):
            return whole
        lately = Span(max(result.start, result.end - _LONGEST_STALL), result.end)
        return Span(result.end - self.stalls.seconds_in(lately), result.end)

    def deaths(self, during: Span) -> list[Candidate]:
        """The pods that ended then without finishing what was open on them."""
        found = []
        for history in self.service.histories.values():
            name, is_sudden = history.name, history.died and during.meets(history.stopping.widened(JITTER))
            if suspect := self.crash(history, during) or self.kill(history, during):
                found.append(suspect)
            elif is_sudden and history.killed == inf:
                found.append(Candidate("cut-in-flight", name, f"{name} died with status {history.end.detail}"))
        return found

    def kill(self, history: PodTimeline, during: Span) -> Candidate | None:
        if during.meets(Span(history.killed, history.end.time).widened(JITTER)):
            after = _gap(history.killed, history.signalled)
            return Candidate("killed-at-deadline", history.name, f"{history.name} still ran {after} after SIGTERM")
        return None

    def closer(self, result: Result, history: PodTimeline, ended: Span) -> Iterator[Candidate]:
        name, status = history.name, history.end.detail
        if ended.meets(history.stopping.widened(JITTER)):
            after = f"{_gap(ended.end, history.signalled)} after SIGTERM"
            crossed = self.was_never_taken_up(result)
            if result.failure == "stale":
                if history.died and history.killed == inf:
                    yield Candidate("keep-alive-closed", name, f"{name} died with status {status}, {after}")
                elif history.has_unknown_status:
                    yield Candidate("keep-alive-closed", name, f"{name} closed it, {after}")
            elif result.ends_stream:
                yield Candidate("cut-in-flight", name, f"{name} dropped a stream that was open, {after}")
            elif result.idle_since and crossed:
                yield Candidate("keep-alive-closed", name, f"{name} closed it as a request was on its way, {after}")
            elif not result.idle_since and result.failure != "cut" and (crossed or result.start >= history.signalled):
                yield Candidate("routed-after-stop", name, f"{name} dropped a new connection, {after}")
            else:
                open_for = _gap(result.end, result.start)
                yield Candidate("cut-in-flight", name, f"{name} ended a request that was open for {open_for}, {after}")
        elif result.failure != "stale" and self.was_warming(result, history):
            yield Candidate("routed-before-ready", name, f"{name} took the connection before it could answer")

    def was_never_taken_up(self, result: Result) -> bool:
        """A socket that is closed with unread bytes is reset. But a busy app may have left a body unread."""
        was_unread = result.failure == "reset" and not self.request(result).body
        open_for = result.end - result.start - self.stalls.seconds_in(Span(result.start, result.end))
        return result.failure in ("closed", "reset") and open_for < (_QUEUED if was_unread else _CROSSING)

    def doubt(self, result: Result, suspects: Sequence[Candidate]) -> str:
        """Why a request that was lost may not be the release's doing."""
        causes, names = {each.cause for each in suspects}, {each.pod for each in suspects}
        took, held_up = result.end - result.start, self.held_up(result)
        was_held_up = min(took, held_up) >= _SHORTEST_TIMEOUT
        if result.failure in ("timeout", "unreachable") and was_held_up and held_up >= took / 2:
            return TOO_BUSY
        if causes == {"slow-answer"}:
            return TOO_BUSY if took - held_up <= self.service.tallies[result.request].limit else ""
        if result.status >= 500 and was_held_up:
            return TOO_BUSY  # the pod may have given up on a call of its own
        pods = [history for history in self.service.histories.values() if history.name in names]
        if causes != {"keep-alive-closed"} or any(history.died for history in pods):
            return ""
        if result.failure == "stale":
            return "the cluster did not show how a pod exited, so it may have closed idle connections in good order"
        # An app that stops well says `Connection: close` for a moment, and a stall can outlast that moment.
        stalled = self.stalls.seconds_in(Span(result.idle_since or result.start, result.end))
        return TOO_BUSY if stalled >= _CROSSING else ""

    def held_up(self, result: Result) -> float:
        """For how long the machine can have delayed it."""
        span = Span(result.start, result.end)
        return self.stalls.seconds_in(span) + _HOPS * self.stalls.wait_for_cpu(span)

    def was_warming(self, result: Result, history: PodTimeline) -> bool:
        """Whether the pod had yet to serve this request, and later did."""
        serving = self.first_success.get((id(history), result.request), history.at("serving"))
        return history.is_new and not result.ends_stream and result.start < serving < inf

    def error(self, result: Result, histories: list[PodTimeline]) -> Candidate:
        warming = [history for history in histories if self.was_warming(result, history)]
        blamed = warming or histories
        pod = blamed[0].name if len(blamed) == 1 else ""
        if warming:
            return Candidate("routed-before-ready", pod, f"{pod or 'a new pod'} said {result.status} until it was warm")
        request, said = self.request(result), f"{pod or 'a pod'} answered {result.code or result.status}"
        if result.status < 500 and request.usual and any(history.is_new for history in histories):
            return Candidate("changed-answer", pod, f"{said}, where the old version gave {min(request.usual)}")
        return Candidate("app-error", pod, said)

    def slow(self, result: Result, histories: list[PodTimeline]) -> Candidate:
        pod, limit = histories[0].name if len(histories) == 1 else "", self.service.tallies[result.request].limit
        age = (
            f", {_gap(result.start, histories[0].at('started'))} after its start" if pod and histories[0].is_new else ""
        )
        return Candidate("slow-answer", pod, f"{pod or 'a pod'} took longer than the limit of {limit:.1f} s{age}")

    def hanging(self, result: Result, histories: list[PodTimeline]) -> list[Candidate]:
        """No answer in time from a new pod is the slowest of answers."""
        is_new = bool(histories) and all(history.is_new for history in histories)
        return [self.slow(result, histories)] if result.failure == "timeout" and is_new else []

    def is_farewell(self, result: Result) -> bool:
        """Failing the readiness path is how many apps say that they stop. The other requests then judge them."""
        is_judged_otherwise = self.request(result).is_readiness and len(self.service.requests) > 1
        if result.failure or result.status != 503 or not is_judged_otherwise:
            return False
        histories = self.within_reach(result)
        stopping = any(history.leaving.widened(JITTER).holds(result.end) for history in histories)
        return (
            stopping
            and not self.request(result).gateway
            and not any(self.was_warming(result, history) for history in histories)
        )


def _signalled_before(history: PodTimeline, crash: Mark) -> float:
    """A container that fails its liveness probe is stopped like any other, and may take its time to exit."""
    starts = (mark.time for mark in history.marks if mark.step == "started" and mark.time < crash.time)
    return history.next("signalled", max(starts, default=0))


def _crashed(history: PodTimeline, crash: Mark) -> Candidate:
    return Candidate("app-error", history.name, f"{history.name} crashed, with status {crash.detail}")


def _gap(later: float, earlier: float) -> str:
    return f"{max(0, later - earlier):.2f} s"

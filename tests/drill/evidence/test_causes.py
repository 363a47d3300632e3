from math import inf

import pytest

from releve.drill.evidence.explanation import explain
from releve.drill.evidence.pods import Mark, Span
from releve.drill.evidence.trace import add_connections
from releve.drill.outcome import Outcome
from releve.proxy.trace import TraceEvent
from releve.release.requests import Request
from tests.support.drill import READY, history, port_timeline, result, timeline_of

HEALTHY = history("healthy")
STOPPED = history("old", deleted=10, unrouted=10, exited=10.5)
DIED = history("old", pre_stop=5, deleted=10, unrouted=10, exited=15.5, status="143")
LEFT_POLITELY = history("old", pre_stop=5, deleted=10, unrouted=10, exited=15.5)
KILLED = history("old", grace=5, deleted=10, unrouted=10, exited=15.5, status="137")
HOOK_FAILED = history("old", pre_stop=5, deleted=10, unrouted=10, exited=11)
CRASHED = history("old", exited=10.5, status="1")
UNPROBED = history("new", is_new=True, is_probed=False, started=9, ready=9, routed=9, listening=12, serving=13)
PROBED = history("new", is_new=True, started=5, ready=9, routed=9, serving=9)


def explained(results, *histories, requests=(READY,), outages=(), trace=(), **fields):
    web = port_timeline(HEALTHY, *histories, requests=requests, outages=outages)
    timeline = timeline_of({web: results}, **fields)
    if trace:
        add_connections(timeline, trace)
    return explain(timeline)


def stalled(start, end):
    return result(end)._replace(late=end - start)


def steady(start, end):
    """Answers at 100 a second."""
    return [result(tick / 100) for tick in range(int(start * 100), int(end * 100))]


def traced(*events):
    return [TraceEvent(time, ("10.244.0.1", port), "default/web", pod, what) for time, port, pod, what in events]


@pytest.mark.parametrize(
    ("failed", "pods", "cause", "pod"),
    [
        (result(10.4, "refused"), [STOPPED, PROBED], "routed-after-stop", "old"),
        (result(10.9, "unreachable", took=5), [STOPPED], "routed-after-stop", "old"),
        (result(10.1, "closed"), [STOPPED], "routed-after-stop", "old"),
        (result(10.4, "refused"), [UNPROBED, DIED], "routed-before-ready", "new"),
        (result(12.5, status=503), [UNPROBED], "routed-before-ready", "new"),
        (result(14.8, "closed", took=0.3, opened=2), [DIED], "cut-in-flight", "old"),
        (result(9.8, "closed", took=0.3), [STOPPED], "cut-in-flight", "old"),
        (result(9.8, "reset", took=0.3), [STOPPED], "routed-after-stop", "old"),
        (result(7, "reset", took=3.1), [STOPPED], "cut-in-flight", "old"),
        (result(10.4, "refused"), [HOOK_FAILED], "routed-after-stop", "old"),
        (result(15.1, "stale", opened=2), [DIED], "keep-alive-closed", "old"),
        (result(15.1, "closed", opened=2), [LEFT_POLITELY], "keep-alive-closed", "old"),
        (result(15.1, "stale", opened=2), [KILLED], "killed-at-deadline", "old"),
        (result(9, "closed", took=6.1), [KILLED], "killed-at-deadline", "old"),
        (result(10, "closed"), [CRASHED], "app-error", "old"),
        (result(10.6, "refused"), [CRASHED], "app-error", "old"),
        (result(20, status=500), [PROBED], "app-error", ""),
        (result(10.4, "refused"), [STOPPED, history("older", deleted=10, unrouted=10)], "routed-after-stop", ""),
    ],
)
def test_the_api_alone_gives_a_cause_when_the_pods_in_trouble_agree(failed, pods, cause, pod):
    [loss] = explained([failed], *pods).losses
    assert (loss.cause, loss.pod) == (cause, pod)


@pytest.mark.parametrize(
    ("failed", "pods"),
    [
        pytest.param(result(5, "refused"), [STOPPED], id="before any pod stopped"),
        pytest.param(result(20, "refused"), [STOPPED], id="long after routing let go"),
        pytest.param(result(11, "refused"), [DIED], id="during a preStop sleep"),
        pytest.param(result(12.5, "refused"), [UNPROBED], id="once the new pod listened"),
        pytest.param(result(15.1, "closed", opened=14), [DIED], id="on a connection made after the pod left routing"),
        pytest.param(result(5, "timeout", took=3), [], id="no answer from healthy pods"),
        pytest.param(result(10.4, "refused"), [STOPPED, UNPROBED], id="between two faults"),
    ],
)
def test_it_does_not_guess(failed, pods):
    [loss] = explained([failed], *pods).losses
    assert (loss.cause, loss.pod) == ("unexplained", "")


def test_the_trace_tells_two_faults_apart_even_when_a_port_is_used_again():
    trace = traced((10.301, 7, "old", "refused"), (10.401, 7, "new", "refused"), (10.501, 7, "", "no-endpoints"))
    failed = [result(start, "closed", port=7) for start in (10.3, 10.4, 10.5)] + [result(10.6, "refused", port=8)]
    losses = explained(failed, STOPPED, UNPROBED, trace=trace).losses
    assert [(loss.cause, loss.pod) for loss in losses] == [
        ("routed-after-stop", "old"),
        ("routed-before-ready", "new"),
        ("no-endpoints", ""),
        ("no-endpoints", ""),
    ]
    assert {loss.result.failure for loss in losses} == {"refused"}


def test_an_error_is_a_cold_start_only_if_that_pod_later_served_that_request():
    pods = [history(name, is_new=True, routed=9) for name in ("cold", "broken")]
    trace = traced(
        (10.001, 1, "cold", "connected"), (11.001, 2, "broken", "connected"), (12.001, 3, "cold", "connected")
    )
    results = [result(10, status=503), result(11, status=500, port=2), result(12, port=3)]
    losses = explained(results, *pods, trace=trace).losses
    assert [(loss.cause, loss.pod) for loss in losses] == [("routed-before-ready", "cold"), ("app-error", "broken")]


@pytest.mark.parametrize("failure", ["refused", "reset"])
@pytest.mark.parametrize(("pod", "cause"), [(STOPPED, "no-endpoints"), (CRASHED, "app-error")])
def test_an_outage_outranks_the_pod_that_refused_unless_a_crash_made_it(pod, cause, failure):
    [loss] = explained([result(10.6, failure)], pod, outages=[Span(10, inf)]).losses
    assert loss.cause == cause


def test_a_close_that_the_client_noticed_late_is_still_its_pods():
    late = result(14.8, "closed", took=2, opened=2)
    [by_trace] = explained([late], DIED, trace=traced((2.001, 1, "old", "connected"))).losses
    [by_stall] = explained([*steady(10, 15.4), late, stalled(15.4, 16.8)], DIED).losses
    assert by_trace.cause == by_stall.cause == "cut-in-flight"


def test_a_gateways_error_is_read_as_the_pods_refusal():
    [loss] = explained(
        [result(10.4, status=502, opened=2)], STOPPED, requests=[Request("GET", "/", gateway="http://web.test")]
    ).losses
    assert loss.cause == "routed-after-stop"


def test_an_idle_connection_that_a_living_app_closed_is_no_loss():
    explanation = explained([result(5, "stale", opened=2), result(15.1, "stale", opened=2)], LEFT_POLITELY)
    assert (explanation.closed_while_idle, explanation.losses) == (2, [])


def test_a_stopping_pod_may_fail_its_readiness_path_but_not_the_users_request():
    requests = [READY, Request("GET", "/orders")]
    results = [result(10.2, status=503), result(10.3, status=503, request=1)]
    explanation = explained(results, STOPPED, requests=requests)
    assert explanation.unready_on_purpose == 1
    assert [(loss.result, loss.cause) for loss in explanation.losses] == [(results[1], "app-error")]


def test_what_failed_during_the_warm_up_does_not_count():
    assert explained([result(0.5, "refused")]).losses == []


def test_a_crash_is_not_blamed_once_the_pod_is_ready_again():
    recovered = history("old", deleted=20, unrouted=20, exited=20.5)
    recovered.marks += [Mark(5, "exited", "1"), Mark(7, "started"), Mark(8, "ready")]
    losses = explained([result(moment, "refused") for moment in (6, 15, 20.4)], recovered).losses
    assert [loss.cause for loss in losses] == ["app-error", "unexplained", "routed-after-stop"]


def test_a_call_that_a_stopping_grpc_server_cancels_was_cut():
    cancelled = result(14.8, status=499, took=0.3, opened=2)._replace(code="CANCELLED")
    assert [loss.cause for loss in explained([cancelled], DIED).losses] == ["cut-in-flight"]


def test_a_request_that_hangs_on_a_new_pod_is_a_slow_answer():
    new = history("new", is_new=True, started=1, ready=2, routed=2)
    [loss] = explained([result(5, "timeout", took=30)], new, trace=traced((5.001, 1, "new", "connected"))).losses
    assert (loss.cause, loss.pod) == ("slow-answer", "new")


def test_a_pod_that_its_liveness_probe_stops_is_down_from_the_signal():
    pod = history("old", signalled=5, exited=15)
    assert [loss.cause for loss in explained([result(4, "refused"), result(6, "refused")], pod).losses] == [
        "unexplained",
        "app-error",
    ]


def test_without_a_probe_a_crash_is_blamed_until_steady_traffic_has_shown_the_pod_up():
    def cause_after_a_crash_at(moment):
        pod = history("old", is_probed=False, exited=moment, status="1")
        pod.marks.append(Mark(moment + 0.1, "started"))
        return explained([result(9, "refused")], pod).losses[0].cause

    assert (cause_after_a_crash_at(0.5), cause_after_a_crash_at(5)) == ("unexplained", "app-error")


@pytest.mark.parametrize(("during_the_stop", "cause"), [(2, "unexplained"), (20, "cut-in-flight")])
def test_a_stop_is_blamed_only_for_more_failures_than_the_request_has_anyway(during_the_stop, cause):
    anyway = [result(moment, "closed", took=0.3) for moment in (3, 4, 5, 6, 7, 8, 18, 19)]
    coinciding = [result(14.8 + index / 100, "closed", took=0.3, opened=2) for index in range(during_the_stop)]
    losses = explained([*steady(2, 20), *anyway, *coinciding], DIED, disturbed=2).losses
    assert [loss.cause for loss in losses if loss.result in coinciding] == [cause] * during_the_stop


@pytest.mark.parametrize(
    ("pod", "stall", "is_doubted"),
    [
        pytest.param(LEFT_POLITELY, 0, False, id="no stall"),
        pytest.param(LEFT_POLITELY, 0.03, False, id="a short stall"),
        pytest.param(LEFT_POLITELY, 0.2, True, id="a stall"),
        pytest.param(DIED, 0.2, False, id="a stall, and a pod that died"),
    ],
)
def test_a_request_that_crosses_a_close_is_lost_and_a_stall_only_casts_doubt(pod, stall, is_doubted):
    crossing = result(15, "closed", took=stall + 0.002, opened=2)
    [loss] = explained([crossing, stalled(15, 15 + stall)], pod).losses
    assert (loss.cause, bool(loss.doubt)) == ("keep-alive-closed", is_doubted)


def test_an_unknown_exit_status_excuses_nothing():
    vanished = history("old", pre_stop=5, deleted=10, unrouted=10, gone=15.5)
    [loss] = explained([result(15.1, "stale", opened=2)], vanished).losses
    assert loss.cause == "keep-alive-closed" and "did not show how a pod exited" in loss.doubt


@pytest.mark.parametrize(("status", "cause"), [(302, "changed-answer"), (401, "changed-answer"), (500, "app-error")])
def test_another_class_of_status_is_lost_and_the_same_class_is_not(status, cause):
    losses = explained([result(20, status=status), result(21, status=204)], PROBED).losses
    assert [loss.cause for loss in losses] == [cause]


@pytest.mark.parametrize(("stall", "is_doubted"), [(0, False), (2.5, True)])
def test_an_answer_over_the_limit_is_slow_unless_the_machine_stood_still(stall, is_doubted):
    web = port_timeline(PROBED)
    web.tallies[0].limit = 2
    results = [result(10, took=1.9), result(12, took=4), stalled(13, 13 + stall)]
    [loss] = explain(timeline_of({web: results})).losses
    assert (loss.cause, loss.pod, loss.symptom) == ("slow-answer", "new", "HTTP 200 after 4.0 s")
    assert bool(loss.doubt) == is_doubted


@pytest.mark.parametrize("failure", ["timeout", "unreachable"])
@pytest.mark.parametrize(("stall", "is_doubted"), [(1.5, False), (4, True)])
def test_a_request_that_runs_out_of_time_is_in_doubt_if_the_machine_stood_still_for_most_of_it(
    failure, stall, is_doubted
):
    [loss] = explained([result(12, failure, took=5), stalled(13, 13 + stall)]).losses
    assert bool(loss.doubt) == is_doubted


def test_a_stream_that_was_opened_before_the_count_began_is_lost_if_it_is_cut():
    opened = result(0.5, status=101, took=14.6)._replace(ends_stream=True)
    streams = [opened, opened._replace(failure="cut")]
    [loss] = explained(streams, LEFT_POLITELY, requests=[Request("WS", "/chat")]).losses
    assert (loss.cause, loss.symptom) == ("cut-in-flight", "the stream ended without a close frame")


def test_a_port_that_was_moved_under_an_old_pod_is_not_served():
    old = history("old", deleted=10, unrouted=10, exited=10.5)
    old.port, old.marks = 8080, [*old.marks, Mark(9, "retargeted", "9090")]
    [loss] = explained([result(10.4, "refused")], old).losses
    assert (loss.cause, loss.evidence) == ("port-not-served", "old never listened on port 9090")


@pytest.mark.parametrize(("ended", "cause"), [(10.5, "port-not-served"), (20, "routed-before-ready")])
def test_a_new_pod_that_refuses_to_the_end_does_not_serve_its_port(ended, cause):
    deaf = history("new", is_new=True, is_probed=False, started=5, ready=5, routed=5)
    deaf.port = 8080
    assert explained([result(10.4, "refused")], deaf, ended=ended).losses[0].cause == cause


@pytest.mark.parametrize(
    ("is_cpu_full", "readiness", "is_doubted"),
    [(True, (12, 1), True), (True, (12, 0.05), False), (False, (12, 1), False), (True, (5, 1), False)],
)
def test_a_slow_answer_is_in_doubt_if_a_machine_with_no_cpu_to_spare_slowed_the_readiness_path_too(
    is_cpu_full, readiness, is_doubted
):
    web = port_timeline(PROBED, requests=[READY, Request("GET", "/")])
    web.tallies[1].limit = 2
    results = [result(readiness[0], took=readiness[1]), result(12, took=4, request=1)._replace(is_cpu_full=is_cpu_full)]
    [loss] = explain(timeline_of({web: results}, disturbed=2)).losses
    assert bool(loss.doubt) == is_doubted


@pytest.mark.parametrize(
    ("stalls", "verdict"),
    [
        pytest.param([(10, 12)], "not-verified", id="a pause"),
        pytest.param([(21, 23)], "pass", id="once all has settled"),
        pytest.param([(10 + n / 20, 10.1 + n / 20) for n in range(80)], "pass", id="always a little behind"),
    ],
)
def test_a_pause_of_the_load_leaves_doubt_only_while_pods_are_being_replaced(stalls, verdict):
    timeline = timeline_of(
        {port_timeline(STOPPED): [stalled(*each) for each in stalls]}, disturbed=2, settled=20, ended=30
    )
    assert Outcome("rollout", "here", timeline).verdict == verdict

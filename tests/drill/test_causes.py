from math import inf

import pytest

from releve.proxy.trace import TraceEvent
from releve.tools.drill.evidence.causes import explain
from releve.tools.drill.evidence.timeline import Span, Timeline
from releve.tools.drill.traffic.requests import Request
from tests.support.drill import life, result

HEALTHY = life("healthy")
STOPPED = life("old", deleted=10, unrouted=10, exited=10.5)
DIED = life("old", pre_stop=5, deleted=10, unrouted=10, exited=15.5, status="143")
LEFT_POLITELY = life("old", pre_stop=5, deleted=10, unrouted=10, exited=15.5)
KILLED = life("old", grace=5, deleted=10, unrouted=10, exited=15.5, status="137")
CRASHED = life("old", exited=10.5, status="1")
UNPROBED = life("new", is_new=True, is_probed=False, started=9, ready=9, routed=9, listening=12, serving=13)
PROBED = life("new", is_new=True, started=5, ready=9, routed=9, serving=9)


def explained(results, *lives, **fields):
    requests = fields.pop("requests", [Request("GET", "/ready")])
    return explain(Timeline(requests, results, {each.name: each for each in (HEALTHY, *lives)}, began=1, **fields))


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
        (result(15.1, "stale", opened=2), [DIED], "keep-alive-closed", "old"),
        (result(15.1, "closed", opened=2), [LEFT_POLITELY], "keep-alive-closed", "old"),
        (result(15.1, "stale", opened=2), [KILLED], "killed-at-deadline", "old"),
        (result(9, "closed", took=6.1), [KILLED], "killed-at-deadline", "old"),
        (result(10, "closed"), [CRASHED], "app-error", "old"),
        (result(10.6, "refused"), [CRASHED], "app-error", "old"),
        (result(20, status=500), [PROBED], "app-error", ""),
        (result(10.4, "refused"), [STOPPED, life("older", deleted=10, unrouted=10)], "routed-after-stop", ""),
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


def test_an_error_is_a_cold_start_only_if_that_pod_later_served_that_request():
    pods = [life(name, is_new=True, routed=9) for name in ("cold", "broken")]
    trace = traced(
        (10.001, 1, "cold", "connected"), (11.001, 2, "broken", "connected"), (12.001, 3, "cold", "connected")
    )
    results = [result(10, status=503), result(11, status=500, port=2), result(12, port=3)]
    losses = explained(results, *pods, trace=trace).losses
    assert [(loss.cause, loss.pod) for loss in losses] == [("routed-before-ready", "cold"), ("app-error", "broken")]


@pytest.mark.parametrize(("pod", "cause"), [(STOPPED, "no-endpoints"), (CRASHED, "app-error")])
def test_an_outage_outranks_the_pod_that_refused_unless_a_crash_made_it(pod, cause):
    [loss] = explained([result(10.8, "refused")], pod, outages=[Span(10, inf)]).losses
    assert loss.cause == cause


def test_a_gateways_error_is_read_as_the_pods_refusal():
    [loss] = explained([result(10.4, status=502, opened=2)], STOPPED, has_gateway=True).losses
    assert loss.cause == "routed-after-stop"


def test_an_idle_connection_that_a_living_app_closed_is_no_loss():
    explanation = explained([result(5, "stale", opened=2), result(15.1, "stale", opened=2)], LEFT_POLITELY)
    assert (len(explanation.closed_while_idle), explanation.losses) == (2, [])


def test_a_stopping_pod_may_fail_its_readiness_path_but_not_the_users_request():
    requests = [Request("GET", "/ready"), Request("GET", "/orders")]
    results = [result(10.2, status=503), result(10.3, status=503, request=1)]
    explanation = explained(results, STOPPED, requests=requests)
    assert explanation.unready_on_purpose == results[:1]
    assert [(loss.result, loss.cause) for loss in explanation.losses] == [(results[1], "app-error")]


def test_what_failed_during_the_warm_up_does_not_count():
    assert explained([result(0.5, "refused")]).losses == []

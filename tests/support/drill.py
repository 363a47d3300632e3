"""Manifests to drill, and timelines written by hand."""

import json
from functools import partial

from releve.drill.evidence.pods import Mark, PodTimeline
from releve.drill.evidence.timeline import ServiceTimeline, Timeline
from releve.drill.traffic.load.plan import Result
from releve.model.manifests import parse_manifests
from releve.release.objects import release_of
from releve.release.ports import served_ports
from releve.release.requests import Request
from tests.support import manifests

READY = Request("GET", "/ready", is_default=True, is_readiness=True, usual=frozenset({200}))
PROBE = {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5}

service = partial(manifests.service, port={"targetPort": 8080})


def sleep(seconds):
    return {"preStop": {"sleep": {"seconds": seconds}}}


def deployment(name="web", env=None, spec=None, pod=None, labels=None, **container):
    """A field of the container that is given as None is left out."""
    served = {"ports": [{"containerPort": 8080}], "readinessProbe": PROBE, "env": manifests.env(**env or {})}
    main = {key: value for key, value in (served | container).items() if value}
    made = manifests.deployment(name, main=main, pod_spec=pod, replicas=2)
    made["spec"]["template"]["metadata"]["labels"] |= labels or {}
    made["spec"] |= spec or {}
    return made


def text_of(*objects):
    return "".join(f"---\n{json.dumps(each, indent=2)}\n" for each in objects)


def release(*objects, file="web.yaml"):
    return release_of(parse_manifests(text_of(*objects), file), "default")


def history(name, is_new=False, status="0", grace=30, pre_stop=0, is_probed=True, **steps):
    """A pod with the steps given by name and time. An old one has been in routing from the start."""
    steps = {"created": 0} | ({} if is_new else {"started": 0, "ready": 0, "routed": 0}) | steps
    marks = [Mark(time, step, status if step == "exited" else "") for step, time in steps.items()]
    return PodTimeline(name, is_new, "app", grace, pre_stop, is_probed, marks)


def result(start, failure="", took=0.002, status=0, opened=None, port=1, request=0):
    """On a kept-alive connection, if `opened` is given."""
    idle_since = 0 if opened is None else start - 0.03
    status = status or (0 if failure else 200)
    return Result(int(start * 1000), request, start, start + took, opened or start, idle_since, port, status, failure)


def port_timeline(*histories, name="web", requests=(READY,), **fields):
    [port] = served_ports(release(deployment(name), service(name)))
    return ServiceTimeline(port, requests, {each.name: each for each in histories}, **fields)


def timeline_of(results, *others, began=1, **fields):
    """`results` are by each port's timeline, and `others` the pods that are behind none."""
    histories = {each.name: each for port in results for each in (*port.histories.values(), *others)}
    timeline = Timeline(list(results), histories, began=began, **fields)
    for port, own in results.items():
        for each in own:
            timeline.record(port, each)
    return timeline

"""Keeps the new pods under load for long enough to see them crash, or be killed by their liveness probes."""

import time
from contextlib import suppress

from releve.drill.clusters.startup_polling import proxy_path, status_through
from releve.drill.evidence.pods import PodTimeline
from releve.drill.session import Session
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.pods import http_path, is_ready, port_number, serving_containers
from releve.model.types.pod import Container, Pod, Probe
from releve.release.ports import Listener

_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_EVENT_LAG = 1.0


async def bake(session: Session) -> None:
    """Raises Unfinished. The pods of a workload are alike, so its first new one stands for all.

    An old pod that stays and has crashed before may only be between two crashes, so it must last as long.
    """
    first = _first_new_pods(session)
    restarted = (
        session.timeline.histories[each.pod] for each in session.timeline.crashes if each.pod in session.observer.pods
    )
    since = [*(history.at("ready") for history, _ in first), *(history.last("ready") for history in restarted)]
    end = min(max(since, default=0), time.time()) + session.settings.bake
    if end > time.time():
        session.progress.say(f"Watching the new pods until they have been ready for {session.settings.bake:g} s")
    await session.watch_pods_until(end)
    for history, pod in first:
        for container in serving_containers(pod["spec"]):
            if (probe := container.get("livenessProbe")) and not _is_proved_by_readiness(probe, container):
                await _await_liveness(session, history, pod, container, probe)


def _first_new_pods(session: Session) -> list[tuple[PodTimeline, Pod]]:
    first: dict[tuple[str, str], tuple[PodTimeline, Pod]] = {}
    for uid, pod in session.observer.pods.items():
        if (history := session.timeline.histories[uid]).is_new and not history.runs_once and is_ready(pod):
            first.setdefault((pod["metadata"]["namespace"], history.workload), (history, pod))
    return list(first.values())


def _is_proved_by_readiness(probe: Probe, container: Container) -> bool:
    if "tcpSocket" in probe:
        return Listener(container, port_number([container], probe["tcpSocket"]["port"])).is_probed
    passed = (container.get("readinessProbe"), container.get("startupProbe"))
    return any(all(each.get(name) == probe.get(name) for name in _HANDLERS) for each in passed if each)


async def _await_liveness(session: Session, history: PodTimeline, pod: Pod, container: Container, probe: Probe) -> None:
    """A wrong probe kills a pod only after its delay and several periods, long after the rollout has ended."""
    status = await _status_of(session, pod, container, probe)
    if status and status < 400:
        return
    round_seconds = max(probe["periodSeconds"], probe["timeoutSeconds"])
    begins = max(history.at("started") + probe.get("initialDelaySeconds", 0), history.at("ready"))
    tried = begins + probe["periodSeconds"] + probe["timeoutSeconds"] + _EVENT_LAG
    if tried > time.time() + session.settings.timeout:
        seen = f" Its path answers {status}." if status else ""
        session.cluster.untried.append(f"The liveness probe of {history.workload}: it begins after --timeout.{seen}")
        return
    session.progress.say(f"Waiting for the liveness probe of {history.workload}")
    await session.watch_pods_until(tried)
    if status or await session.liveness_failure(pod):
        grace = probe.get("terminationGracePeriodSeconds", history.grace)
        killed = tried + (probe["failureThreshold"] - 1) * round_seconds + grace
        await session.watch_pods_until(killed + session.timeline.sighting_lag)


async def _status_of(session: Session, pod: Pod, container: Container, probe: Probe) -> int | None:
    """What an `httpGet` gets now, which saves the wait for the kubelet. The pod proxy takes no headers of ours."""
    if (get := probe.get("httpGet")) and not (get.get("httpHeaders") or get.get("host")):
        proxy = proxy_path(pod, get.get("scheme") == "HTTPS", port_number([container], get["port"]))
        with suppress(ApiError, Failure):
            return await status_through(session.client, proxy + http_path(get))
    return None

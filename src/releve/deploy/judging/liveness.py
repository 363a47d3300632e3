"""A wrong liveness probe kills a pod only after its delay and several periods, which is longer than a short bake."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from releve.client.api import Client
from releve.deploy.evidence import events_of
from releve.deploy.judging.sender import CannotSend, send
from releve.deploy.outcome import Report
from releve.deploy.rollouts import pods_of
from releve.model.errors import ApiError
from releve.model.pods import http_headers, http_path, is_serving, port_number, serving_containers
from releve.model.types.meta import Fields, Json
from releve.release.objects import kubectl_name
from releve.release.requests import Request
from releve.release.tasks import at_most

_EVERY_SECONDS = 1


async def outlast_failing_probes(client: Client, workloads: Sequence[Json], timeout: float, report: Report) -> None:
    """Return once each workload's probes pass, or the kubelet has had the time to act. It is the one to judge them."""
    for workload in workloads:
        for pod in list(filter(is_serving, await pods_of(client, workload)))[:1]:
            for container in (each for each in serving_containers(pod["spec"]) if "livenessProbe" in each):
                if await _is_failing(client, pod, container):
                    report.say(
                        f"The liveness probe of {kubectl_name(workload)} fails: waiting to see if it kills the pod"
                    )
                    async with at_most(min(timeout, _seconds_to_kill(pod, container["livenessProbe"]))):
                        while await _is_failing(client, pod, container):
                            await asyncio.sleep(_EVERY_SECONDS)


def _seconds_to_kill(pod: Fields, probe: Fields) -> float:
    rounds = (probe["failureThreshold"] + 1) * max(probe["periodSeconds"], probe["timeoutSeconds"])
    grace = probe.get("terminationGracePeriodSeconds", pod["spec"]["terminationGracePeriodSeconds"])
    return float(probe.get("initialDelaySeconds", 0) + rounds + grace + 2 * _EVERY_SECONDS)


async def _is_failing(client: Client, pod: Fields, container: Any) -> bool:
    """One that cannot be tried from here is known by its events."""
    probe = container["livenessProbe"]
    if (get := probe.get("httpGet")) and not get.get("host") and (port := port_number([container], get["port"])):
        request = Request("GET", http_path(get), http_headers(get))
        with suppress(CannotSend):
            response = await send(client, pod, port, request, is_tls=get.get("scheme") == "HTTPS")
            if response.status or response.is_refused:
                return not 0 < response.status < 400
    with suppress(ApiError):
        return any(each.get("message", "").startswith("Liveness probe") for each in await events_of(client, pod))
    return False

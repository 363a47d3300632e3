"""Fixes for new pods that never come to serve, from what they were seen to listen on."""

from collections.abc import Iterator
from math import ceil, inf
from typing import Any

from releve.drill.evidence.pods import PodTimeline
from releve.drill.fixes.drafts import PodDraft
from releve.drill.fixes.inputs import Fix, FixInputs, container_in
from releve.drill.fixes.ports import name_the_port, ports_heard
from releve.model.objects import clone
from releve.model.pods import is_sidecar, port_number
from releve.model.types.meta import Json
from releve.model.workloads import pod_spec
from releve.release.sidecars import needed_by

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
_ACTIONS = ("httpGet", "tcpSocket", "grpc")
_START_SECONDS, _STARTUP_PERIOD = 300, 2
_STOPPED_STATUSES = ("0", "137", "143")


def get_it_started(inputs: FixInputs) -> Iterator[Fix]:
    """For the first workload behind the port whose new pods never served, or were killed by a probe."""
    for entry in inputs.arriving:
        pods = [each for each in inputs.service.histories.values() if each.is_new and each.workload == str(entry)]
        if stuck := [each for each in pods if each.at("ready") == inf or each.crashes or killing_probe(each)]:
            pod = PodDraft(inputs, entry)
            for remedy in (
                _listen_on_every_address,
                _probe_where_it_listens,
                _give_it_time,
                _probe_what_passes,
                _probe_as_before,
                _start_in_order,
            ):
                if fixes := list(remedy(pod, stuck[0])):
                    yield from fixes
                    return


def _has_served(pod: PodDraft, history: PodTimeline) -> bool:
    was_ready = history.at("ready") < inf and "readinessProbe" in pod.front
    return was_ready or pod.listener.port in ports_heard(history, pod.front["name"])


def _probed(container: Any) -> dict[tuple[str, str], int | None]:
    paths = [(probe, action) for probe in _PROBES for action in _ACTIONS if action in container.get(probe, ())]
    return {(probe, action): port_number([container], container[probe][action]["port"]) for probe, action in paths}


def _listen_on_every_address(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    name = pod.front["name"]
    local = set(ports_heard(history, name, is_local=True)) - set(ports_heard(history, name))
    for port in sorted(local & {pod.listener.port, *_probed(pod.front).values()}):
        why = f"Container {name} listens on port {port} of localhost only, where no probe or Service reaches it."
        yield Fix("never-ready", f"{why} Have it listen on 0.0.0.0.")


def _probe_where_it_listens(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    name, heard = pod.front["name"], ports_heard(history, pod.front["name"])
    everywhere = {port for each in list(history.runs) for port in ports_heard(history, each)}
    deaf = {path: port for path, port in _probed(pod.front).items() if port not in everywhere}
    olds = (each for each in pod.inputs.service.histories.values() if not each.is_new)
    before = {port for each in olds for port in ports_heard(each, name)}
    tried = next(iter(deaf.values()), None)
    is_still_starting = {tried, *heard} <= before  # it has opened some of its ports, and not yet that one
    if not (heard and deaf) or is_still_starting:
        return
    ports, probe = " and ".join(map(str, heard)), next(iter(deaf))[0]
    why = f"Container {name} listens on port {ports}, and its {probe} tries {tried}."
    if not (port := pod.listener.port if pod.listener.port in heard else heard[0] if len(heard) == 1 else None):
        yield Fix("never-ready", f"{why} Probe the port that it serves on.")
        return

    def edit(workload: Json) -> None:
        container: Any = container_in(workload, name)
        declared = container.get("ports") or []
        for each in (each for each in declared if each["containerPort"] == tried):
            each["containerPort"] = tried if any(other["containerPort"] == port for other in declared) else port
        for probe, action in deaf:
            if port_number([container], container[probe][action]["port"]) != port:
                container[probe][action]["port"] = port

    pod.edit(edit)
    yield pod.fix("never-ready", f"{why} Probe port {port}.")
    if (service := pod.inputs.port.counterpart(pod.inputs.new)) and service.port["targetPort"] == tried:
        yield from name_the_port(pod.inputs, (), port, "never-ready")


def killing_probe(history: PodTimeline) -> str:
    """The one that had the pod's server restarted, if one did. A server that crashes fails its probes too."""
    was_signalled = history.at("signalled") < history.at("deleted")
    was_stopped = (
        any(each.detail in _STOPPED_STATUSES for each in history.crashes) and not history.runs[history.container].tree
    )
    return history.runs[history.container].failed_probe if was_signalled or was_stopped else ""


def _give_it_time(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    front, probe = pod.front, killing_probe(history)
    if probe not in front or _has_served(pod, history):
        return

    def edit(workload: Json) -> None:
        container = container_in(workload, front["name"])
        startup = container.get("startupProbe") or _action_of(container[probe]) | {"periodSeconds": _STARTUP_PERIOD}
        tries = ceil(_START_SECONDS / startup.get("periodSeconds", 10))
        container["startupProbe"] = startup | {"failureThreshold": tries}

    pod.edit(edit)
    why = f"The {probe} had container {front['name']} killed before it was ready."
    yield pod.fix(
        "never-ready", f"{why} If it is only slow to start, a startup probe that allows {_START_SECONDS} s will do."
    )


def _probe_what_passes(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    front, probe = pod.front, killing_probe(history)
    if probe not in front:
        return
    why = f"The {probe} had container {front['name']} killed while it listened."

    def edit(workload: Json) -> None:
        container = container_in(workload, front["name"])
        container[probe] = _action_of(container["readinessProbe"]) | timings_of(container[probe])

    has_passed = "readinessProbe" in front and history.at("ready") < inf
    if has_passed and _action_of(front["readinessProbe"]) != _action_of(front[probe]):
        pod.edit(edit)
    yield pod.fix("never-ready", f"{why} Probe a path that it serves, and allow for slow answers.")


def _probe_as_before(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    old, probe = pod.inputs.old.counterpart(pod.entry), pod.front.get("readinessProbe")
    before: Any = pod.inputs.port.listener(old).container.get("readinessProbe", {}) if old else {}
    path = before.get("httpGet", {}).get("path")
    has_changed = path and probe and probe.get("httpGet", {}).get("path") not in (None, path)
    if has_changed and history.at("ready") == inf and _has_served(pod, history):
        name = pod.front["name"]
        pod.edit(lambda workload: container_in(workload, name)["readinessProbe"]["httpGet"].update(path=path))
        why = f"Container {name} listens, and its new readiness path never passed."
        yield pod.fix("never-ready", f"{why} Probe {path} as before, or have the app serve the new path.")


def timings_of(probe: Json) -> Json:
    return {name: value for name, value in probe.items() if not isinstance(value, dict)}


def _action_of(probe: Json) -> Json:
    return {name: clone(value) for name, value in probe.items() if isinstance(value, dict)}


def _start_in_order(pod: PodDraft, history: PodTimeline) -> Iterator[Fix]:
    """Plain containers start together. A native sidecar starts first, and the others wait for its startup probe."""
    needed = needed_by(pod.front, pod.spec, "\n".join(file.text for file in pod.config_files()))
    late = [each for each in needed if not (is_sidecar(each) and "startupProbe" in each)]
    if not (late and history.crashes) or _has_served(pod, history):
        return
    name, ports = late[0]["name"], late[0].get("ports", ())
    why = f"Container {pod.front['name']} crashed as it started, and does not wait for {name}, which it needs."
    advice = (
        f"{why} If that is why, make {name} a native sidecar with a startup probe: it then starts first and stops last."
    )
    is_local = any(ports_heard(each, name, is_local=True) for each in pod.inputs.service.histories.values())

    def edit(workload: Json) -> None:
        spec, sidecar = pod_spec(workload), container_in(workload, name)
        probe = {
            "tcpSocket": {"port": ports[0]["containerPort"]},
            "periodSeconds": 1,
            "failureThreshold": _START_SECONDS,
        }
        sidecar.update(restartPolicy="Always", startupProbe=sidecar.get("startupProbe") or probe)
        if sidecar in spec["containers"]:
            spec["containers"].remove(sidecar)
            spec["initContainers"] = [*(spec.get("initContainers") or ()), sidecar]

    if ports and not is_local:
        pod.edit(edit)
    yield pod.fix("never-ready", advice)

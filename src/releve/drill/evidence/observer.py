"""Follows a cluster through its API, and writes what the release's pods do on the timeline."""

import time
from collections.abc import Coroutine
from dataclasses import replace
from math import inf
from typing import Any

from releve.client.api import Change, Client
from releve.drill.evidence.pods import Mark, PodTimeline, Span, sleep_of
from releve.drill.evidence.timeline import Crash, ServiceTimeline, Timeline
from releve.model.kinds import ENDPOINT_SLICE, POD
from releve.model.objects import is_terminating
from releve.model.pods import container_statuses, is_ready, serving_containers
from releve.model.services import service_of
from releve.model.types.pod import ContainerStatus, Pod
from releve.model.types.service import EndpointSlice
from releve.model.workloads import makers_of
from releve.release.cache import Cache
from releve.release.objects import Entry, Release
from releve.release.ports import Listener, selects, selects_pods_of
from releve.release.staging import COPY_SUFFIX
from releve.release.workloads import FOLLOWED


class Observer:
    def __init__(self, timeline: Timeline, releases: Release[Entry]) -> None:
        """`releases` holds every workload that may come to run."""
        self.timeline, self._releases = timeline, releases
        self.cache = Cache()
        self.pods: dict[str, Pod] = self.cache.objects[POD]  # by UID: those of the release, and no others
        self.routing_changed = 0.0
        self._ports = {service: service.port for service in timeline.services}  # as they now stand
        self._slices: dict[str, EndpointSlice] = {}
        self._routed: dict[ServiceTimeline, set[str]] = {service: set() for service in timeline.services}

    def watches(self, client: Client, namespace: str) -> list[Coroutine[Any, Any, None]]:
        async def pods() -> None:
            async for change in client.watch(POD, namespace):
                self.see_pod(change, time.time())

        async def slices() -> None:
            async for change in client.watch(ENDPOINT_SLICE, namespace):
                self.see_slice(change, time.time())

        kinds = [entry.kind for entry in self._releases if entry.kind and entry.kind in FOLLOWED and not entry.hook]
        others = [each for kind in kinds for each in (kind, *FOLLOWED[kind].owned_kinds) if each is not POD]
        return [pods(), slices(), *self.cache.watches(client, others, namespace)]

    def behind(self, service: ServiceTimeline) -> list[Pod]:
        return [pod for uid, pod in self.pods.items() if uid in service.histories]

    def listener(self, service: ServiceTimeline, pod: Pod) -> Listener:
        return Listener.of(pod["spec"], self._ports[service].port["targetPort"])

    def expect(self, release: Release[Entry], now: float) -> None:
        """It is about to be applied, and may send a Service's traffic to other pods or ports."""
        for service, before in self._ports.items():
            self._ports[service] = after = service.port.counterpart(release) or before
            if after.port["targetPort"] != before.port["targetPort"]:
                for pod in self.behind(service):
                    mark = Mark(now, "retargeted", str(self.listener(service, pod).port))
                    service.histories[pod["metadata"]["uid"]].marks.append(mark)

    def see_pod(self, change: Change[Pod], now: float) -> None:
        pod, uid = change.object, change.object["metadata"]["uid"]
        if uid not in self.timeline.histories and not self._begin_history(pod, now):
            return
        before = self.pods.get(uid) or Pod(metadata={})
        self.cache.see(POD, change)
        for history in self.timeline.views_of(uid):
            history.marks += _steps(history.container, before, pod, now)
            history.address = pod.get("status", {}).get("podIP", history.address)
            if change.type == "DELETED":
                history.marks.append(Mark(now, "gone"))
        if not (is_terminating(pod) or self.timeline.histories[uid].runs_once):
            for name in (each["name"] for each in serving_containers(pod["spec"])):
                self.timeline.crashes += [Crash(now, uid, name, code) for code in _new_exits(name, before, pod)]

    def _begin_history(self, pod: Pod, now: float) -> bool:
        """False for a pod that is not the release's."""
        uid, labels = pod["metadata"]["uid"], pod["metadata"].get("labels", {})
        if not (workload := self._workload_of(pod)):
            return False
        history = PodTimeline(
            name=pod["metadata"]["name"],
            is_new=now >= self.timeline.disturbed,
            grace=pod["spec"]["terminationGracePeriodSeconds"],
            workload=str(workload),
            is_hook=bool(workload.hook),
            runs_once=pod["spec"].get("restartPolicy", "Always") != "Always",
        )
        views = []
        for service, port in self._ports.items():
            is_selected = selects(port.service, labels) or selects_pods_of(service.port.service, workload)
            if is_selected and port.service.key.namespace == workload.key.namespace:
                views.append(view := _seen_from(history, self.listener(service, pod), now))
                view.marks += [Mark(now, "routed")] if uid in self._routed[service] else []
                service.histories[uid] = view
        first = Listener(pod["spec"]["containers"][0], None)
        self.timeline.histories[uid] = views[0] if views else _seen_from(history, first, now)
        return True

    def _workload_of(self, pod: Pod) -> Entry | None:
        names = [(kind, name.removesuffix(COPY_SUFFIX)) for kind, name in makers_of(pod)]
        for entry in reversed(self._releases.workloads):
            is_generated = "generateName" in entry.object["metadata"] and names[0][1].startswith(entry.key.name)
            is_named = (entry.group_kind.kind, entry.key.name) in names or is_generated
            if is_named and entry.key.namespace == pod["metadata"]["namespace"]:
                return entry
        return None

    def see_slice(self, change: Change[EndpointSlice], now: float) -> None:
        metadata = change.object["metadata"]
        self._slices[metadata["uid"]] = change.object
        if change.type == "DELETED":
            del self._slices[metadata["uid"]]
        for service in self.timeline.services:
            if service.port.service.key == service_of(change.object):
                self._see_endpoints(service, now)

    def _see_endpoints(self, service: ServiceTimeline, now: float) -> None:
        names = {each.port.get("name", "") for each in (service.port, self._ports[service])}
        conditions = {
            endpoint.get("targetRef", {}).get("uid", ""): endpoint.get("conditions", {})
            for each in self._slices.values()
            if service_of(each) == service.port.service.key
            and any(port.get("name", "") in names for port in each.get("ports") or ())
            for endpoint in each.get("endpoints") or ()
        }
        ready = {uid for uid, condition in conditions.items() if condition.get("ready")}
        routed = ready or {uid for uid, condition in conditions.items() if condition.get("serving")}
        for uid in routed ^ self._routed[service]:
            self.routing_changed = now
            if history := service.histories.get(uid):
                history.marks.append(Mark(now, "routed" if uid in routed else "unrouted"))
        self._routed[service] = routed
        outages = service.outages
        is_out = bool(outages) and outages[-1].end == inf
        if ready and is_out:
            outages[-1] = Span(outages[-1].start, now)
        elif not ready and not is_out and now >= self.timeline.began:
            outages.append(Span(now, inf))


def _seen_from(history: PodTimeline, listener: Listener, now: float) -> PodTimeline:
    return replace(
        history,
        container=listener.container["name"],
        pre_stop=sleep_of(listener.container),
        is_probed=listener.is_probed,
        port=listener.port,
        marks=[Mark(now, "created")],
    )


def _steps(container: str, before: Pod, after: Pod, now: float) -> list[Mark]:
    was, status = _status(before, container), _status(after, container)
    marks = []
    if is_terminating(after) and not is_terminating(before):
        marks.append(Mark(now, "deleted"))
    marks += [Mark(now, "exited", str(code)) for code in _new_exits(container, before, after)]
    if "running" in status.get("state", {}) and _run(status) != _run(was):
        marks.append(Mark(now, "started"))
    if is_ready(after) != is_ready(before):
        marks.append(Mark(now, "ready" if is_ready(after) else "unready"))
    return marks


def _new_exits(container: str, before: Pod, after: Pod) -> list[int]:
    known = _exits(_status(before, container))
    return [code for run, code in _exits(_status(after, container)).items() if run not in known]


def _status(pod: Pod, container: str) -> ContainerStatus:
    return next((each for each in container_statuses(pod) if each["name"] == container), ContainerStatus())


def _run(status: ContainerStatus) -> tuple[object, ...]:
    return status.get("containerID"), status.get("state", {}).get("running")


def _exits(status: ContainerStatus) -> dict[tuple[str, str], int]:
    """Exit statuses, by the run that each ended. A container that the kubelet lost track of has none to trust."""
    ended = (status.get("lastState", {}).get("terminated"), status.get("state", {}).get("terminated"))
    return {
        (each.get("containerID", ""), each.get("finishedAt", "")): each.get("exitCode", 0)
        for each in ended
        if each and each.get("reason") != "ContainerStatusUnknown"
    }

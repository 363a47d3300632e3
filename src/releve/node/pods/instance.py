"""One run of a container, from its postStart hook to its exit."""

import asyncio

from msgspec import Struct

from releve.model.types.pod import Probe
from releve.node.pods import handlers
from releve.node.pods.drain import Drain, until_listening
from releve.node.pods.probing import ProbeWorker, Purpose
from releve.node.pods.record import Reason
from releve.node.pods.worker import PodWorker
from releve.node.runtime import Exit, Instance
from releve.node.waiting import Deadline, forever, monotonic

LEAST_TIME_TO_EXIT = 2  # between the stop signal and SIGKILL, however long preStop took


class Fault(Struct, frozen=True):
    """Why a container is stopped while its pod goes on."""

    message: str
    grace: int
    restarts_under_never: bool = False
    shown_as: Reason | None = None  # while it waits to start again, in place of how it exited


class Supervision:
    def __init__(self, pod: PodWorker, instance: Instance, drain: Drain) -> None:
        self._pod, self._instance, self._drain = pod, instance, drain
        self._name, self._record = instance.name, pod.record.containers[instance.name]
        self._container = pod.container(instance.name)
        self._started = monotonic() - max(0, pod.parts.context.now() - instance.started_at)
        self._stopping = f"Stopping container {instance.name}"
        self._is_in_pre_stop = False
        self.fault: Fault | None = None

    async def until_exit(self) -> Exit:
        async with asyncio.TaskGroup() as tasks:
            attending = [tasks.create_task(self._watch_health()), tasks.create_task(self._stop_when_asked())]
            exit = await self._pod.parts.runtime.wait(self._instance.id)
            for task in attending:
                task.cancel()
        return exit

    async def _watch_health(self) -> None:
        """Readiness is probed to the very end; the rest, only until the pod is asked to stop."""
        async with asyncio.TaskGroup() as tasks, self._pod.service.limit():
            if self._record.started:
                tasks.create_task(self._watch_readiness())
            elif await self._post_start() and await self._start_up():
                self._record.started = True
                self._record.passed = self._record.role == "sidecar"
                self._pod.changed()
                tasks.create_task(self._watch_readiness())
            else:
                return
            await self._watch_liveness()

    async def _post_start(self) -> bool:
        hook = self._container.get("lifecycle", {}).get("postStart")
        if hook and self._record.waiting and await handlers.hook(self._pod, self._instance, hook):
            self._pod.events.warning("FailedPostStartHook", "PostStartHook failed", self._name)
            self._blame(Fault("FailedPostStartHook", self._pod.grace_period, shown_as=Reason("PostStartHookError")))
            return False
        self._record.waiting = None
        self._pod.changed()
        return True

    async def _start_up(self) -> bool:
        probe = self._container.get("startupProbe")
        if probe and not await self._probing("Startup", probe).verdict():
            self._blame_probe("startup", probe)
        return not self.fault

    async def _watch_readiness(self) -> None:
        if not (probe := self._container.get("readinessProbe")):
            if self._record.role == "main" and not self._record.ready:
                await until_listening(self._pod, is_restart=self._instance.attempt > 0)
            return self._set_ready(self._record.role != "init")
        probing = self._probing("Readiness", probe)
        while True:
            self._set_ready(await probing.verdict())

    async def _watch_liveness(self) -> None:
        if probe := self._container.get("livenessProbe"):
            probing = self._probing("Liveness", probe)
            while await probing.verdict():
                pass
            self._blame_probe("liveness", probe)

    def _probing(self, purpose: Purpose, probe: Probe) -> ProbeWorker:
        return ProbeWorker(self._pod, self._instance, purpose, probe, self._started)

    def _set_ready(self, ready: bool) -> None:
        if self._record.ready != ready:
            self._record.ready = ready
            self._pod.changed_urgently()

    def _blame_probe(self, which: str, probe: Probe) -> None:
        grace = probe.get("terminationGracePeriodSeconds", self._pod.grace_period)
        message = f"Container {self._name} failed {which} probe, will be restarted"
        self._blame(Fault(self._stopping if self._pod.restart_policy == "Never" else message, grace))

    def _blame(self, fault: Fault) -> None:
        self.fault = self.fault or fault
        self._pod.changed()

    def _is_outdated(self) -> bool:
        return self._pod.container(self._name)["image"] != self._instance.image_name

    async def _stop_when_asked(self) -> None:
        pod, instance = self._pod, self._instance
        await pod.until(lambda: pod.stop or self.fault or instance.signalled or self._is_outdated())
        if not pod.stop and not self.fault:
            # A signalled one is here because an earlier control process found fault with it.
            message = f"Container {self._name} definition changed, will be restarted"
            self.fault = Fault(message, pod.grace_period, restarts_under_never=self._is_outdated())
        own_grace = Deadline(self.fault.grace) if self.fault else Deadline()

        if not instance.signalled:
            pod.events.normal("Killing", self.fault.message if self.fault else self._stopping, self._name)
            async with pod.grace.limit(), own_grace.limit():
                await (self._pre_stop() if self.fault else self._prepare_to_leave())
            if self._is_in_pre_stop:  # the grace period cut it short
                self._report_failed_pre_stop()
            pod.note("signalled", self._name, instance.stop_signal)
            await pod.parts.runtime.signal(instance.id, instance.stop_signal)

        await asyncio.sleep(LEAST_TIME_TO_EXIT)
        async with pod.grace.limit(), own_grace.limit():
            await forever()
        pod.note("killed", self._name)
        await pod.parts.runtime.signal(instance.id, "SIGKILL")

    async def _prepare_to_leave(self) -> None:
        await self._drain.before_hook()
        await self._pre_stop()
        await self._pod.until(lambda: not any(each.running for each in self._pod.record.outlives(self._name)))
        await self._drain.before_signal()

    async def _pre_stop(self) -> None:
        """A hook that a restart of the control process cut short is run again in full, as the kubelet does."""
        pod = self._pod
        if hook := self._container.get("lifecycle", {}).get("preStop"):
            pod.note("preStop", self._name)
            self._is_in_pre_stop = True
            if failure := await handlers.hook(pod, self._instance, hook):
                pod.note("preStopFailed", self._name, failure)
                self._report_failed_pre_stop()
            self._is_in_pre_stop = False

    def _report_failed_pre_stop(self) -> None:
        self._pod.events.warning("FailedPreStopHook", "PreStopHook failed", self._name)

"""A pod on this machine: the state that its tasks share, and through which they wake one another."""

import asyncio
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from releve.auth.tokens import Tokens
from releve.model.objects import key_of, moment_of
from releve.model.pods import all_containers, is_finished, is_ready
from releve.model.types.meta import Fields
from releve.model.types.pod import Container, Pod, PodStatus
from releve.node.events import PodEvents
from releve.node.network_policies import NetworkPolicies
from releve.node.pods.adoption import adopt
from releve.node.pods.record import Reason
from releve.node.prober import Prober
from releve.node.runtime import Runtime, Sandbox
from releve.node.services.table import RoutingTable
from releve.node.settings import NodeSettings, TraceRecord, What
from releve.node.specs.inputs import Inputs, Reference
from releve.node.waiting import Changes, Deadline, monotonic
from releve.reconcile.context import Context

UNHURRIED = 0.1  # how long a change that nobody waits for may go unreported, to share a write with the next one
SHORTEST_GRACE = 1


class NodeServices(Struct, frozen=True):
    """What every pod is given."""

    context: Context
    runtime: Runtime
    prober: Prober
    routes: RoutingTable
    policies: NetworkPolicies
    settings: NodeSettings
    report: Callable[["PodWorker"], None]
    tokens: Tokens | None


class Stop(Struct, frozen=True):
    cause: Literal["deleted", "failed", "finished", "shutdown"]
    grace: float


class PodWorker:
    def __init__(self, parts: NodeServices, pod: Pod, sandbox: Sandbox | None) -> None:
        now = parts.context.now()
        self.parts, self.object, self.uid = parts, pod, pod["metadata"]["uid"]
        self.record = adopt(pod, sandbox, now)
        self.events = PodEvents(parts.context.events, pod)
        started = pod.get("status", {}).get("startTime")
        self.began = monotonic() - (max(0, now - moment_of(started)) if started else 0)

        self.is_set_up = False  # it has its sandbox and its volumes
        self.stop: Stop | None = None
        self.released = False  # its object has gone, or the cluster is stopping: nothing of it need be kept
        self.service = Deadline()  # comes when a stop is asked for
        self.grace = Deadline()  # comes at the end of the stop's grace period
        self.node = Deadline()  # comes when its Node is deleted

        self.consulted: set[Reference] = set()
        self.revision = 0  # of its manifest and all that this refers to
        self._changes = Changes()
        self.until = self._changes.until
        self.reported: PodStatus | None = None  # the status that the node last wrote
        self._report_timer: asyncio.TimerHandle | None = None
        self._resume_stop(now)

    def __str__(self) -> str:
        return str(key_of(self.object))

    @property
    def restart_policy(self) -> str:
        return self.object["spec"]["restartPolicy"]

    @property
    def grace_period(self) -> int:
        return self.object["spec"]["terminationGracePeriodSeconds"]

    def container(self, name: str) -> Container:
        return next(each for each in all_containers(self.object["spec"]) if each["name"] == name)

    def inputs(self) -> Inputs:
        context, machine = self.parts.context, self.parts.runtime.machine
        return Inputs(
            context.api, self.object, machine, self.parts.tokens, context.now(), self.record.ip, self.consulted
        )

    def observe(self, pod: Pod) -> None:
        """Take in a new version of its object."""
        before, self.object = self.object, pod
        if is_ready(before) != is_ready(pod):
            self.note("ready" if is_ready(pod) else "unready")
        if (grace := pod["metadata"].get("deletionGracePeriodSeconds")) is not None:
            self._delete(grace)
        elif is_finished(pod):
            self.ask_to_stop(Stop("finished", self.grace_period))
        if _manifest(before) != _manifest(pod):
            self.revise()
        is_own_report = before.get("status") != pod.get("status") == self.reported
        if not is_own_report:
            self.changed()

    def observe_removal(self) -> None:
        self._delete(0)
        self.release()

    def revise(self) -> None:
        self.revision += 1
        self._changes.announce()

    async def until_revised(self, revision: int, at_most: float | None = None) -> None:
        await self.until(lambda: self.revision != revision or self.stop, at_most)

    def ask_to_stop(self, stop: Stop) -> None:
        """A second request can only shorten the grace period."""
        self.stop = self.stop or stop
        self.service.shorten(0)
        self.grace.shorten(max(stop.grace, SHORTEST_GRACE))
        self._changes.announce()

    def fail(self, why: Reason, grace: float) -> None:
        self.record.failure = why
        self.ask_to_stop(Stop("failed", grace))
        self.changed_urgently()

    def release(self) -> None:
        self.released = True
        self._changes.announce()

    def changed(self) -> None:
        """The record has changed: wake its tasks, and report it before long."""
        self._changes.announce()
        if not self._report_timer:
            self._report_timer = asyncio.get_running_loop().call_later(UNHURRIED, self._report)

    def changed_urgently(self) -> None:
        """The record has changed in a way that traffic or a rollout waits for."""
        self._changes.announce()
        self._report()

    def note(self, what: What, container: str = "", detail: object = "") -> None:
        name = self.object["metadata"]["name"]
        self.parts.settings.note(TraceRecord(self.parts.context.now(), self.uid, name, container, what, str(detail)))

    def _report(self) -> None:
        if self._report_timer:
            self._report_timer.cancel()
            self._report_timer = None
        self.parts.report(self)

    def _delete(self, grace: int) -> None:
        if not self.stop:
            self.note("deleted", detail=grace)
        self.ask_to_stop(Stop("deleted", grace))

    def _resume_stop(self, now: float) -> None:
        metadata = self.object["metadata"]
        if (grace := metadata.get("deletionGracePeriodSeconds")) is not None:
            left = moment_of(metadata["deletionTimestamp"]) + 1 - now  # the stamp was cut to a whole second
            self.ask_to_stop(Stop("deleted", grace))
            self.grace.shorten(left)
        elif self.record.failure or self.record.ended:
            self.ask_to_stop(Stop("failed" if self.record.failure else "finished", self.grace_period))


def _manifest(pod: Pod) -> tuple[Fields | None, ...]:
    return pod["spec"], pod["metadata"].get("labels"), pod["metadata"].get("annotations")

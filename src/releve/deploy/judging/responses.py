"""Sending the probes' requests for the bake time, and for as long after it as the counts leave a doubt."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from releve.client.api import Client
from releve.deploy.judging.backends import KNOCK, NO_POD, Backends
from releve.deploy.judging.baseline import Probe
from releve.deploy.judging.sampling import Sampling
from releve.deploy.judging.sender import CannotSend
from releve.deploy.judging.statistics import Tally, Verdict
from releve.deploy.outcome import ReleaseFailed, Report
from releve.failure import Failure
from releve.model.types.meta import Json
from releve.release.comparison import Comparison
from releve.release.objects import Entry
from releve.release.ports import ServedPort
from releve.release.staging import is_copy
from releve.release.tasks import task_group

PAUSE_SECONDS = 0.25  # between two of the same request
SHORT_BAKE_SECONDS = 5  # one that is shorter sends twice as often, to have enough to go by
_MOST_IN_FLIGHT = 16  # of each request
_SHOWN_EVERY_SECONDS = 2
LISTENING_SECONDS = 60  # with no probe, a pod is Ready while its program still starts


class _Port:
    def __init__(self, client: Client, port: ServedPort, change: Comparison, is_staged: bool) -> None:
        self.port, self.samplings = port, list[Sampling]()
        old, earlier = port.counterpart(change.old), {pod["metadata"]["uid"] for pod in change.pods}
        self.new = Backends(client, port, lambda pod: is_copy(pod) == is_staged, earlier)
        self.old = Backends(client, old, lambda pod: not is_copy(pod)) if old and is_staged else None

    def tallies(self) -> tuple[Tally, Tally]:
        return sum((each.new for each in self.samplings), Tally()), sum(
            (each.reference for each in self.samplings), Tally()
        )

    def __str__(self) -> str:
        new, old = self.tallies()
        if not self.old:
            return f"{self.port.address}  now {new}" + f"   before {old}" * bool(old.sent)
        mine, others = len(self.new.pods), len(self.old.pods)
        share = 100 * mine // max(1, mine + others)
        pods = [f"{count} pod{'s' * (count != 1)}" for count in (mine, others)]
        return f"{self.port.address}  new {pods[0]} ({share}%): {new}   old {pods[1]} ({100 - share}%): {old}"


class ResponseJudge:
    def __init__(
        self,
        client: Client,
        change: Comparison,
        probes: Sequence[Probe],
        report: Report,
        timeout: float,
        staged: Collection[Entry],
    ) -> None:
        """The new pods of `staged` are their copies, and their own are asked beside those."""
        self._change, self._report, self._timeout = change, report, timeout
        self._ports = {
            port: _Port(client, port, change, any(each in staged for each in port.workloads))
            for port in dict.fromkeys(each.port for each in probes)
        }
        for probe in probes:
            self._ports[probe.port].samplings.append(Sampling(probe))

    async def run(self, stage: str, seconds: float) -> None:
        """Raises ReleaseFailed."""
        loop = asyncio.get_running_loop()
        await asyncio.gather(*map(self._until_listening, filter(self._may_be_starting, self._ports.values())))
        began = loop.time()

        def show() -> None:
            for port in self._ports.values():
                self._report.say(f"{loop.time() - began:6.1f}s  {stage}  {port}")

        try:
            async with task_group() as group:
                showing = group.create_task(_every(_SHOWN_EVERY_SECONDS, show))
                samplings = [(port, each) for port in self._ports.values() for each in port.samplings]
                tasks = [group.create_task(self._sample(*each, seconds)) for each in samplings]
                if tasks:
                    await asyncio.wait(tasks)
                showing.cancel()
        finally:
            show()
            self._report.result.services += [_summary(stage, port) for port in self._ports.values()]
        self._weigh_those_without_baseline()

    def _may_be_starting(self, port: _Port) -> bool:
        containers = [port.port.listener(each).container for each in port.port.workloads if each in self._change.rolled]
        is_unprobed = any({"readinessProbe", "startupProbe"}.isdisjoint(each) for each in containers)
        return is_unprobed and not all(each.probe.failure_before.is_refused for each in port.samplings)

    async def _until_listening(self, port: _Port) -> None:
        deadline = asyncio.get_running_loop().time() + min(LISTENING_SECONDS, self._timeout)
        if await port.new.has_closed_port():
            self._report.say(f"{port.port}: waiting for new pods, which have no readiness probe, to listen")
            while asyncio.get_running_loop().time() < deadline and await port.new.has_closed_port():
                await asyncio.sleep(PAUSE_SECONDS)

    async def _sample(self, port: _Port, sampling: Sampling, seconds: float) -> None:
        loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_MOST_IN_FLIGHT)
        began, probe = loop.time(), sampling.probe
        sides = [port.new, *([port.old] if port.old and probe.has_baseline else [])]

        async def ask() -> None:
            try:
                async with task_group() as group:
                    new, *old = [group.create_task(each.ask(probe.request)) for each in sides]
                sampling.add(new.result(), old[0].result() if old else None, loop.time() - began)
            except CannotSend as error:
                sampling.unsent.append(str(error))
            finally:
                room.release()
            if probe.has_baseline and sampling.verdict is Verdict.WORSE:  # the others are weighed together, at the end
                raise _worse(port, sampling)

        def is_over() -> bool:
            has_time_left = loop.time() < began + seconds and probe.request is not KNOCK
            return sampling.is_unsendable or not (has_time_left or sampling.verdict is Verdict.UNDECIDED)

        while not is_over():  # again, if those that were in flight raise a doubt
            async with task_group() as group:
                while not is_over():
                    await room.acquire()
                    group.create_task(ask())
                    await asyncio.sleep(PAUSE_SECONDS / 2 if seconds < SHORT_BAKE_SECONDS else PAUSE_SECONDS)
        if sampling.is_unsendable:
            self._note_unsendable(sampling)

    def _note_unsendable(self, sampling: Sampling) -> None:
        why = sampling.unsent[-1]
        if sampling.probe.has_baseline:  # the API fails, which is no reason to roll back, nor to pass
            raise Failure(f"cannot judge {sampling.probe} any more: {why}")
        self._report.unverified(f"{sampling.probe.port} could not be asked: {why}")

    def _weigh_those_without_baseline(self) -> None:
        asked = [(port, each) for port in self._ports.values() for each in port.samplings if not each.is_unsendable]
        for port, sampling in asked:
            probe = sampling.probe
            is_alone = not any(each.is_served for each in port.samplings if each is not sampling)
            if probe.request is KNOCK and sampling.is_served and is_alone:
                self._report.unverified(f"only a connection was tried on {probe.port}")
            if probe.has_baseline or sampling.is_served:
                continue
            if not probe.request.is_default:
                if not any(each.is_served for _, each in asked if str(each.probe.request) == str(probe.request)):
                    raise _worse(port, sampling)
            elif _is_broken(sampling, [each for other, each in asked if other.port.service is port.port.service]):
                raise _worse(port, sampling)
            else:
                self._report.unverified(
                    f"{probe} gets {sampling.last_failure}" + ", as it did before" * bool(probe.before)
                )


def _is_broken(sampling: Sampling, of_its_service: Sequence[Sampling]) -> bool:
    """Charts often declare a port that nothing listens on, and a silent one may not be open to the API."""
    probe, now = sampling.probe, sampling.last_failure
    if now.status:
        return probe.follows_failure or probe.failure_before.status < 500
    if not now.is_refused and now != NO_POD:  # silence counts only where another request gets through
        served = (each.probe for each in of_its_service if each.is_served and each.probe.request is not KNOCK)
        return not probe.before and not probe.request.headers and any(each.port is probe.port for each in served)
    if probe.before and not probe.failure_before.is_refused:
        return True
    return (probe.follows_failure or not probe.before) and all(
        not each.is_served and each.last_failure.is_refused for each in of_its_service
    )


def _worse(port: _Port, sampling: Sampling) -> ReleaseFailed:
    probe, new, old = sampling.probe, sampling.new, sampling.reference
    if sampling.stays_slow:
        return ReleaseFailed(
            f"{probe} takes the new pods {sampling.latency:.1f}s, and took the old ones {old.percentile(50):.2f}s"
        )
    [(failure, _)] = sampling.failures.most_common(1)
    counts = f"the new pods failed {new.failed} of {new.sent} requests"
    counts += f", and the old ones {old.failed} of {old.sent}" if old.sent else ""
    is_choice = probe.request.is_default and 0 < sampling.last_failure.status < 500
    hint = ". If that answer is meant, name the requests to judge by with --request." if is_choice else ""
    witnesses = [port.new.last_failed] if port.new.last_failed else []
    return ReleaseFailed(f"{probe} gets {failure}: {counts}{hint}", witnesses)


def _summary(stage: str, port: _Port) -> Json:
    new, old = port.tallies()
    requests = list(dict.fromkeys(str(each.probe.request) for each in port.samplings if each.new.sent))
    named = {"name": port.port.service.key.name, "port": port.port.port["port"], "stage": stage, "requests": requests}
    return named | {"sent": new.sent, "failed": new.failed, "old": {"sent": old.sent, "failed": old.failed}}


async def _every(seconds: float, action: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(seconds)
        action()

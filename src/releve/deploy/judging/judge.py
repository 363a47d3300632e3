"""Everything by which new pods are judged, at each stage of a deploy."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from releve.client.api import Client
from releve.deploy.judging import sampling
from releve.deploy.judging.backends import Backends
from releve.deploy.judging.baseline import Learned, Probe, judged_ports, probes_of
from releve.deploy.judging.commands import run_check
from releve.deploy.judging.crashes import CrashWatch
from releve.deploy.judging.liveness import outlast_failing_probes
from releve.deploy.judging.prometheus import Prometheus
from releve.deploy.judging.responses import PAUSE_SECONDS, ResponseJudge
from releve.deploy.judging.sender import CannotSend
from releve.deploy.outcome import Report
from releve.deploy.settings import Settings
from releve.model.kinds import SERVICE
from releve.model.types.meta import Json
from releve.release.comparison import Comparison
from releve.release.objects import Entry
from releve.release.ports import ServedPort, workloads_behind
from releve.release.staging import is_copy
from releve.release.tasks import task_group

_LAST_STAGE = "bake"


class Judge:
    """Its methods raise ReleaseFailed."""

    def __init__(self, client: Client, change: Comparison, settings: Settings, report: Report) -> None:
        self._client, self._change, self._settings, self._report = client, change, settings, report
        self._prometheus = Prometheus(settings.prometheus, settings.queries, report) if settings.queries else None
        self._probes: list[Probe] = []

    async def try_out(self) -> None:
        if self._prometheus:
            await self._prometheus.try_out()

    def expect(self, baseline: Mapping[str, Learned], follows_failure: bool) -> None:
        self._probes = probes_of(self._change, self._settings.requests, baseline, follows_failure)

    async def copies(self, stage: str, originals: Sequence[Entry], copies: Sequence[Json]) -> None:
        """Services that the release leaves alone are watched too, since they may call the new pods."""
        moved = [new for _, new in self._change.moved_services]

        def is_judged(probe: Probe) -> bool:
            is_bystander = probe.has_baseline and probe.port.service not in moved
            behind = probe.port.workloads
            return any(each in originals for each in behind) or (
                is_bystander and not any(each in self._change.rolled for each in behind)
            )

        probes = list(filter(is_judged, self._probes))
        await self._bake(stage, self._responses(probes, originals), copies)

    async def before_moving(self, services: Sequence[Entry]) -> None:
        """No client is led to pods that have not answered."""
        moving = {each.identity for each in services}
        if probes := [each for each in self._probes if each.port.service.identity in moving]:
            await self._responses(probes).run("before the move", 0)

    async def release(self, rolled: Sequence[Json]) -> None:
        self._note_what_is_not_asked()
        await self._bake(_LAST_STAGE, self._responses(self._probes), rolled, is_idle=not (self._probes or rolled))

    async def unchanged(self) -> None:
        """The user's own checks hold all the same."""
        probes = [each for each in self._probes if not each.request.is_default]
        await self._responses(probes).run("unchanged", 0)
        if self._prometheus:
            await self._prometheus.watch(0)
        await self._run_checks("unchanged")

    async def previous_release(self) -> list[str]:
        """What it served before the hooks ran, and serves no more."""
        served = [(each, each.port.counterpart(self._change.old)) for each in self._probes if each.has_baseline]
        failures = await asyncio.gather(*(self._why_unserved(probe, port) for probe, port in served if port))
        return list(filter(None, failures))

    async def _why_unserved(self, probe: Probe, port: ServedPort) -> str:
        backends, failure = Backends(self._client, port, lambda pod: not is_copy(pod)), ""
        with suppress(TimeoutError, CannotSend):
            async with asyncio.timeout(sampling.SETTLING_SECONDS):
                while (response := await backends.ask(probe.request)) is None or not probe.accepts(response):
                    failure = f"{probe} gets {response}" if response else failure
                    await asyncio.sleep(PAUSE_SECONDS)
                return ""
        return failure

    def _responses(self, probes: Sequence[Probe], staged: Sequence[Entry] = ()) -> ResponseJudge:
        return ResponseJudge(self._client, self._change, probes, self._report, self._settings.timeout, staged)

    async def _bake(
        self, stage: str, responses: ResponseJudge, workloads: Sequence[Json], is_idle: bool = False
    ) -> None:
        seconds = 0 if is_idle and not self._prometheus else self._settings.bake
        crashes = CrashWatch(self._client, self._change, workloads)
        await crashes.look()
        async with task_group() as group:
            looking = group.create_task(crashes.keep_looking())
            waits = [responses.run(stage, seconds), asyncio.sleep(seconds)]
            waits += [self._prometheus.watch(seconds, is_last=stage == _LAST_STAGE)] if self._prometheus else []
            await asyncio.wait(map(group.create_task, waits))
            await outlast_failing_probes(self._client, workloads, self._settings.timeout, self._report)
            await crashes.outlast_doubts(self._settings.timeout)
            await self._run_checks(stage)
            looking.cancel()
        await crashes.look()

    async def _run_checks(self, stage: str) -> None:
        checks = self._settings.checks
        for number, command in enumerate(checks, 1):
            name = f"--check {number}" if len(checks) > 1 else "--check"
            await run_check(command, name, self._client.target, stage, self._settings.timeout)
            self._report.say(f"{name} passed")

    def _note_what_is_not_asked(self) -> None:
        asked = {str(each.port) for each in self._probes}
        for port in judged_ports(self._change):
            if str(port) not in asked:
                self._report.unverified(f"{port} was sent no request")
        for service in self._change.new.of_kind(SERVICE):
            if self._change.release.counterpart(service) and not workloads_behind(service, self._change.new):
                self._report.unverified(
                    f"{service} selects no Deployment, StatefulSet or DaemonSet, and was sent no request"
                )
        if self._settings.requests and not any(not each.request.is_default for each in self._probes):
            self._report.unverified("--request was not sent: no Service of the release has a port for it")

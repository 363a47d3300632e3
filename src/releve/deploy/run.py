"""One deploy, from the dry run to its outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from releve.client.api import Client
from releve.deploy.charts import HelmRelease
from releve.deploy.evidence import gather, lines_of
from releve.deploy.journal import Journal, Phase
from releve.deploy.outcome import Outcome, ReleaseFailed, Report, Result, Superseded
from releve.deploy.preview import preview
from releve.deploy.release import read_release
from releve.deploy.rollouts import Follower
from releve.deploy.services import certain_outages
from releve.deploy.settings import Settings
from releve.deploy.shipment import Shipment
from releve.deploy.stages import take_step
from releve.deploy.undo import overtaken, undo
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.types.meta import Json
from releve.release.apply import Refused
from releve.release.redaction import Redactor
from releve.release.removals import unmet_needs
from releve.release.sources.request import Sources

_TROUBLE = (ReleaseFailed, Superseded, ApiError, Failure)


class Review(NamedTuple):
    """What `check` finds."""

    findings: list[Json]
    outages: list[str]  # those of them for which the release is refused


class Deploy:
    def __init__(
        self,
        client: Client,
        sources: Sources,
        required_namespace: str | None,
        settings: Settings,
        show: Callable[[str], None],
    ) -> None:
        self._client, self._sources, self._namespace, self._settings = client, sources, required_namespace, settings
        self._report = Report(
            show, Redactor.of_values(value for each in settings.requests for _, value in each.variables)
        )
        self._report.redact.add(each.object for each in sources.manifests)
        self._charts = [HelmRelease(client, each) for each in sources.charts]
        release = read_release(
            sources.manifests, None if sources.charts else required_namespace, client.target.namespace
        )
        self._journal = Journal(client, release, self._note_unkept)

    async def run(self, review: Callable[[], Awaitable[Review]]) -> Result:
        """`review` is called before the first write."""
        target = self._client.target
        self._report.say(f"Deploying to {target.server} (context {target.context}, namespace {target.namespace})")
        with self._report.redact.on_failure():
            try:
                is_resumed = await self._recover()
            except _TROUBLE as error:
                if not self._journal.is_kept:
                    raise
                way_out = f"To go on without that, delete {self._journal}."
                return self._report.end("failed", f"cannot undo the deploy that was interrupted: {error}\n{way_out}")
            try:
                shipment = await self._prepare(review, is_resumed)
            except (Refused, ReleaseFailed, Superseded, ApiError) as refusal:
                return await self._refuse(refusal, is_resumed)
            return await self._ship(shipment)

    async def _recover(self) -> bool:
        """A release that was being applied is finished if it is this one. Anything else is undone first."""
        journal, fresh = self._journal, self._journal.record
        if not (found := await journal.take_over()):
            return False
        journal.record = found
        for chart in (each for each in self._charts if each.name in found.histories):
            await chart.unlock(found.histories[chart.name])
        if name := await overtaken(self._client, journal):
            self._report.say(f"Someone else has changed {name} since an unfinished deploy. Their change stands.")
            found = journal.forget_writes()
        is_same = found.fingerprint == fresh.fingerprint
        if found.phase is Phase.LEFT_FAILED:
            again = replace(found, run_id=fresh.run_id, hooks={}, course=fresh.course)
            journal.record = again if is_same else replace(fresh, earlier_failure=replace(found, earlier_failure=None))
            return is_same
        if is_same and found.phase is Phase.APPLYING and not found.has_helm_secret:
            self._report.say("Finishing a deploy of this release that was interrupted.")
            return True
        is_continued = is_same and found.phase is not Phase.ROLLING_BACK  # its hooks need not run again
        if found.writes or found.course.clean_up:
            self._report.say("Undoing a deploy that was interrupted.")
        for trouble in await self._undo():  # this release may be just what mends that
            self._report.say(f"Warning: {trouble}")
        fresh = replace(fresh, earlier_failure=found.earlier_failure)
        journal.record = replace(fresh, run_id=found.run_id, hooks=found.hooks) if is_continued else fresh
        await journal.save()
        return False

    async def _prepare(self, review: Callable[[], Awaitable[Review]], is_resumed: bool) -> Shipment:
        client, report = self._client, self._report
        earlier = [*await self._journal.written(by_helm=True), *await self._journal.written(by_helm=False)]
        foreseen, reviewed = await asyncio.gather(
            preview(client, self._sources, self._charts, self._namespace, earlier), review()
        )
        change = foreseen.change
        report.redact.add(each.object for each in (*foreseen.release, *change.old))
        report.result.findings = reviewed.findings
        for warning in client.warnings:
            report.say(f"Warning: {warning}")
        if outages := [*certain_outages(change), *unmet_needs(foreseen.deleted, change.new), *reviewed.outages]:
            raise ReleaseFailed("\n".join(outages))
        shipment = Shipment(client, foreseen, self._journal, self._settings, report, is_resumed)
        await shipment.prepare()
        return shipment

    async def _refuse(self, refusal: Exception, is_resumed: bool) -> Result:
        if not is_resumed and not isinstance(refusal, Superseded):
            await self._journal.abandon()
        undone = "Only the interrupted deploy was undone." if self._report.result.restored else "Nothing was changed."
        return self._report.end("failed", f"{refusal}\n{undone}")

    async def _ship(self, shipment: Shipment) -> Result:
        report, has_undone = self._report, bool(self._report.result.restored)
        report.result.restored = []
        try:
            await shipment.run()
        except Refused as refused:
            return await self._fail(ReleaseFailed(str(refused)), shipment)
        except ReleaseFailed as failure:
            return await self._fail(failure, shipment)
        except (Superseded, ApiError, Failure) as error:  # the release itself may be sound
            return await self._stop(error)
        if not (shipment.is_change or has_undone):
            await self._journal.abandon()
            return report.end("unchanged", "the cluster already matches the manifests")
        await self._journal.close()
        changed = [str(each) for each in shipment.applied if each.verb != "unchanged"]
        return report.end("deployed", ", ".join(changed) or "no object had to change")

    async def _stop(self, error: Exception) -> Result:
        """After someone else's change, only the copies go. After a fault of the cluster, the journal stays."""
        reason = f"cannot see the deploy through: {error}\nNothing was rolled back."
        if isinstance(error, Superseded):
            self._journal.forget_writes()
            with suppress(*_TROUBLE):  # as when that someone is another deploy, which has the journal now
                await self._undo()
                await self._journal.close()
        elif self._journal.is_kept:
            reason += " Run it again to finish it."
        return self._report.end("failed", reason)

    async def _fail(self, failure: ReleaseFailed, shipment: Shipment) -> Result:
        report = self._report
        await gather(self._client, failure, shipment.applied, report)
        report.say("\n".join([f"Stopped: {failure}", *lines_of(report.result)]))
        try:
            outcome, lines = await self._take_back()
        except _TROUBLE as error:
            outcome, lines = "failed", [f"The rollback failed too: {error}"]
        changed = (each.name for each in shipment.applied if each.verb == "configured")
        if outcome == "rolled-back" and (kept := [name for name in changed if name not in report.result.restored]):
            lines.append(f"These keep what the release wrote: {', '.join(kept)}.")
        if hooks := report.result.hooks:
            lines.append(f"These hooks ran, and are not undone: {', '.join(hooks)}.")
        if hooks and (outcome == "rolled-back" or not shipment.applied):
            with suppress(ApiError, Failure):
                lines += [
                    f"Since then, the previous release fails too: {each}." for each in await shipment.old_faults()
                ]
        return report.end(outcome, "\n".join([str(failure), *lines]))

    async def _take_back(self) -> tuple[Outcome, list[str]]:
        """With --no-rollback, a release that was applied stays. Copies never do."""
        journal, record = self._journal, self._journal.record
        was_applied = record.phase is not Phase.PREPARING and bool(record.writes)
        if was_applied and not self._settings.rollback:
            follower = Follower(self._client, self._settings.timeout, self._report.say)
            for step in record.course.clean_up:
                await take_step(follower, step)
            await journal.enter(Phase.LEFT_FAILED)
            return "failed", []
        troubles = await self._undo()
        if was_applied and not (troubles or self._report.result.restored):
            await journal.enter(Phase.LEFT_FAILED)
            lack = (
                "Nothing that it changed can be restored."
                if record.has_earlier_version
                else "There was no earlier version to restore."
            )
            return "failed", [lack]
        await journal.abandon()
        if troubles:
            return "failed", [f"The rollback failed too: {each}" for each in troubles]
        if self._report.result.restored or record.course.clean_up:
            return "rolled-back", []
        return "failed", ["No workload was changed."]

    async def _undo(self) -> list[str]:
        return await undo(self._client, self._journal, self._charts, self._settings.timeout, self._report)

    def _note_unkept(self, why: str) -> None:
        self._report.unverified(f"if this run had been killed, the next could not have undone all of it: {why}")

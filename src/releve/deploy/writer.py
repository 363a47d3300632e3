"""Writing a release's objects, each one noted in the journal before it is made."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from releve.client.api import Client
from releve.deploy.charts import HelmRelease
from releve.deploy.configuration import clear_debt, debt_patch, other_users, protect_annotation, restart_patch
from releve.deploy.journal import Journal
from releve.deploy.outcome import ReleaseFailed, Report
from releve.deploy.preview import Preview
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.objects import key_of
from releve.model.types.meta import Json
from releve.model.workloads import pod_template
from releve.release.apply import Applied, Refused, apply, explained, in_order
from releve.release.objects import Entry
from releve.release.references import CONFIGURATION
from releve.release.workloads import ROLLED


class ReleaseWriter:
    """Its methods raise Refused, and ReleaseFailed if Helm fails."""

    def __init__(self, client: Client, preview: Preview, journal: Journal, report: Report) -> None:
        self._client, self._preview, self._journal, self._report = client, preview, journal, report
        self.applied: list[Applied] = []
        self._written: set[Entry] = set()

    async def write_ahead(self, entries: Iterable[Entry]) -> list[Applied]:
        """New objects, of a chart too."""
        return [await self._write(entry) for entry in in_order(entries) if entry not in self._written]

    async def write_all_but(self, held: Sequence[Entry]) -> None:
        """Plain manifests, then charts, then whatever else reads the configuration that has changed."""
        plain = [each for each in self._preview.change.release if each not in self._preview.owners]
        await self.write_ahead(each for each in plain if each not in held)
        for chart in dict.fromkeys(self._preview.owners.values()):
            await self._upgrade(chart)
        await self._restart_other_users()
        await self._add_earlier_restarts()
        for position, applied in enumerate(self.applied):
            if (cleared := await clear_debt(self._client, applied)) is not applied:
                self.applied[position] = cleared
                self._journal.note(cleared)
        await self._save()

    async def _write(self, entry: Entry) -> Applied:
        self._written.add(entry)
        chart, foreseen = self._preview.owners.get(entry), self._preview.foreseen.get(entry)
        unrecorded = None if chart else await self._annotating(entry)
        is_change = unrecorded or not foreseen or foreseen.verb != "unchanged"
        if is_change and await self._client.kind_for(entry.object):
            kind, key = await self._client.locate(entry.object)
            await self._journal.expect(entry.object | {"metadata": key._asdict()}, await self._client.find(kind, key))
        applied = await self._create_for(chart, entry) if chart else await apply(self._client, entry, unrecorded)
        if is_change or applied.verb != "unchanged":
            self._journal.note(applied)
        await self._add(applied)
        return applied

    async def _create_for(self, chart: HelmRelease, entry: Entry) -> Applied:
        try:
            return Applied(*await self._client.locate(entry.object), None, await chart.create_ahead(entry.object))
        except ApiError as error:
            raise Refused([(entry, explained(error))]) from error

    async def _annotating(self, entry: Entry) -> Json | None:
        """What goes into the object's write so that changed configuration reaches the pods."""
        if entry.kind in ROLLED:
            return restart_patch(entry.object, entry.key.namespace, self.applied)
        return await debt_patch(self._client, entry.object) if entry.kind in CONFIGURATION else None

    async def _upgrade(self, chart: HelmRelease) -> None:
        preview = self._preview
        entries = in_order(each for each in preview.change.release if preview.owners.get(each) is chart)
        changes = [each for each in map(preview.foreseen.get, entries) if each and each.verb != "unchanged"]
        for foreseen in changes:  # not as foreseen: a chart may render a random value, or the time
            await self._journal.expect(foreseen.after, foreseen.before, by_helm=True)
        for gone in (each for each in preview.change.old if not preview.change.new.counterpart(each)):
            await self._journal.expect(gone.object, gone.object, by_helm=True)  # a rollback must wait for it
        await self._save()
        if chart in preview.outdated_charts:
            try:
                await chart.upgrade()
            except Failure as failure:
                for foreseen in changes:
                    self._journal.note(foreseen, by_helm=True)
                raise ReleaseFailed(str(failure)) from failure
            self._report.say(f"Helm release {chart.name} is at revision {chart.history.latest + 1}")
        for entry in entries:
            kind, key = await self._client.locate(entry.object)
            old = preview.change.old.counterpart(entry)
            if after := await self._client.find(kind, key):
                applied = Applied(kind, key, old.object if old else None, after)
                if applied.verb != "unchanged":
                    self._journal.note(applied, by_helm=True)
                self.applied = [each for each in self.applied if (each.kind, each.key) != (kind, key)]
                await self._add(applied)

    async def _restart_other_users(self) -> None:
        """Those outside the manifests, and those of a chart that has no checksum to restart them by."""
        by_helm = {(each.kind, each.key) for each in self._preview.owners}

        def is_restarted(each: Applied) -> bool:
            return (each.kind, each.key) not in by_helm or pod_template(each.before or {}) != pod_template(each.after)

        done = {(each.kind, each.key) for each in self.applied if is_restarted(each)}
        async for kind, before, patch in other_users(self._client, list(self.applied), done):
            await self._journal.expect(before, before)
            try:
                applied = Applied(kind, key_of(before), before, await self._client.patch(kind, key_of(before), patch))
            except ApiError as error:
                raise Refused([(Entry(before), explained(error))]) from error
            self._journal.note(applied)
            earlier = next((each for each in self.applied if (each.kind, each.key) == (kind, applied.key)), applied)
            self.applied = [each for each in self.applied if each is not earlier]
            await self._add(replace(applied, before=earlier.before))

    async def _add_earlier_restarts(self) -> None:
        """Of workloads outside the manifests, by the run that this one resumes. They too must roll out."""
        known = {(each.kind, each.key) for each in self.applied}
        for applied in await self._journal.written(by_helm=False):
            if applied.kind in ROLLED and (applied.kind, applied.key) not in known:
                await self._add(applied)

    async def _save(self) -> None:
        if self._journal.record.writes:
            await self._journal.save()

    async def _add(self, applied: Applied) -> None:
        self.applied.append(applied)
        self._report.result.applied = list(map(str, self.applied))
        self._report.say(str(applied))
        await protect_annotation(self._client, applied)

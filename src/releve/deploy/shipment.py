"""The order of a release: pre-hooks, a strategy's steps, workloads, Services that move, post-hooks, the bake."""

from collections.abc import Sequence
from dataclasses import replace

from releve.client.api import Client
from releve.deploy.configuration import debt_patch
from releve.deploy.evidence import learn_secrets
from releve.deploy.journal import Journal, Phase
from releve.deploy.judging.baseline import learn
from releve.deploy.judging.judge import Judge
from releve.deploy.outcome import ReleaseFailed, Report
from releve.deploy.patience import patience_with_hook
from releve.deploy.preview import Preview
from releve.deploy.rollouts import Follower
from releve.deploy.services import services_gained_by, written_last
from releve.deploy.settings import Settings
from releve.deploy.stages import choose_stages, take_step
from releve.deploy.writer import ReleaseWriter
from releve.model.errors import ApiError
from releve.model.kinds import DEFINITION, DEPLOYMENT, JOB, NAMESPACE, SERVICE
from releve.model.types.meta import Json
from releve.model.workloads import desired_pods, is_rolled_out, pod_template, workload_kind
from releve.release.apply import Applied, explained
from releve.release.hook_runner import HookFailed, HookRunner
from releve.release.objects import Entry, kubectl_name
from releve.release.ports import rolling_workloads, selects_pods_of
from releve.release.references import configuration_of
from releve.release.relations import may_run_pods, secret_made_by, steers_traffic
from releve.release.stages import Stages
from releve.release.steps import Step, take
from releve.release.workloads import FOLLOWED, ROLLED


class Shipment:
    """Its methods raise ReleaseFailed or Refused for a release that is to be taken back."""

    def __init__(
        self, client: Client, preview: Preview, journal: Journal, settings: Settings, report: Report, is_resumed: bool
    ) -> None:
        self._client, self._preview, self._journal, self._settings = client, preview, journal, settings
        self._report, self._change, self._is_resumed = report, preview.change, is_resumed
        self._writer = ReleaseWriter(client, preview, journal, report)
        self._follower = Follower(client, settings.timeout, report.say)
        self._judge = Judge(client, preview.change, settings, report)
        self._stages = Stages()
        self.is_change = is_resumed or not preview.is_unchanged

    @property
    def applied(self) -> Sequence[Applied]:
        return self._writer.applied

    async def prepare(self) -> None:
        """All that can be known before the first write. A run that is resumed knows it from the journal."""
        record = self._journal.record
        await self._judge.try_out()
        self._follower.coming_secrets = set(filter(None, map(secret_made_by, self._change.new)))
        if self.is_change:
            self._follower.earlier_pods = self._change.pods
        if self.is_change and not self._is_resumed:
            record.has_earlier_version = self._change.has_earlier_version
            record.histories = {chart.name: chart.history for chart in self._preview.owners.values()}
            record.baseline = await learn(self._client, self._change, self._settings.requests)
            await self._journal.save()
            strategy, is_kept = self._settings.strategy, self._journal.is_kept
            self._stages = await choose_stages(self._client, self._preview, strategy, is_kept, self._report)
        self._judge.expect(record.baseline, follows_failure=bool(record.earlier_failure))

    async def run(self) -> None:
        if not self.is_change:
            await self._writer.write_all_but([])
            await self._roll_out()
            return await self._judge.unchanged()
        await self._note_configuration_in_hooks()
        held = await self._until_ready_to_apply()
        await self._journal.enter(Phase.APPLYING)
        await self._writer.write_all_but(held)
        for step in self._journal.record.course.after:
            await take(self._client, step)
        await self._roll_out()
        await self._judge.before_moving([service for each in held for service in self._services_of(each)])
        await self._writer.write_ahead(held)
        await self._run_hooks("post")
        await self._judge.release([each.after for each in self._rolled()])
        for note in filter(None, map(self._unseen_effect, self.applied)):
            self._report.unverified(note)
        for workload in await self._follower.confirm(self._rolled()):
            if why := _why_untried(workload):
                self._report.unverified(f"{kubectl_name(workload)} {why}")
        for step in self._journal.record.course.clean_up:
            await self._take(step)
        return await self._journal.save()  # which fails if another run has taken over

    async def old_faults(self) -> list[str]:
        return await self._judge.previous_release()

    async def _until_ready_to_apply(self) -> list[Entry]:
        """Returns the Services and Ingresses to hold back."""
        owners, release = self._preview.owners, self._change.release
        await self._writer.write_ahead(
            each for each in release if each.kind in (NAMESPACE, DEFINITION) and each not in owners
        )
        await self._run_hooks("pre")
        await self._take_stages()
        held = list(filter(None, map(release.counterpart, written_last(self._change))))
        # Helm cannot hold a Service back, but one that leads to pods that stay can be tried now.
        of_helm = [each for each in held if each in owners and each.kind is SERVICE]
        await self._judge.before_moving([each for each in of_helm if not self._leads_to_new_pods(each)])
        return [each for each in held if each not in owners]

    async def _take_stages(self) -> None:
        stages = self._stages
        if not stages.staged:
            return
        self._journal.record.course = replace(stages.course, before=[])  # those hold Secrets, and are never resumed
        await self._follower.follow(
            [each for each in await self._writer.write_ahead(stages.added_first) if each.kind in ROLLED]
        )
        copies = [obj for obj in stages.copies if obj["kind"] == DEPLOYMENT.name]
        for step in stages.course.before:
            await self._take(step)
            if step.judged_as:
                await self._judge.copies(step.judged_as, stages.staged, copies)

    async def _take(self, step: Step) -> None:
        await self._journal.save()
        try:
            await take_step(self._follower, step)
        except ApiError as error:
            raise ReleaseFailed(f"a step of the strategy is refused: {explained(error)}") from error

    async def _roll_out(self) -> None:
        await learn_secrets(self._client, self.applied, [], self._report.redact)
        awaited = [
            each for each in self.applied if each.kind in ROLLED or (each.kind in FOLLOWED and self._is_new(each))
        ]
        self._report.result.workloads = [each.name for each in awaited]
        for job in (each for each in self.applied if each.kind is JOB and each not in awaited):
            if not is_rolled_out(job.after):
                self._report.unverified(f"{job.name} is of an earlier release, and has not completed")
        for entry in self._change.release:
            kind = workload_kind(entry.object)
            if entry.kind not in FOLLOWED and (kind or not entry.kind) and may_run_pods(entry):
                self._report.unverified(f"{entry} was not waited for")
        await self._follower.follow(awaited)

    async def _run_hooks(self, when: str) -> None:
        record, ran = self._journal.record, self._report.result.hooks
        if when not in record.hooks:
            runner = HookRunner(self._client, self._report.say, self._settings.timeout, patience_with_hook)
            try:
                await runner.run(self._hooks(when), f"{record.run_id}-{when}")
            except HookFailed as failed:
                ran += runner.ran
                raise ReleaseFailed(str(failed), [failed.hook], failed.logs) from failed
            record.hooks[when] = runner.ran
            await self._journal.save()
        ran += record.hooks[when]

    def _hooks(self, when: str) -> list[Entry]:
        """A chart is installed or upgraded by its own history; other manifests by whether any of them runs."""
        record, owners = self._journal.record, self._preview.owners

        def is_upgrade(entry: Entry) -> bool:
            return record.histories[owners[entry].name].is_installed if entry in owners else record.has_earlier_version

        installs = [each for each in self._preview.release.hooks(f"{when}-install") if not is_upgrade(each)]
        return installs + list(filter(is_upgrade, self._preview.release.hooks(f"{when}-upgrade")))

    async def _note_configuration_in_hooks(self) -> None:
        """No pod is restarted for it, since a rollback could not give that pod its old configuration back."""
        kept = [each for each in rolling_workloads(self._change.new) if each not in self._change.rolled]
        read = {(kind, (each.key.namespace, name)) for each in kept for kind, name in configuration_of(each.object)}
        for hook in (*self._hooks("pre"), *self._hooks("post")):
            if (hook.kind, hook.key) in read and await debt_patch(self._client, hook.object):
                self._report.unverified(f"pods are not restarted for {hook}, which is a hook")

    def _unseen_effect(self, applied: Applied) -> str:
        if applied.verb == "unchanged" or not self._journal.record.has_earlier_version:
            return ""
        if steers_traffic(entry := Entry(applied.after)):
            return f"{entry} was not tried: requests went straight to the pods"
        return f"pods are not restarted for {entry}" if applied.before and secret_made_by(entry) else ""

    def _is_new(self, applied: Applied) -> bool:
        """How a Job of an earlier release ended says nothing of this one."""
        old = self._change.old.counterpart(Entry(applied.after))
        return not old or pod_template(old.object).get("spec") != pod_template(applied.after).get("spec")

    def _rolled(self) -> list[Applied]:
        rolled = {(each.kind, each.key) for each in self._change.rolled}
        return [
            each
            for each in self.applied
            if each.kind in ROLLED and ((each.kind, each.key) in rolled or each.verb != "unchanged")
        ]

    def _services_of(self, held: Entry) -> list[Entry]:
        return [held] if held.kind is SERVICE else services_gained_by(held, self._change)

    def _leads_to_new_pods(self, service: Entry) -> bool:
        return any(selects_pods_of(service, each) for each in self._change.rolled)


def _why_untried(workload: Json) -> str:
    """Of one that counts as rolled out."""
    status = workload.get("status", {})
    wanted = desired_pods(workload)
    kept = wanted - status.get("updatedReplicas", status.get("updatedNumberScheduled", 0))
    if not wanted:
        return "has no pod"
    return f"keeps {kept} of its {wanted} pods on the earlier template, by its own spec" if kept > 0 else ""

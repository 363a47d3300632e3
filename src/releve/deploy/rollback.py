"""Undoing what a failed deploy changed, and nothing else."""

from collections.abc import Awaitable, Iterable, Sequence
from typing import Any

from releve.client.api import MERGE_PATCH, Client
from releve.deploy.configuration import protect_annotation, workloads_in
from releve.deploy.outcome import Report
from releve.model.annotations import LAST_APPLIED
from releve.model.errors import ApiError
from releve.model.kinds import BUDGET, CLAIM, CRON_JOB, DEFINITION, INGRESS, JOB, NAMESPACE, SERVICE, VOLUME
from releve.model.paths import value_at
from releve.model.types.meta import Json
from releve.model.workloads import is_rolled_out, pod_template, workload_kind
from releve.release.apply import WRITING, Applied, content_of, explained
from releve.release.objects import Entry
from releve.release.references import CONFIGURATION, references
from releve.release.relations import may_run_pods, scale_of, steers_traffic
from releve.release.three_way import three_way_patch
from releve.release.workloads import ROLLED

_IRREVERSIBLE = (NAMESPACE, DEFINITION, CLAIM, VOLUME, JOB)
# If the release added one, it goes, as do routes, policies and autoscalers. None of them holds data.
_REMOVED = (*ROLLED, CRON_JOB, SERVICE, INGRESS, BUDGET)


class Rollback:
    def __init__(self, client: Client, written: Sequence[Applied], report: Report) -> None:
        self._client, self._written, self._report = client, written, report
        self.refusals: list[str] = []

    async def restore(self, changed: Iterable[Applied]) -> None:
        for each in changed:
            if each.before and _restorable(each.before) != _restorable(each.after):
                await self._attempt(each, _restore(self._client, each), "restored")

    async def remove(self, created: Iterable[Applied]) -> None:
        """Last to first, so that nothing is still used when it goes."""
        for each in reversed(list(created)):
            await self._attempt(each, _remove(self._client, each, self._written), "deleted")

    def note(self, restored: Iterable[Applied]) -> None:
        names = self._report.result.restored
        names += [each.name for each in restored if each.name not in names]

    async def _attempt(self, applied: Applied, undoing: Awaitable[bool], verb: str) -> None:
        try:
            is_undone = await undoing
        except ApiError as error:
            if error.code >= 500:  # the next run may fare better
                raise
            self.refusals.append(f"cannot restore {applied.name}: {explained(error)}")
        else:
            self._report.say(f"{applied.name} {verb if is_undone else 'left as it is'}")
            self.note([applied] * is_undone)


async def _restore(client: Client, applied: Applied) -> bool:
    """Not an operator's object that may run pods: to take it back may destroy what it has made since."""
    kind, key = applied.kind, applied.key
    if kind in _IRREVERSIBLE or (may_run_pods(Entry(applied.after)) and not workload_kind(applied.after)):
        return False
    before, ours, live = _restorable(applied.before or {}), _restorable(applied.after), await client.get(kind, key)
    undo = three_way_patch(ours, before, ours)
    if _is_overwritten(undo, before, ours, _restorable(live)):
        raise ApiError(409, "Conflict", "someone else has changed it since, and their change stands")
    restored = Applied(kind, key, live, await client.patch(kind, key, undo, MERGE_PATCH, WRITING))
    await protect_annotation(client, restored)
    return True


async def _remove(client: Client, created: Applied, everything: Sequence[Applied]) -> bool:
    if not await _is_to_go(client, created, everything):
        return False
    try:
        await client.delete(created.kind, created.key)
    except ApiError as error:
        if error.code != 403:  # an account that deploys need not have the right to delete
            raise
        return False
    return True


async def _is_to_go(client: Client, created: Applied, everything: Sequence[Applied]) -> bool:
    if created.kind is JOB:  # or the next deploy would find it there, and not run it
        return not is_rolled_out(await client.find(JOB, created.key) or created.after)
    if created.kind in CONFIGURATION:  # one that no pod names may be for a custom resource, which stays
        staying = await _readers(client, created, everything)
        return all(staying) and bool(staying or _references_to(created, (each.after for each in everything)))
    if value_at(created.after, ("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")) == "Delete":
        return False
    return created.kind in _REMOVED or steers_traffic(entry := Entry(created.after)) or bool(scale_of(entry))


async def _readers(client: Client, created: Applied, everything: Sequence[Applied]) -> list[bool]:
    """For each reference to this ConfigMap or Secret by a workload that stays, whether it is optional."""
    staying = [obj async for _, obj in workloads_in(client, created.key.namespace)]
    for each in (each for each in everything if each.key.namespace == created.key.namespace):
        if pod_template(each.after) and (live := await client.find(each.kind, each.key)):
            staying.append(live)
    return _references_to(created, staying)


def _references_to(created: Applied, objects: Iterable[Json]) -> list[bool]:
    named = (each for obj in objects for each in references(obj))
    return [each.is_optional for each in named if (each.kind, each.name) == (created.kind, created.key.name)]


def _restorable(obj: Json) -> Json:
    """With kubectl's record, which must describe what is there if the next apply is to remove the right fields."""
    content = content_of(obj)
    content["metadata"]["annotations"][LAST_APPLIED] = obj["metadata"].get("annotations", {}).get(LAST_APPLIED)
    return content


def _is_overwritten(undo: Any, before: Any, ours: Any, live: Any) -> bool:
    """Whether a field to be put back holds neither what we wrote nor what it held. Autoscalers move `replicas`."""
    if not all(isinstance(each, dict) for each in (undo, ours, live)):
        return live not in (ours, before)
    before = before if isinstance(before, dict) else {}
    names = (name for name in undo if name != "replicas")
    return any(_is_overwritten(undo[name], before.get(name), ours.get(name), live.get(name)) for name in names)

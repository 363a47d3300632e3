"""What a release would do to the cluster, found out before anything is written."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from releve.client.api import Client
from releve.deploy.charts import HelmRelease, helm_release_of
from releve.deploy.configuration import owes_restart
from releve.deploy.release import read_release
from releve.model.errors import ApiError
from releve.model.kinds import AUTOSCALER, CLAIM, INGRESS, POD, SERVICE, Kind
from releve.model.manifests import Manifest
from releve.model.types.meta import Json
from releve.model.workloads import is_rolled_out
from releve.release.apply import DRY_RUN, Applied, Refused, dry_run, explained, foresee
from releve.release.comparison import Comparison
from releve.release.objects import Entry, Release
from releve.release.removals import is_helms_to_delete, removed
from releve.release.sources.helm import HELM
from releve.release.sources.request import Sources
from releve.release.staging import is_copy
from releve.release.workloads import ROLLED

_AROUND: tuple[Kind[Any], ...] = (*ROLLED, SERVICE, INGRESS, AUTOSCALER, CLAIM)


@dataclass(frozen=True)
class Preview:
    release: Release[Entry]  # with its hooks
    owners: dict[Entry, HelmRelease]  # of the entries that come from a chart
    foreseen: dict[Entry, Applied]  # without those that could not be tried
    change: Comparison
    outdated_charts: list[HelmRelease]
    is_unchanged: bool
    deleted: list[Entry]  # by Helm


async def preview(
    client: Client,
    sources: Sources,
    charts: Sequence[HelmRelease],
    required_namespace: str | None,
    earlier: Sequence[Applied],
) -> Preview:
    """`earlier` is what an interrupted run of this release has written. Raises Refused."""
    namespace = client.target.namespace
    await asyncio.gather(*(each.read([m for m in sources.manifests if _is_from(m, each)]) for each in charts))
    plain = [each for each in sources.manifests if not any(_is_from(each, chart) for chart in charts)]
    owners = {entry: chart for chart in charts for entry in read_release(chart.manifests, None, namespace)}
    release = read_release(plain, required_namespace, namespace) + owners
    objects = release.without_hooks()
    previous = Release(Entry(each.object, each, namespace) for chart in charts for each in chart.previous)
    previous = previous.without_hooks()

    foreseen, around = await asyncio.gather(dry_run(client, objects, previous), _around(client, objects))
    _refuse_what_helm_owns({entry: each for entry, each in foreseen.items() if entry not in owners})
    hooks = release.where(lambda entry: entry.hook)
    await _try_hooks(client, hooks)

    changed = [entry for entry in objects if entry not in foreseen or _is_change(foreseen[entry])]
    outdated = [each for each in charts if not each.is_current or each in map(owners.get, changed)]
    is_unchanged = not (changed or outdated) and all(
        [await _has_run(client, each) for each in hooks if each not in owners]
    )
    deleted = [each for each in removed(previous, release) if await _will_be_deleted(client, each)]
    change = _compared(objects, Release(deleted), foreseen, around, earlier)
    return Preview(release, owners, foreseen, change, outdated, is_unchanged, deleted)


def _is_change(foreseen: Applied) -> bool:
    return foreseen.verb != "unchanged" or owes_restart(foreseen.before or {})


async def _will_be_deleted(client: Client, entry: Entry) -> bool:
    """Helm reads its resource policy from the cluster, where someone may have added one."""
    with suppress(ApiError):
        live = await client.kind_for(entry.object) and await client.find(*await client.locate(entry.object))
        return bool(live and is_helms_to_delete(Entry(live, entry.manifest)))
    return True


def _is_from(manifest: Manifest, release: HelmRelease) -> bool:
    origin = manifest.origin
    return bool(origin and (origin.program, origin.input) == (HELM, str(release.chart.path)))


async def _around(client: Client, release: Release[Entry]) -> list[Json]:
    """The pods, the workloads and what leads to them in the release's namespaces, as far as they may be listed."""

    async def listed(kind: Kind[Any], namespace: str) -> Sequence[Json]:
        try:
            return await client.list(kind, namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            return []

    namespaces = dict.fromkeys(each.key.namespace for each in release if each.key.namespace)
    lists = await asyncio.gather(*(listed(kind, namespace) for namespace in namespaces for kind in (POD, *_AROUND)))
    return [obj for each in lists for obj in each if not is_copy(obj)]


def _compared(
    release: Release[Entry],
    deleted: Release[Entry],
    foreseen: dict[Entry, Applied],
    around: Sequence[Json],
    earlier: Sequence[Applied],
) -> Comparison:
    found = [*(obj for obj in around if obj["kind"] != POD.name), *(each.before for each in foreseen.values())]
    live = Release(Entry(obj) for obj in found if obj).distinct()
    created = Release(Entry(each.after) for each in earlier if not each.before)
    old = live + (Entry(each.before) for each in reversed(earlier) if each.before)
    written = [Entry(foreseen[each].after, each.manifest) if each in foreseen else each for each in release]
    kept = live.where(lambda entry: not deleted.counterpart(entry))
    return Comparison(
        release,
        old.distinct().where(lambda entry: not created.counterpart(entry)),
        (kept + written).distinct(),
        [obj for obj in around if obj["kind"] == POD.name],
        has_all_services=any(obj["kind"] == SERVICE.name for obj in around),
    )


def _refuse_what_helm_owns(foreseen: dict[Entry, Applied]) -> None:
    owned = [(entry, name) for entry, each in foreseen.items() if (name := helm_release_of(each.before))]
    if owned:
        why = "it belongs to the Helm release {0}. Deploy the chart, with `-f CHART --release {0}`."
        raise Refused((entry, why.format(name)) for entry, name in owned)


async def _try_hooks(client: Client, hooks: Release[Entry]) -> None:
    """Only a hook's own faults count: the last run's may still be there, and what it needs may be yet to come."""
    refusals = []
    for entry in hooks:
        try:
            await client.create(entry.object, DRY_RUN)
        except ApiError as error:
            if error.code in (400, 422) or "cannot create resource" in error.message:
                refusals.append((entry, explained(error)))
    if refusals:
        raise Refused(refusals)


async def _has_run(client: Client, hook: Entry) -> bool:
    """Whether this very hook is still there, and succeeded."""
    try:
        found = await foresee(client, hook.object) if hook.object["metadata"].get("name") else None
    except ApiError:  # a Job's template cannot change
        return False
    return bool(found and found.verb == "unchanged" and is_rolled_out(found.after))

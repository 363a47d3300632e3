"""What a plan applies before the change and as the change, from the manifests that it was given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from releve.apiserver.admission.pods import PRIORITY_CLASS
from releve.failure import Failure
from releve.model.kinds import (
    CLAIM,
    CONFIG_MAP,
    DEPLOYMENT,
    LIMIT_RANGE,
    NAMESPACE,
    QUOTA,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    Kind,
)
from releve.model.manifests import Manifest
from releve.plan.counters import COUNTERS, WorkloadId
from releve.release.objects import Entry, Release, release_of, restarted, valid_entry
from releve.release.placeholders import at_autoscaled_sizes, stand_in, stand_ins
from releve.release.prerequisites import missing_namespaces
from releve.release.relations import is_understood, scale_of
from releve.release.storage import claim_templates_refusal, with_empty_volumes
from releve.release.substitutes import with_deployments

MOST_REPLICAS, MOST_STATEFUL_REPLICAS = 5000, 200
LEAST_PATIENCE = 600
AS_A_RESTART = "The manifests run already, and their pods are replaced as by a rollout restart (--from)."

_ROLLED_IN_ANY_VERSION = [(group, kind.name) for group in ("apps", "extensions", "") for kind in COUNTERS]
REFERRED_TO = (PRIORITY_CLASS, SERVICE_ACCOUNT, SECRET, CONFIG_MAP, CLAIM)
PLAYED = (NAMESPACE, QUOTA, LIMIT_RANGE, *REFERRED_TO, *COUNTERS)  # budgets and Services play no part


@dataclass
class Script:
    before: Release[Entry] = field(default_factory=Release)
    change: Release[Entry] = field(default_factory=Release)
    refused: dict[WorkloadId, str] = field(default_factory=dict)  # the workloads that the API does not take, and why
    assumptions: list[str] = field(default_factory=list)
    restarts: bool = False  # there is no earlier release


def script_of(new: Sequence[Manifest], old: Sequence[Manifest] | None, namespace: str) -> Script:
    script = Script(restarts=old is None, assumptions=[AS_A_RESTART] if old is None else [])
    notes = script.assumptions
    change = _read([each for each in new if not _is_refused(each, namespace, script.refused)], namespace, notes)
    if not change.workloads and not script.refused:
        lack = "cannot plan: the manifests hold no Deployment, StatefulSet or DaemonSet."
        raise Failure(" ".join([lack, *notes[script.restarts :]]))
    before = change if old is None else _read(old, namespace, notes)
    change = change.where(lambda each: not _changes_claim_templates(each, before.counterpart(each), script.refused))
    before, change = (Release(map(with_empty_volumes, each)) for each in (before, change))
    # The old pods may have relied on an object that only the new manifests define.
    relied_on = change.where(lambda each: each.kind in REFERRED_TO and not before.counterpart(each))
    script.before = (
        _supplied(before + change, notes) + relied_on + before + map(_left_to_start, before.of_kind(DEPLOYMENT))
    ).distinct()
    script.change = (
        (change + (restarted(each, "now") for each in change.workloads)).distinct() if old is None else change
    )
    if any("ReadWriteOnce" in each.stored["spec"]["accessModes"] for each in change.of_kind(CLAIM)):
        notes.append("A ReadWriteOnce claim keeps no pod waiting, as if they all shared one node.")
    script.assumptions = list(dict.fromkeys(notes))
    return script


def unplayed(manifests: Sequence[Manifest], namespace: str) -> Release[Entry]:
    """The Services and autoscalers. A strategy reads them to choose its steps."""
    entries = [Entry(each.object, each) for each in manifests]
    return release_of((e.manifest for e in entries if e.manifest and (e.kind is SERVICE or scale_of(e))), namespace)


def _read(manifests: Sequence[Manifest], namespace: str, notes: list[str]) -> Release[Entry]:
    """What is played of them. What is not is named in the notes."""
    written = _without_hooked_workloads(Release(Entry(each.object, each) for each in manifests), notes)
    read = written.where(lambda each: each.kind in PLAYED or not each.kind or scale_of(each))
    release = release_of((each.manifest for each in read if each.manifest), namespace)
    release = at_autoscaled_sizes(with_deployments(release, notes), notes)
    notes += [f"{each} is encrypted, and is not read." for each in release if each.is_encrypted]
    others = [*written.where(lambda each: each.kind).workloads, *release.workloads]
    if kinds := sorted({each.group_kind.kind for each in others if each.kind not in PLAYED}):
        notes.append(f"These are not run, and their pods take no room: {', '.join(kinds)}.")
    if unknown := [str(each) for each in release if not (is_understood(each) or each.is_encrypted)]:
        notes.append(f"Passed over, as their kinds are not known: {', '.join(unknown)}.")
    _require_plannable_size(release)
    return release.where(lambda each: each.kind in PLAYED)


def _without_hooked_workloads(release: Release[Entry], notes: list[str]) -> Release[Entry]:
    """The other hooks of an install or an upgrade stay: the pods may need a Secret that one makes."""
    hooked = [each for each in release.workloads if each.hook]
    if awaited := [str(each) for each in hooked if each.hook and each.hook.is_for_shipping]:
        notes.append(f"Hooks are not run, and are taken to succeed at once: {', '.join(awaited)}.")
    return release.where(lambda each: each not in hooked and (not each.hook or each.hook.is_for_shipping))


def _require_plannable_size(release: Release[Entry]) -> None:
    def replicas(*kinds: Kind[Any]) -> int:
        return sum(each.stored["spec"]["replicas"] for kind in kinds for each in release.of_kind(kind))

    if replicas(DEPLOYMENT, STATEFUL_SET) > MOST_REPLICAS:
        raise Failure(f"cannot plan more than {MOST_REPLICAS} replicas in all: plan fewer workloads, or smaller")
    if replicas(STATEFUL_SET) > MOST_STATEFUL_REPLICAS:
        raise Failure(f"cannot plan more than {MOST_STATEFUL_REPLICAS} replicas of StatefulSets in all")


def _is_refused(manifest: Manifest, namespace: str, refused: dict[WorkloadId, str]) -> bool:
    """A workload that is not valid is an outcome. Any other object that is not is bad input."""
    entry, version = Entry(manifest.object, manifest, namespace), manifest.object["apiVersion"]
    if entry.group_kind not in _ROLLED_IN_ANY_VERSION or entry.is_encrypted:
        return False
    try:
        if valid_entry(manifest, namespace).kind:
            return False
        why = f'{entry.place}: no matches for kind "{entry.group_kind.kind}" in version "{version}"; use apps/v1'
    except Failure as failure:
        why = str(failure)
    refused[WorkloadId(entry.group_kind.kind, entry.key)] = why
    return True


def _changes_claim_templates(entry: Entry, former: Entry | None, refused: dict[WorkloadId, str]) -> bool:
    if why := claim_templates_refusal(entry, former):
        refused[WorkloadId(STATEFUL_SET.name, entry.key)] = why
    return bool(why)


def _supplied(release: Release[Entry], notes: list[str]) -> Release[Entry]:
    namespaces, of_namespaces = missing_namespaces(release)
    notes += of_namespaces
    if referred_to := stand_ins(release.workloads, release):
        names = ", ".join(dict.fromkeys(map(str, referred_to)))
        notes.append(f"These are not in the manifests, and are taken to exist: {names}.")
    # A namespace that only the change defines may be needed before it.
    return Release([*namespaces, *(stand_in(NAMESPACE, each.key) for each in release.of_kind(NAMESPACE)), *referred_to])


def _left_to_start(entry: Entry) -> Entry:
    """A Deployment that runs already was not paused when its pods started, nor given up on."""
    patience = max(entry.stored["spec"]["progressDeadlineSeconds"], LEAST_PATIENCE)
    return entry.with_spec(paused=False, progressDeadlineSeconds=patience)

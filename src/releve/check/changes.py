"""Rules about going from one release to the next."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from releve.check.findings import Finding
from releve.check.ports import check_moved_ports
from releve.check.reading import steps_of
from releve.check.references import check_references
from releve.check.release import CheckedRelease, are_neighbours, selector_of
from releve.check.rollouts import why_not_rolled
from releve.check.stateful_sets import check_scale_down
from releve.check.subjects import Subject
from releve.model.kinds import CLAIM, SECRET, SERVICE, STATEFUL_SET, Kind
from releve.model.types.meta import Json
from releve.model.validation.objects import validate
from releve.model.validation.sets import changed_fixed_fields
from releve.release.references import configuration_of
from releve.release.relations import secret_made_by
from releve.release.removals import is_helms_to_delete

_RELOADER = "reloader.stakater.com/"


def check_changes(old: CheckedRelease, new: CheckedRelease) -> Iterator[Finding]:
    former = {subject: found for subject in new if (found := old.variant_of(subject))}
    replaced = set(former.values())
    # What the new manifests leave out is still there, unless it was a chart's.
    left = (each for each in old if each not in replaced and not is_helms_to_delete(each))
    after = CheckedRelease([*new, *left], [*new.unread, *old.unread])
    unrestarted = defaultdict[tuple[Kind[Any] | None, str], list[Subject]](list)  # by the configuration that they read
    for workload in after.workloads:
        if workload.is_rolled and workload.pod == former.get(workload, workload).pod:
            for configuration in configuration_of(workload.stored):
                unrestarted[configuration].append(workload)
    for subject, before in former.items():
        if subject.kind and not subject.hook:  # a hook is made anew each time
            yield from _immutable_fields(subject.kind, subject, before)
        if subject.pod != before.pod and (why := why_not_rolled(subject)):
            message = f"{why}: this change will seem rolled out while old pods still run."
            fix = "Delete those pods one at a time afterwards, or use RollingUpdate with no partition."
            yield from subject.finding("template-not-rolled", ("spec", "updateStrategy"), message, fix)
        if _contents(subject) != _contents(before):
            secret = secret_made_by(subject)
            yield from _unrestarted(subject, unrestarted[(SECRET, secret) if secret else (subject.kind, subject.name)])
    for stateful_set in new.of_kind(STATEFUL_SET):
        if stateful_set in former:
            yield from check_scale_down(stateful_set, former[stateful_set])
    for service in after.of_kind(SERVICE):
        if served_by := [each for each in old.selected_by(former.get(service, service)) if old.sizes_of(each)[0]]:
            yield from _emptied(service, served_by[-1], old, after)
    yield from check_moved_ports(old, after)
    yield from check_references(old, new, after)


def _bound(before: Subject, claim: Subject) -> Json:
    """By now it is bound, and so may grow."""
    return {"status": {"phase": "Bound", "capacity": before.spec["resources"].get("requests", {})}}


def _allocated(before: Subject, service: Subject) -> Json:
    turns_headless = "clusterIP" not in before.spec and service.spec.get("clusterIP") == "None"
    return {"spec": before.spec | {"clusterIP": "allocated"}} if turns_headless else {}


_WRITTEN_BY_THE_CLUSTER: dict[Kind[Any], Callable[[Subject, Subject], Json]] = {CLAIM: _bound, SERVICE: _allocated}


def _immutable_fields(kind: Kind[Any], subject: Subject, before: Subject) -> Iterator[Finding]:
    stored = before.stored | {"metadata": subject.stored["metadata"]}
    if written := _WRITTEN_BY_THE_CLUSTER.get(kind):
        stored |= written(before, subject)
    known = validate(kind, subject.stored)
    for error in (each for each in validate(kind, subject.stored, stored) if each not in known):
        # Of a StatefulSet, the API says only that something in the spec may not change.
        fields = changed_fixed_fields(subject.stored, stored) if error.path == "spec" and kind is STATEFUL_SET else []
        if error.path == "spec.selector" or "selector" in fields:
            message = (
                f"The selector changes from {selector_of(before)}: it is immutable, so the API will refuse the update."
            )
            fix = f"Keep the old selector, or release it under a new name and then delete {before}."
            yield from subject.finding("selector-changed", ("spec", "selector"), message, fix)
        elif fields:
            message = f"The API will refuse the update: {' and '.join(fields)} cannot change."
            fix = f"Undo the change, or first run `kubectl delete statefulset {before.name} --cascade=orphan`."
            yield from subject.finding("immutable-field-changed", ("spec", fields[0]), message, fix)
        else:
            message = f"The API will refuse the update: {error}."
            fix = "Undo the change, or give the object a new name."
            yield from subject.finding("immutable-field-changed", steps_of(error.path), message, fix)


def _contents(config: Subject) -> list[object]:
    """The spec is that of a kind which stands for a Secret."""
    return [config.stored.get(part) for part in ("data", "binaryData", "spec")]


def _unrestarted(config: Subject, readers: list[Subject]) -> Iterator[Finding]:
    for workload in readers:
        reloads = any(_RELOADER in key for key in workload.stored["metadata"].get("annotations", ()))
        if are_neighbours(workload, config) and not reloads:
            message = (
                f"It changes while the pods of {workload} do not restart: they keep what they read at their start, "
                "and the change takes effect untested at some later restart."
            )
            fix = "Put a checksum of it in the pod template's annotations, or release with `releve deploy`, which does."
            if not config.kind:
                fix = "Change an annotation of the pod template with it."
            at = next(
                (name,) for name in ("stringData", "data", "binaryData", "spec", "metadata") if config.written(name)
            )
            yield from config.finding("config-changed-without-restart", at, message, fix)


def _emptied(service: Subject, served_by: Subject, old: CheckedRelease, after: CheckedRelease) -> Iterator[Finding]:
    selector = selector_of(service)
    if selector.terms is None or after.may_have_unseen_pods(service):
        return
    if not after.selected_by(service):
        relabelled = after.variant_of(served_by) or served_by
        message = f"After this change no pod has the labels {selector}: {service} will have no endpoints."
        fix = "Keep the labels that the Service selects on the pods."
        if selector.matches(served_by.pod_labels):
            yield from relabelled.finding("service-emptied", (*relabelled.pod_at, "metadata", "labels"), message, fix)
        else:
            yield from service.finding("service-emptied", ("spec", "selector"), message, fix)
    elif not old.selected_by(service):
        message = f"No running pod has the labels {selector}: {service} has no endpoints until a new pod is ready."
        fix = "Roll out pods that have both the old labels and the new, then change the Service."
        yield from service.finding("service-emptied", ("spec", "selector"), message, fix)

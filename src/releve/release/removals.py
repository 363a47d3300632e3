"""What Helm deletes in an upgrade, and the pods that cannot start without it. `kubectl apply` deletes nothing."""

from collections.abc import Iterable, Iterator

from releve.model.kinds import DEFINITION, NAMESPACE, SECRET
from releve.model.objects import Key
from releve.model.paths import value_at
from releve.release.objects import Entry, Release, ignored_rules
from releve.release.ports import rolling_workloads
from releve.release.references import references
from releve.release.relations import secret_made_by
from releve.release.sources.helm import HELM


def removed(before: Release[Entry], after: Release[Entry]) -> list[Entry]:
    return [entry for entry in before if is_helms_to_delete(entry) and not after.counterpart(entry)]


def is_helms_to_delete(entry: Entry) -> bool:
    """Once its chart no longer renders it."""
    origin = entry.manifest and entry.manifest.origin
    is_kept = value_at(entry.object, ("metadata", "annotations", "helm.sh/resource-policy")) == "keep"
    return bool(origin and origin.program == HELM) and not (
        entry.hook or is_kept or entry.kind in (DEFINITION, NAMESPACE)
    )


def unmet_needs(gone: Iterable[Entry], staying: Release[Entry]) -> Iterator[str]:
    """In words. The pods that run go on, so nothing shows until one of them is replaced."""
    remade = {(SECRET, Key(each.key.namespace, name)) for each in staying if (name := secret_made_by(each))}
    lost = {(each.kind, each.key): each for each in gone if (each.kind, each.key) not in remade}
    for workload in rolling_workloads(staying):
        if "reference-broken" not in ignored_rules(workload.object):
            required = (each for each in references(workload.object) if not each.is_optional)
            needed = (lost.get((each.kind, Key(workload.key.namespace, each.name))) for each in required)
            for entry in dict.fromkeys(filter(None, needed)):
                yield f"{workload} needs {entry}, which has left the chart: Helm deletes it, and no new pod will start"

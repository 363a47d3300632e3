"""A release's storage on a cluster that is thrown away: every claim gets an empty folder of the default class."""

from releve.model.errors import invalid
from releve.model.kinds import CLAIM, STATEFUL_SET, STORAGE_CLASS, VOLUME, kind_of
from releve.model.objects import clone
from releve.model.types.meta import Json
from releve.model.validation.sets import check_stateful_set_update
from releve.model.validation.volumes import check_claim_update
from releve.release.objects import Entry

_CHOOSING_A_VOLUME = ("storageClassName", "volumeName", "selector", "dataSource", "dataSourceRef")


def is_real_storage(entry: Entry) -> bool:
    """A PersistentVolume leads to the team's data, and a StorageClass to a provisioner that is not here."""
    return entry.kind in (VOLUME, STORAGE_CLASS)


def with_empty_volumes(entry: Entry) -> Entry:
    if not _claims_in(entry.object):
        return entry
    obj = clone(entry.object)
    for claim in _claims_in(obj):
        for name in _CHOOSING_A_VOLUME:
            claim["spec"].pop(name, None)
    return Entry(obj, entry.manifest)


def claim_refusal(entry: Entry, former: Entry | None) -> str:
    """A drill's cluster is not shown it as it is written. A field that one side leaves out may be filled in."""
    if entry.kind is not CLAIM or not former:
        return ""
    before, after = former.stored["spec"], entry.stored["spec"]
    stated = {name: after.get(name, value) for name, value in before.items()}
    bound = {"phase": "Bound", "capacity": before["resources"].get("requests", {})}
    errors = list(check_claim_update({"spec": stated}, {"spec": before, "status": bound}))
    return entry.refused(invalid(CLAIM, entry.key.name, errors).message) if errors else ""


def claim_templates_refusal(entry: Entry, former: Entry | None) -> str:
    """They are immutable. A cluster that is not shown them as they are written cannot tell that they change."""
    if entry.kind is not STATEFUL_SET or not former or _claims_in(entry.stored) == _claims_in(former.stored):
        return ""
    errors = list(check_stateful_set_update(entry.stored, former.stored))
    return entry.refused(invalid(STATEFUL_SET, entry.key.name, errors).message)


def _claims_in(obj: Json) -> list[Json]:
    return [obj] if kind_of(obj) is CLAIM else (obj.get("spec") or {}).get("volumeClaimTemplates") or []

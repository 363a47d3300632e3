"""A deleted PersistentVolumeClaim stays for as long as a pod uses it."""

from releve.apiserver.store import Store
from releve.model.kinds import CLAIM, POD
from releve.model.objects import Key
from releve.model.types.meta import Json

PROTECTION = "kubernetes.io/pvc-protection"


def released_if_unused(store: Store, claim: Json) -> Json:
    metadata = dict(claim["metadata"])
    if any(metadata["name"] in _held_by(pod) for pod in store.all_latest(POD, metadata["namespace"])):
        return claim
    if others := [each for each in metadata.pop("finalizers", ()) if each != PROTECTION]:
        metadata["finalizers"] = others
    return {**claim, "metadata": metadata}


def freed_by(store: Store, pod: Json, after: Json | None) -> list[Key]:
    """The deleted claims that a pod lets go of in this change."""
    if after:
        return []
    keys = (Key(pod["metadata"]["namespace"], name) for name in dict.fromkeys(_held_by(pod)))
    return [key for key in keys if (claim := store.latest(CLAIM, key)) and "deletionTimestamp" in claim["metadata"]]


def _held_by(pod: Json) -> list[str]:
    volumes = pod["spec"].get("volumes", ()) if "nodeName" in pod["spec"] else ()
    return [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]

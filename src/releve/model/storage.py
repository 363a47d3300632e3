"""PersistentVolumeClaims, PersistentVolumes and StorageClasses, and which of them go together."""

from collections.abc import Callable, Iterable
from fractions import Fraction

from msgspec import Struct

from releve.model import quantity
from releve.model.affinity import matches_selector
from releve.model.objects import Key, is_terminating, key_of
from releve.model.selectors import Selector
from releve.model.types.cluster import Node
from releve.model.types.meta import Fields, Json

PROVISIONER = "releve"  # also the CSI driver of its volumes, whose handle names a folder in the state folder
IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
VOLUME_PROTECTION = "kubernetes.io/pv-protection"
RECLAIM_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"  # until the node has dealt with the folder

STANDARD_CLASS: Json = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {IS_DEFAULT: "true"}},
    "provisioner": PROVISIONER,
    "allowVolumeExpansion": True,
}
_NOT_THE_SOURCE = (
    *("accessModes", "capacity", "claimRef", "mountOptions", "nodeAffinity", "persistentVolumeReclaimPolicy"),
    *("storageClassName", "volumeAttributesClassName", "volumeMode"),
)


def default_class(classes: Iterable[Json]) -> Json | None:
    """Of several, the newest."""
    defaults = (each for each in classes if each["metadata"].get("annotations", {}).get(IS_DEFAULT) == "true")
    return max(defaults, key=lambda each: each["metadata"]["creationTimestamp"], default=None)


def class_of(claim: Fields, classes: Iterable[Json]) -> Json | None:
    if (name := claim["spec"].get("storageClassName")) is None:
        return default_class(classes)
    return next((each for each in classes if each["metadata"]["name"] == name), None)


def provisioned_name(claim: Fields) -> str:
    return f"pvc-{claim['metadata']['uid']}"


def volume_of(claim: Fields, find: Callable[[str], Json | None]) -> Json | None:
    """The volume that was made for the claim, or else the one that it names.

    A claim from release 0.1.0 can have both, since that release gave it a folder whatever it named.
    """
    return find(provisioned_name(claim)) or find(claim["spec"].get("volumeName", ""))


def source_of(spec: Fields) -> Fields:
    return {name: value for name, value in spec.items() if name not in _NOT_THE_SOURCE}


def folder_of(volume: Fields) -> str | None:
    """For a volume that Relève provisioned."""
    source = volume["spec"].get("csi", {})
    return source["volumeHandle"] if source.get("driver") == PROVISIONER else None


def claim_key(volume: Fields) -> Key | None:
    reference = volume["spec"].get("claimRef")
    return Key(reference.get("namespace", ""), reference.get("name", "")) if reference else None


def claim_uid(volume: Fields) -> str | None:
    """None while the volume is free, or only reserved by name."""
    return volume["spec"].get("claimRef", {}).get("uid") or None


def is_held_for(volume: Fields, claim: Fields) -> bool:
    """Whether it is bound to the claim, or reserved for it."""
    return claim_key(volume) == key_of(claim) and claim_uid(volume) in (None, claim["metadata"]["uid"])


def requested(claim: Fields) -> Fraction:
    return quantity.parse(claim["spec"]["resources"]["requests"]["storage"])


def capacity(volume: Fields) -> Fraction:
    return quantity.parse(volume["spec"].get("capacity", {}).get("storage", "0"))


def is_reachable(volume: Fields, node: Node) -> bool:
    return matches_selector(node, volume["spec"].get("nodeAffinity", {}).get("required"))


class VolumeRequest(Struct, frozen=True):
    """A claim that has no volume yet."""

    claim: Fields
    storage_class: Json | None

    @property
    def waits_for_consumer(self) -> bool:
        mode = self.storage_class and self.storage_class["volumeBindingMode"]
        return mode == "WaitForFirstConsumer" and not self.claim["spec"].get("volumeName")

    @property
    def provisioner(self) -> str | None:
        name = self.storage_class and self.storage_class.get("provisioner")
        return name if name and name != "kubernetes.io/no-provisioner" else None

    def mismatch(self, volume: Fields) -> str | None:
        wanted, offered = self.claim["spec"], volume["spec"]
        if is_terminating(volume):
            return f'the volume is marked for deletion "{volume["metadata"]["name"]}"'
        if capacity(volume) < requested(self.claim):
            return "requested PV is too small"
        if offered.get("storageClassName", "") not in self._class_names() and not is_held_for(volume, self.claim):
            return "storageClassName does not match"
        if offered["volumeMode"] != wanted["volumeMode"]:
            return "incompatible volumeMode"
        if not set(wanted["accessModes"]) <= set(offered.get("accessModes", ())):
            return "incompatible accessMode"
        return None

    def reserved(self, volumes: Iterable[Json]) -> Json | None:
        return next((each for each in volumes if is_held_for(each, self.claim) and not self.mismatch(each)), None)

    def candidates(self, volumes: Iterable[Json]) -> list[Json]:
        """The free volumes that would do. The first wastes the least."""
        selector = Selector.of(self.claim["spec"].get("selector", {}))
        free = (each for each in volumes if not claim_key(each) and selector.matches(each["metadata"].get("labels")))
        fitting = (each for each in free if not self.mismatch(each))
        return sorted(fitting, key=lambda each: (len(each["spec"]["accessModes"]), capacity(each)))

    def _class_names(self) -> tuple[str, ...]:
        if (name := self.claim["spec"].get("storageClassName")) is not None:
            return (name,)
        return ("", self.storage_class["metadata"]["name"]) if self.storage_class else ("",)

"""Columns of nodes, events, configuration, storage and access rules."""

from releve.model.objects import condition
from releve.model.types.meta import Fields
from releve.web.tables.cells import AGE, NAME, NONE, UNSET, Cell, Column, Columns, at, field, joined, since, size, wide

_ROLE_PREFIX = "node-role.kubernetes.io/"
_ACCESS_MODES = {"ReadWriteOnce": "RWO", "ReadOnlyMany": "ROX", "ReadWriteMany": "RWX", "ReadWriteOncePod": "RWOP"}


def _node_status(node: Fields) -> str:
    ready = condition(node, "Ready")
    status = "Unknown" if not ready else "Ready" if ready.get("status") == "True" else "NotReady"
    return f"{status},SchedulingDisabled" if at(node, "spec.unschedulable") else status


def _node_roles(node: Fields) -> str:
    labels = at(node, "metadata.labels", {})
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return joined(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""}))


def _node_address(kind: str) -> Cell:
    return lambda node: next(
        (each["address"] for each in at(node, "status.addresses", ()) if each["type"] == kind), NONE
    )


def _first_seen(event: Fields) -> str:
    return since(at(event, "firstTimestamp") or at(event, "eventTime"))


def _last_seen(event: Fields) -> str:
    return since(at(event, "series.lastObservedTime") or at(event, "lastTimestamp"), _first_seen(event))


def _event_object(event: Fields) -> str:
    return "/".join(filter(None, (at(event, "involvedObject.kind").lower(), at(event, "involvedObject.name"))))


def _event_source(event: Fields) -> str:
    component = at(event, "source.component") or at(event, "reportingComponent")
    instance = at(event, "source.host") or at(event, "reportingInstance")
    return f"{component}, {instance}" if instance else str(component)


def _quota_use(quota: Fields) -> dict[str, str]:
    used, hard = at(quota, "status.used", {}), at(quota, "status.hard", {})
    return {name: f"{name}: {used.get(name, 0)}/{hard[name]}" for name in sorted(hard)}


def _quota_requests(quota: Fields) -> str:
    return ", ".join(use for name, use in _quota_use(quota).items() if not name.startswith("limits."))


def _quota_limits(quota: Fields) -> str:
    return ", ".join(use for name, use in _quota_use(quota).items() if name.startswith("limits."))


def _phase(obj: Fields) -> str:
    return "Terminating" if at(obj, "metadata.deletionTimestamp") else str(at(obj, "status.phase"))


def _access_modes(path: str) -> Column:
    return Column(
        "Access Modes",
        lambda obj: ",".join(short for mode, short in _ACCESS_MODES.items() if mode in at(obj, path, ())),
    )


def _qualified_name(reference: Fields) -> str:
    return f"{at(reference, 'namespace')}/{at(reference, 'name')}" if reference else ""


def _subjects(binding: Fields, kind: str) -> list[Fields]:
    return [subject for subject in at(binding, "subjects", ()) if subject.get("kind") == kind]


def _storage_class_name(obj: Fields) -> str:
    is_default = at(obj, "metadata.annotations", {}).get("storageclass.kubernetes.io/is-default-class") == "true"
    return f"{obj['metadata']['name']} (default)" if is_default else str(obj["metadata"]["name"])


_STORAGE_CLASSES = (
    Column("StorageClass", field("spec.storageClassName")),
    Column("VolumeAttributesClass", field("spec.volumeAttributesClassName", UNSET)),
)
_VOLUME_MODE = wide(Column("VolumeMode", field("spec.volumeMode", UNSET)))
_BINDING = (
    NAME,
    Column("Role", lambda obj: f"{at(obj, 'roleRef.kind')}/{at(obj, 'roleRef.name')}"),
    AGE,
    *wide(
        Column("Users", lambda obj: ", ".join(at(each, "name") for each in _subjects(obj, "User"))),
        Column("Groups", lambda obj: ", ".join(at(each, "name") for each in _subjects(obj, "Group"))),
        Column("ServiceAccounts", lambda obj: ", ".join(map(_qualified_name, _subjects(obj, "ServiceAccount")))),
    ),
)

COLUMNS: dict[str, Columns] = {
    "Node": (
        NAME,
        Column("Status", _node_status),
        Column("Roles", _node_roles),
        AGE,
        Column("Version", field("status.nodeInfo.kubeletVersion")),
        *wide(
            Column("Internal-IP", _node_address("InternalIP")),
            Column("External-IP", _node_address("ExternalIP")),
            Column("OS-Image", lambda node: at(node, "status.nodeInfo.osImage") or "<unknown>"),
            Column("Kernel-Version", lambda node: at(node, "status.nodeInfo.kernelVersion") or "<unknown>"),
            Column(
                "Container-Runtime", lambda node: at(node, "status.nodeInfo.containerRuntimeVersion") or "<unknown>"
            ),
        ),
    ),
    "Namespace": (NAME, Column("Status", field("status.phase")), AGE),
    "Event": (
        Column("Last Seen", _last_seen),
        Column("Type", field("type")),
        Column("Reason", field("reason")),
        Column("Object", _event_object),
        *wide(Column("Subobject", field("involvedObject.fieldPath")), Column("Source", _event_source)),
        Column("Message", lambda event: at(event, "message").strip()),
        *wide(
            Column("First Seen", _first_seen),
            Column("Count", lambda event: at(event, "series.count") or at(event, "count", 1)),
            NAME,
        ),
    ),
    "ConfigMap": (NAME, Column("Data", size("data", "binaryData")), AGE),
    "Secret": (NAME, Column("Type", field("type")), Column("Data", size("data")), AGE),
    "ServiceAccount": (NAME, Column("Secrets", size("secrets")), AGE),
    "ResourceQuota": (NAME, Column("Request", _quota_requests), Column("Limit", _quota_limits), AGE),
    "PersistentVolumeClaim": (
        NAME,
        Column("Status", _phase),
        Column("Volume", field("spec.volumeName")),
        Column("Capacity", field("status.capacity.storage")),
        _access_modes("status.accessModes"),
        *_STORAGE_CLASSES,
        AGE,
        *_VOLUME_MODE,
    ),
    "PersistentVolume": (
        NAME,
        Column("Capacity", field("spec.capacity.storage", "0")),
        _access_modes("spec.accessModes"),
        Column("Reclaim Policy", field("spec.persistentVolumeReclaimPolicy")),
        Column("Status", _phase),
        Column("Claim", lambda obj: _qualified_name(at(obj, "spec.claimRef", {}))),
        *_STORAGE_CLASSES,
        Column("Reason", field("status.reason")),
        AGE,
        *_VOLUME_MODE,
    ),
    "StorageClass": (
        Column("Name", _storage_class_name),
        Column("Provisioner", field("provisioner")),
        Column("ReclaimPolicy", field("reclaimPolicy", "Delete")),
        Column("VolumeBindingMode", field("volumeBindingMode", "Immediate")),
        Column("AllowVolumeExpansion", field("allowVolumeExpansion", False)),
        AGE,
    ),
    "RoleBinding": _BINDING,
    "ClusterRoleBinding": _BINDING,
    "PriorityClass": (
        NAME,
        Column("Value", field("value", 0), "integer"),
        Column("Global-Default", field("globalDefault", False), "boolean"),
        AGE,
        Column("PreemptionPolicy", field("preemptionPolicy")),
    ),
    "RuntimeClass": (NAME, Column("Handler", field("handler")), AGE),
    "Lease": (NAME, Column("Holder", field("spec.holderIdentity")), AGE),
}

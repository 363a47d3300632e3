"""The defaults of a pod's spec."""

from functools import lru_cache

from releve.model.image_name import ImageName
from releve.model.types.meta import Json

_POD = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_FILES = {"defaultMode": 0o644}
_VOLUMES: dict[str, Json] = {
    **dict.fromkeys(("secret", "configMap", "downwardAPI", "projected"), _FILES),
    "hostPath": {"type": ""},
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
    "azureDisk": {"cachingMode": "ReadWrite", "fsType": "ext4", "readOnly": False, "kind": "Shared"},
    "scaleIO": {"storageMode": "ThinProvisioned", "fsType": "xfs"},
}


def fill(target: Json, defaults: Json) -> Json:
    """Gives `target` each of the scalar `defaults` that it lacks, and returns it."""
    for name, default in defaults.items():
        if name not in target:
            target[name] = default
    return target


def default_template(template: Json) -> None:
    template.setdefault("metadata", {})
    default_pod_spec(template.setdefault("spec", {}))


def default_pod(pod: Json) -> None:
    """A pod gets a few defaults that a template does not."""
    spec = pod.setdefault("spec", {})
    default_pod_spec(spec)
    spec.setdefault("enableServiceLinks", True)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in (*spec.get("initContainers", ()), *(spec.get("containers") or ())):
        if limits := container["resources"].get("limits"):
            fill(container["resources"].setdefault("requests", {}), limits)
        if spec.get("hostNetwork"):
            for port in container.get("ports", ()):
                port.setdefault("hostPort", port.get("containerPort", 0))


def default_pod_spec(spec: Json) -> None:
    fill(spec, _POD).setdefault("securityContext", {})
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    for group in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.get(group) or ():
            _default_container(container)
    for volume in spec.get("volumes", ()):
        _default_volume(volume)
    _drop_gated_fields(spec)


def _default_container(container: Json) -> None:
    fill(container, _CONTAINER).setdefault("resources", {})
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = _pull_policy(container.get("image", "")[:1024])
    for port in container.get("ports", ()):
        port.setdefault("protocol", "TCP")
    for variable in container.get("env", ()):
        if source := variable.get("valueFrom"):
            _default_field_reference(source)
    for name in ("startupProbe", "readinessProbe", "livenessProbe"):
        if name in container:
            _default_handler(fill(container[name], _PROBE))
    for name in ("postStart", "preStop"):
        _default_handler(container.get("lifecycle", {}).get(name, {}))


@lru_cache(maxsize=256)
def _pull_policy(image: str) -> str:
    try:
        return "Always" if ImageName.parse(image).tag == "latest" else "IfNotPresent"
    except ValueError:
        return "IfNotPresent"


def _default_handler(handler: Json) -> None:
    if "httpGet" in handler:
        fill(handler["httpGet"], {"path": "/", "scheme": "HTTP"})
    if "grpc" in handler and handler["grpc"].get("service") is None:
        handler["grpc"]["service"] = ""


def _default_field_reference(source: Json) -> None:
    if "fieldRef" in source:
        source["fieldRef"].setdefault("apiVersion", "v1")


def _default_volume(volume: Json) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}
    for type in volume.keys() & _VOLUMES.keys():
        fill(volume[type], _VOLUMES[type])
    for source in (volume, *(volume.get("projected", {}).get("sources") or ())):
        for item in source.get("downwardAPI", {}).get("items", ()):
            _default_field_reference(item)
        if "serviceAccountToken" in source:
            source["serviceAccountToken"].setdefault("expirationSeconds", 3600)
    if claim := volume.get("ephemeral", {}).get("volumeClaimTemplate"):
        claim["spec"].setdefault("volumeMode", "Filesystem")


def _drop_gated_fields(spec: Json) -> None:
    """Kubernetes 1.34 knows these fields, and silently drops them while their feature gates are off, as by default."""
    spec.pop("hostnameOverride", None)
    for volume in spec.get("volumes", ()):
        for source in volume.get("projected", {}).get("sources") or ():
            source.pop("clusterTrustBundle", None)
            source.pop("podCertificate", None)
    images = {volume["name"] for volume in spec.get("volumes", ()) if "image" in volume}
    _drop_named(spec, "volumes", images)
    for group in ("initContainers", "containers"):
        for container in spec.get(group) or ():
            _drop_named(container, "volumeMounts", images)
            container.pop("restartPolicyRules", None)
            if group == "containers" or container.get("restartPolicy") != "Always":
                container.pop("restartPolicy", None)
            if container.get("lifecycle", {}).pop("stopSignal", None) and not container["lifecycle"]:
                del container["lifecycle"]
            for variable in container.get("env", ()):
                variable.get("valueFrom", {}).pop("fileKeyRef", None)


def _drop_named(holder: Json, field: str, names: set[str]) -> None:
    if names and (kept := [item for item in holder.pop(field, ()) if item["name"] not in names]):
        holder[field] = kept

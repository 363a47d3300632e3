"""StatefulSets and DaemonSets for tests."""

from tests.support.control_plane import deployment

DATA = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
}


def stateful_set(name="web", replicas=3, **options):
    return deployment(name, replicas, serviceName=name, **options) | {"kind": "StatefulSet"}


def daemon_set(name="web", **options):
    made = deployment(name, **options) | {"kind": "DaemonSet"}
    del made["spec"]["replicas"]
    return made


def keeping(deleted="Retain", scaled="Retain"):
    return {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": deleted, "whenScaled": scaled}}


def node_of(pod):
    """Of a DaemonSet's pod, also before it is bound."""
    required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]

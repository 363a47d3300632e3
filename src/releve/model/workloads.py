"""The kinds that run pods: where each keeps its pod template, and when it is rolled out."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from releve.model.labels import POD_TEMPLATE_HASH
from releve.model.objects import controller_of, has_condition
from releve.model.paths import Steps, value_at
from releve.model.types.meta import Fields, Json


class GroupKind(NamedTuple):
    group: str
    kind: str


def group_kind(obj: Fields) -> GroupKind:
    """Of an object, or of a reference to one."""
    return GroupKind(str(obj.get("apiVersion", "")).rpartition("/")[0], obj.get("kind", ""))


def is_observed(workload: Fields) -> bool:
    """Whether its status is about its present spec."""
    return bool(workload.get("status", {}).get("observedGeneration", 0) >= workload["metadata"].get("generation", 1))


def _counts(workload: Fields, *names: str) -> list[int]:
    return [workload.get("status", {}).get(name, 0) for name in names]


def _deployment_is_rolled_out(deployment: Fields) -> bool:
    counts = _counts(deployment, "replicas", "updatedReplicas", "availableReplicas")
    return is_observed(deployment) and set(counts) == {deployment["spec"].get("replicas", 0)}


def _stateful_set_is_rolled_out(stateful_set: Fields) -> bool:
    wanted, strategy = stateful_set["spec"].get("replicas", 0), stateful_set["spec"].get("updateStrategy", {})
    kept = wanted if strategy.get("type") == "OnDelete" else strategy.get("rollingUpdate", {}).get("partition", 0)
    updated, *counts = _counts(stateful_set, "updatedReplicas", "replicas", "availableReplicas")
    return is_observed(stateful_set) and set(counts) == {wanted} and updated >= wanted - kept


def _daemon_set_is_rolled_out(daemon_set: Fields) -> bool:
    counts = _counts(daemon_set, "desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    is_manual = daemon_set["spec"].get("updateStrategy", {}).get("type") == "OnDelete"
    return is_observed(daemon_set) and counts[2] >= counts[0] and (is_manual or counts[1] >= counts[0])


def _has_its_replicas(replica_set: Fields) -> bool:
    counts = _counts(replica_set, "replicas", "availableReplicas")
    return is_observed(replica_set) and set(counts) == {replica_set["spec"].get("replicas", 0)}


def _job_is_complete(job: Fields) -> bool:
    return has_condition(job, "Complete")


def _pod_is_up(pod: Fields) -> bool:
    """One that is meant to end must have succeeded. Any other must be ready."""
    if pod["spec"].get("restartPolicy", "Always") == "Always":
        return has_condition(pod, "Ready")
    return bool(pod.get("status", {}).get("phase") == "Succeeded")


class WorkloadKind(Struct, frozen=True):
    template_at: Steps = ("spec", "template")  # empty for a Pod, which is its own template
    rolls: bool = False  # a change to the template replaces the pods
    scales: bool = False  # it has `spec.replicas`
    is_rolled_out: Callable[[Fields], bool] | None = None  # None if we cannot tell, or there is nothing to wait for


WORKLOAD_KINDS = {
    GroupKind("apps", "Deployment"): WorkloadKind(rolls=True, scales=True, is_rolled_out=_deployment_is_rolled_out),
    GroupKind("apps", "StatefulSet"): WorkloadKind(rolls=True, scales=True, is_rolled_out=_stateful_set_is_rolled_out),
    GroupKind("apps", "DaemonSet"): WorkloadKind(rolls=True, is_rolled_out=_daemon_set_is_rolled_out),
    GroupKind("apps", "ReplicaSet"): WorkloadKind(scales=True, is_rolled_out=_has_its_replicas),
    GroupKind("", "ReplicationController"): WorkloadKind(scales=True, is_rolled_out=_has_its_replicas),
    GroupKind("", "Pod"): WorkloadKind((), is_rolled_out=_pod_is_up),
    GroupKind("batch", "Job"): WorkloadKind(is_rolled_out=_job_is_complete),
    GroupKind("batch", "CronJob"): WorkloadKind(("spec", "jobTemplate", "spec", "template")),
    GroupKind("argoproj.io", "Rollout"): WorkloadKind(rolls=True, scales=True),
    GroupKind("apps.openshift.io", "DeploymentConfig"): WorkloadKind(rolls=True, scales=True),
    GroupKind("apps.kruise.io", "CloneSet"): WorkloadKind(rolls=True, scales=True),
    GroupKind("apps.kruise.io", "StatefulSet"): WorkloadKind(rolls=True, scales=True),
    GroupKind("apps.kruise.io", "DaemonSet"): WorkloadKind(rolls=True),
    GroupKind("serving.knative.dev", "Service"): WorkloadKind(),
    GroupKind("keda.sh", "ScaledJob"): WorkloadKind(("spec", "jobTargetRef", "template")),
}

_MAKERS = {"ReplicaSet": "Deployment", "Job": "CronJob"}  # each is named after its maker, with one suffix


def workload_kind(obj: Fields) -> WorkloadKind | None:
    return WORKLOAD_KINDS.get(group_kind(obj))


def pod_template(obj: Fields) -> Json:
    """The object's own template, not a copy. Empty if it has none, whatever its kind and however it is written."""
    kind = workload_kind(obj)
    template = value_at(obj, kind.template_at) if kind else None
    return template if isinstance(template, dict) else {}


def pod_spec(obj: Fields) -> Json:
    spec = pod_template(obj).get("spec")
    return spec if isinstance(spec, dict) else {}


def pod_labels(obj: Fields) -> dict[str, str]:
    labels = value_at(pod_template(obj), ("metadata", "labels"))
    return labels if isinstance(labels, dict) else {}


def has_template(replica_set: Fields, template: Fields) -> bool:
    """Whether it was made from a Deployment's template, to which it adds a label."""
    own = replica_set["spec"]["template"]
    return own["spec"] == template["spec"] and _unhashed_metadata(own) == _unhashed_metadata(template)


def _unhashed_metadata(template: Fields) -> Json:
    metadata = template.get("metadata", {})
    return {**metadata, "labels": {**metadata.get("labels", {}), POD_TEMPLATE_HASH: ""}}


def makers_of(pod: Fields) -> list[tuple[str, str]]:
    """By kind and name, what may have made it. Labels do not tell: a chart's Jobs and workers often share them."""
    owner = controller_of(pod) or {"kind": "Pod", "name": pod["metadata"]["name"]}
    above = [(_MAKERS[owner["kind"]], owner["name"].rpartition("-")[0])] if owner["kind"] in _MAKERS else []
    return [(owner["kind"], owner["name"]), *above]


def is_pod_of(workload: Fields, pod: Fields) -> bool:
    """Of two objects in one namespace."""
    return (workload["kind"], workload["metadata"]["name"]) in makers_of(pod)


def desired_pods(workload: Fields) -> int:
    """Its replicas or, for a DaemonSet, its nodes."""
    return int(workload["spec"].get("replicas", workload.get("status", {}).get("desiredNumberScheduled", 0)))


def is_rolled_out(obj: Fields) -> bool:
    """What `kubectl rollout status` waits for; for a Job, its completion. Old pods may still be stopping."""
    kind = workload_kind(obj)
    return kind.is_rolled_out(obj) if kind and kind.is_rolled_out else True

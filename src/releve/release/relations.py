"""Kinds that scale a workload, take over its rollouts or stand for a Secret. Those with pods are in model/workloads."""

from typing import Any, NamedTuple

from releve.model.kinds import NETWORK_POLICY, kind_of
from releve.model.paths import Steps, value_at
from releve.model.workloads import GroupKind, workload_kind
from releve.release.objects import Entry

_NAME: Steps = ("metadata", "name")


class Scale(NamedTuple):
    target: tuple[str, str]  # the workload's kind and name
    fewest: int
    most: int


class _Scaler(NamedTuple):
    reference: str
    fewest: tuple[str, int]  # a field of the spec, and its default
    most: tuple[str, int]


_SCALERS = {
    GroupKind("autoscaling", "HorizontalPodAutoscaler"): _Scaler(
        "scaleTargetRef", ("minReplicas", 1), ("maxReplicas", 1)
    ),
    GroupKind("keda.sh", "ScaledObject"): _Scaler("scaleTargetRef", ("minReplicaCount", 0), ("maxReplicaCount", 100)),
    GroupKind("http.keda.sh", "HTTPScaledObject"): _Scaler(
        "scaleTargetRef", ("replicas.min", 0), ("replicas.max", 100)
    ),
}

# These run the pods of another workload's template, by a strategy of their own.
_ROLLERS = {GroupKind("argoproj.io", "Rollout"): "workloadRef", GroupKind("flagger.app", "Canary"): "targetRef"}

# Where each names the Secret that its operator makes. The first that is written counts.
_SECRET_NAMES: dict[GroupKind, tuple[Steps, ...]] = {
    GroupKind("bitnami.com", "SealedSecret"): (_NAME,),
    GroupKind("external-secrets.io", "ExternalSecret"): (("spec", "target", "name"), _NAME),
    GroupKind("cert-manager.io", "Certificate"): (("spec", "secretName"),),
    GroupKind("onepassword.com", "OnePasswordItem"): (_NAME,),
    GroupKind("isindir.github.com", "SopsSecret"): (("spec", "secretTemplates", 0, "name"),),
    GroupKind("secrets-store.csi.x-k8s.io", "SecretProviderClass"): (("spec", "secretObjects", 0, "secretName"),),
    **{
        GroupKind("secrets.hashicorp.com", f"Vault{kind}Secret"): (("spec", "destination", "name"),)
        for kind in ("Static", "Dynamic", "PKI")
    },
}

# Kinds and whole groups that we do not read, but that are known to route requests or to keep them away.
_FOR_TRAFFIC = {
    *("HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "route.openshift.io", "cilium.io"),
    *("networking.istio.io", "security.istio.io", "traefik.io", "traefik.containo.us"),
}

# Those, and others that are known to start no pod and to size no workload.
_WITHOUT_PODS = _FOR_TRAFFIC | {
    *("ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "AlertmanagerConfig", "VerticalPodAutoscaler"),
    *("ReferenceGrant", "AnalysisTemplate", "TriggerAuthentication"),
    *("cert-manager.io", "external-secrets.io", "cloud.google.com", "networking.gke.io", "kyverno.io"),
}


def scale_of(entry: Entry) -> Scale | None:
    if not (scaler := _SCALERS.get(entry.group_kind)) or not (target := _target(entry, scaler.reference)):
        return None
    return Scale(target, _number(entry, *scaler.fewest), _number(entry, *scaler.most))


def rolled_by(entry: Entry) -> tuple[str, str] | None:
    """The kind and name of the workload whose template it rolls out."""
    return _target(entry, _ROLLERS[entry.group_kind]) if entry.group_kind in _ROLLERS else None


def secret_made_by(entry: Entry) -> str | None:
    names = (value_at(entry.object, steps) for steps in _SECRET_NAMES.get(entry.group_kind, ()))
    return next((name for name in names if isinstance(name, str)), None)


def steers_traffic(entry: Entry) -> bool:
    """A NetworkPolicy, or a route or policy of a custom kind."""
    return entry.kind is NETWORK_POLICY or not _FOR_TRAFFIC.isdisjoint(entry.group_kind)


def is_understood(entry: Entry) -> bool:
    is_related = any(entry.group_kind in table for table in (_SCALERS, _ROLLERS, _SECRET_NAMES))
    return bool(entry.kind or is_related or workload_kind(entry.object))


def may_run_pods(entry: Entry) -> bool:
    """Of an entry that we cannot read."""
    if kind_of(entry.object):
        return workload_kind(entry.object) is not None
    is_inert = entry.group_kind in _SCALERS or entry.group_kind in _SECRET_NAMES
    return not is_inert and _WITHOUT_PODS.isdisjoint(entry.group_kind)


def workloads_named_by(entry: Entry) -> list[tuple[str, str]]:
    """Of an unknown kind, by the custom of naming such a field `targetRef` or the like."""
    spec = entry.object.get("spec")
    fields = [field for field in spec if field.endswith("Ref")] if isinstance(spec, dict) else []
    return [target for field in fields if (target := _target(entry, field))]


def _target(entry: Entry, field: str) -> tuple[str, str] | None:
    kind, name = (value_at(entry.object, ("spec", field, part)) for part in ("kind", "name"))
    return (str(kind or "Deployment"), str(name)) if name else None


def _number(entry: Entry, path: str, default: int) -> int:
    written: Any = value_at(entry.object, ("spec", *path.split(".")))
    return written if type(written) is int else default

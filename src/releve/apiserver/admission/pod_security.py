"""The Pod Security level that a namespace's labels enforce on pods, or warn of on workloads."""

import re
from typing import Any, NamedTuple

from releve.apiserver.admission.namespaces import refusal
from releve.apiserver.store import Store
from releve.model.errors import FieldError
from releve.model.kinds import NAMESPACE, POD, Kind
from releve.model.objects import Key
from releve.model.pod_security import violations
from releve.model.types.meta import Json

LEVELS = ("privileged", "baseline", "restricted")

_PREFIX = "pod-security.kubernetes.io/"
_MODES = ("enforce", "audit", "warn")
_VERSION = re.compile(r"latest|v1\.(0|[1-9][0-9]*)")


class _Policy(NamedTuple):
    level: str
    version: str

    def objections(self, pod: Json) -> list[str]:
        return violations(self.level, pod.get("metadata", {}), pod["spec"]) if self.level != "privileged" else []

    def __str__(self) -> str:
        return f'"{self.level}:{self.version}"'


def enforce(store: Store, pod: Json) -> None:
    policy = _policy(_namespace_of(store, pod), "enforce")
    if objections := policy.objections(pod):
        raise refusal(POD, pod, f"violates PodSecurity {policy}: {', '.join(objections)}")


def warnings(store: Store, kind: Kind[Any], obj: Json, old: Json | None) -> list[str]:
    if kind is NAMESPACE:
        return _about_existing_pods(store, obj, old) if old else []
    if not (kind.namespaced and (pod := _pod_in(obj))) or (kind is POD and old and old["spec"] == obj["spec"]):
        return []
    namespace = _namespace_of(store, obj)
    policy, enforced = _policy(namespace, "warn"), _policy(namespace, "enforce")
    if f"{_PREFIX}warn" not in namespace["metadata"]["labels"]:
        policy = enforced
    objections = policy.objections(pod)
    return [f"would violate PodSecurity {policy}: {', '.join(objections)}"] if objections else []


def label_errors(namespace: Json) -> list[FieldError]:
    errors = []
    for label, value in namespace["metadata"].get("labels", {}).items():
        mode, path = label.removeprefix(_PREFIX), f"metadata.labels[{label}]"
        if mode != label and mode in _MODES and value not in LEVELS:
            errors.append(FieldError.invalid(path, value, "must be one of privileged, baseline, restricted"))
        if mode != label and mode.endswith("-version") and not _VERSION.fullmatch(value):
            errors.append(FieldError.invalid(path, value, 'must be "latest" or "v1.x"'))
    return errors


def _about_existing_pods(store: Store, namespace: Json, old: Json) -> list[str]:
    policy, name = _policy(namespace, "enforce"), old["metadata"]["name"]
    if policy == _policy(old, "enforce"):
        return []
    offenders: dict[str, list[str]] = {}
    for pod in store.all_latest(POD, name):
        if objections := policy.objections(pod):
            reasons = ", ".join(objection.partition(" (")[0] for objection in objections)
            offenders.setdefault(reasons, []).append(pod["metadata"]["name"])
    lines = sorted(f"{min(names)}{_and_others(len(names) - 1)}: {reasons}" for reasons, names in offenders.items())
    heading = f'existing pods in namespace "{name}" violate the new PodSecurity enforce level {policy}'
    return [heading, *lines] if lines else []


def _and_others(count: int) -> str:
    return f" (and {count} other pod{'s' * (count > 1)})" if count else ""


def _namespace_of(store: Store, obj: Json) -> Json:
    return store.latest(NAMESPACE, Key("", obj["metadata"]["namespace"])) or {"metadata": {"labels": {}}}


def _policy(namespace: Json, mode: str) -> _Policy:
    labels = namespace["metadata"]["labels"]
    return _Policy(labels.get(_PREFIX + mode, "privileged"), labels.get(f"{_PREFIX}{mode}-version", "latest"))


def _pod_in(obj: Json) -> Json | None:
    """A pod, or the template of a workload."""
    if obj["kind"] == "Pod":
        return obj
    spec = obj.get("spec", obj)
    template: Json = spec.get("jobTemplate", {}).get("spec", spec).get("template", {})
    return template if "spec" in template else None

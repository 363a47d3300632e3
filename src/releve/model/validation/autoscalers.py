"""The bounds and the target of a HorizontalPodAutoscaler. Its metrics and behaviour are not checked."""

from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, required


def check_autoscaler(autoscaler: Fields) -> Errors:
    spec = autoscaler["spec"]
    fewest, most = spec["minReplicas"], spec["maxReplicas"]
    if fewest < 1:
        yield FieldError.invalid("spec.minReplicas", fewest, "must be greater than or equal to 1")
    if fewest == 0 and not any(metric["type"] in ("Object", "External") for metric in spec.get("metrics", ())):
        why = "must specify at least one Object or External metric to support scaling to zero replicas"
        yield FieldError.forbidden("spec.metrics", why)
    if most < 1:
        yield FieldError.invalid("spec.maxReplicas", most, "must be greater than 0")
    if most < fewest:
        yield FieldError.invalid("spec.maxReplicas", most, "must be greater than or equal to `minReplicas`")
    yield from _check_target(spec["scaleTargetRef"], "spec.scaleTargetRef")


def _check_target(target: Fields, path: str) -> Errors:
    yield from required(target, path, "kind", "name")
    if "/" not in (version := target.get("apiVersion", "")) and target["kind"] != "ReplicationController":
        yield FieldError.invalid(f"{path}.apiVersion", version, "apiVersion must specify API group")

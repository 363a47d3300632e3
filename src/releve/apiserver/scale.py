"""The scale subresource: a view of a workload that shows, and sets, only its number of replicas."""

from typing import Any

from releve.apiserver.rules import copy_fields
from releve.model.errors import FieldError, invalid
from releve.model.kinds import Kind
from releve.model.selectors import Selector
from releve.model.types.meta import Json

SCALE = Kind[Any]("autoscaling/v1", "Scale", "scales")


def view(obj: Json) -> Json:
    metadata: Json = {}
    copy_fields(metadata, obj["metadata"], "name", "namespace", "uid", "resourceVersion", "creationTimestamp")
    return {
        "kind": SCALE.name,
        "apiVersion": SCALE.api_version,
        "metadata": metadata,
        "spec": {"replicas": replicas} if (replicas := obj["spec"]["replicas"]) else {},
        "status": {"replicas": obj["status"].get("replicas", 0), "selector": str(Selector.of(obj["spec"]["selector"]))},
    }


def scaled(obj: Json, scale: Json) -> Json:
    metadata = dict(obj["metadata"])
    copy_fields(metadata, scale["metadata"], "uid", "resourceVersion")
    return {**obj, "metadata": metadata, "spec": {**obj["spec"], "replicas": _replicas(scale)}}


def as_configuration(kind: Kind[Any], scale: Json) -> Json:
    """What applying a Scale means for its workload."""
    metadata: Json = {}
    copy_fields(metadata, scale["metadata"], "name", "namespace", "uid", "resourceVersion")
    spec = {"replicas": _replicas(scale)}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def _replicas(scale: Json) -> int:
    replicas: int = scale.get("spec", {}).get("replicas", 0)
    if replicas < 0:
        error = FieldError.invalid("spec.replicas", replicas, "must be greater than or equal to 0")
        raise invalid(SCALE, scale["metadata"]["name"], [error])
    return replicas

"""What every object has."""

from collections.abc import Mapping
from typing import Any, TypedDict, TypeVar

Json = dict[str, Any]
Fields = Mapping[str, Any]  # a read-only view, which takes a Json and any of these TypedDicts alike
Labels = dict[str, str]
Quantities = dict[str, str]


class OwnerReference(TypedDict, total=False):
    apiVersion: str
    kind: str
    name: str
    uid: str
    controller: bool
    blockOwnerDeletion: bool


class Metadata(TypedDict, total=False):
    name: str
    generateName: str
    namespace: str
    uid: str
    resourceVersion: str
    generation: int
    creationTimestamp: str
    deletionTimestamp: str
    deletionGracePeriodSeconds: int
    labels: Labels
    annotations: dict[str, str]
    ownerReferences: list[OwnerReference]
    finalizers: list[str]
    managedFields: list[Json]


class Condition(TypedDict, total=False):
    type: str
    status: str
    reason: str
    message: str
    observedGeneration: int
    lastProbeTime: str | None
    lastHeartbeatTime: str
    lastUpdateTime: str
    lastTransitionTime: str


class Requirement(TypedDict, total=False):
    key: str
    operator: str
    values: list[str]


class LabelSelector(TypedDict, total=False):
    matchLabels: Labels
    matchExpressions: list[Requirement]


class Resource(TypedDict, total=False):
    apiVersion: str
    kind: str
    metadata: Metadata


R = TypeVar("R", bound=Resource)

"""Nodes, namespaces, the policies of a namespace, and events."""

from typing import TypedDict

from releve.model.types.meta import Condition, Json, Quantities, Resource


class NodeSpec(TypedDict, total=False):
    unschedulable: bool
    taints: list[Json]
    podCIDR: str


class NodeStatus(TypedDict, total=False):
    capacity: Quantities
    allocatable: Quantities
    conditions: list[Condition]
    addresses: list[Json]
    nodeInfo: Json
    daemonEndpoints: Json


class Node(Resource, total=False):
    spec: NodeSpec
    status: NodeStatus


class Namespace(Resource, total=False):
    spec: Json
    status: Json


class ResourceQuota(Resource, total=False):
    spec: Json
    status: Json


class LimitRange(Resource, total=False):
    spec: Json


class Event(Resource, total=False):
    involvedObject: dict[str, str]
    type: str
    reason: str
    message: str
    source: dict[str, str]
    reportingComponent: str
    reportingInstance: str
    count: int
    firstTimestamp: str
    lastTimestamp: str

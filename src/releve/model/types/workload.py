"""Deployments, ReplicaSets and disruption budgets."""

from typing import TypedDict

from releve.model.types.meta import Condition, LabelSelector, Resource
from releve.model.types.pod import PodTemplate


class RollingUpdate(TypedDict, total=False):
    maxSurge: int | str
    maxUnavailable: int | str


class Strategy(TypedDict, total=False):
    type: str
    rollingUpdate: RollingUpdate


class ReplicaSetSpec(TypedDict, total=False):
    replicas: int
    minReadySeconds: int
    selector: LabelSelector
    template: PodTemplate


class DeploymentSpec(ReplicaSetSpec, total=False):
    strategy: Strategy
    paused: bool
    revisionHistoryLimit: int
    progressDeadlineSeconds: int


class ReplicaCounts(TypedDict, total=False):
    observedGeneration: int
    replicas: int
    readyReplicas: int
    availableReplicas: int
    conditions: list[Condition]


class ReplicaSetStatus(ReplicaCounts, total=False):
    fullyLabeledReplicas: int


class DeploymentStatus(ReplicaCounts, total=False):
    updatedReplicas: int
    unavailableReplicas: int
    collisionCount: int


class ReplicaSet(Resource, total=False):
    spec: ReplicaSetSpec
    status: ReplicaSetStatus


class Deployment(Resource, total=False):
    spec: DeploymentSpec
    status: DeploymentStatus


class BudgetSpec(TypedDict, total=False):
    selector: LabelSelector
    minAvailable: int | str
    maxUnavailable: int | str
    unhealthyPodEvictionPolicy: str


class BudgetStatus(TypedDict, total=False):
    observedGeneration: int
    expectedPods: int
    currentHealthy: int
    desiredHealthy: int
    disruptionsAllowed: int
    disruptedPods: dict[str, str]
    conditions: list[Condition]


class Budget(Resource, total=False):
    spec: BudgetSpec
    status: BudgetStatus

"""Pods, and the objects that they read."""

from typing import TypedDict

from releve.model.types.meta import Condition, Json, Metadata, Quantities, Resource


class ContainerPort(TypedDict, total=False):
    name: str
    containerPort: int
    hostPort: int
    protocol: str


class Handler(TypedDict, total=False):
    exec: Json
    httpGet: Json
    tcpSocket: Json
    grpc: Json
    sleep: Json


class Probe(Handler, total=False):
    initialDelaySeconds: int
    timeoutSeconds: int
    periodSeconds: int
    successThreshold: int
    failureThreshold: int
    terminationGracePeriodSeconds: int


class Lifecycle(TypedDict, total=False):
    postStart: Handler
    preStop: Handler
    stopSignal: str


class Resources(TypedDict, total=False):
    requests: Quantities
    limits: Quantities


class Container(TypedDict, total=False):
    name: str
    image: str
    imagePullPolicy: str
    command: list[str]
    args: list[str]
    workingDir: str
    ports: list[ContainerPort]
    env: list[Json]
    envFrom: list[Json]
    resources: Resources
    restartPolicy: str
    volumeMounts: list[Json]
    volumeDevices: list[Json]
    startupProbe: Probe
    readinessProbe: Probe
    livenessProbe: Probe
    lifecycle: Lifecycle
    securityContext: Json
    terminationMessagePath: str
    terminationMessagePolicy: str
    stdin: bool
    stdinOnce: bool
    tty: bool


class PodSpec(TypedDict, total=False):
    containers: list[Container]
    initContainers: list[Container]
    ephemeralContainers: list[Container]
    volumes: list[Json]
    restartPolicy: str
    terminationGracePeriodSeconds: int
    activeDeadlineSeconds: int
    readinessGates: list[Json]
    imagePullSecrets: list[Json]
    securityContext: Json
    serviceAccountName: str
    automountServiceAccountToken: bool
    enableServiceLinks: bool
    hostname: str
    subdomain: str
    hostAliases: list[Json]
    hostNetwork: bool
    hostPID: bool
    hostIPC: bool
    hostUsers: bool
    shareProcessNamespace: bool
    dnsPolicy: str
    dnsConfig: Json
    nodeName: str
    nodeSelector: dict[str, str]
    affinity: Json
    tolerations: list[Json]
    topologySpreadConstraints: list[Json]
    schedulerName: str
    schedulingGates: list[Json]
    priority: int
    priorityClassName: str
    runtimeClassName: str
    overhead: Quantities
    resources: Resources


class ContainerStatus(TypedDict, total=False):
    name: str
    image: str
    imageID: str
    containerID: str
    ready: bool
    started: bool
    restartCount: int
    state: Json
    lastState: Json


class PodStatus(TypedDict, total=False):
    observedGeneration: int
    phase: str
    reason: str
    message: str
    conditions: list[Condition]
    hostIP: str
    hostIPs: list[Json]
    podIP: str
    podIPs: list[Json]
    startTime: str
    qosClass: str
    containerStatuses: list[ContainerStatus]
    initContainerStatuses: list[ContainerStatus]


class PodTemplate(TypedDict, total=False):
    metadata: Metadata
    spec: PodSpec


class Pod(Resource, total=False):
    spec: PodSpec
    status: PodStatus


class ConfigMap(Resource, total=False):
    data: dict[str, str]
    binaryData: dict[str, str]
    immutable: bool


class Secret(Resource, total=False):
    type: str
    data: dict[str, str]
    immutable: bool


class ServiceAccount(Resource, total=False):
    imagePullSecrets: list[Json]


class PersistentVolumeClaim(Resource, total=False):
    spec: Json
    status: Json

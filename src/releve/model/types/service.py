"""Services and their endpoints."""

from typing import TypedDict

from releve.model.types.meta import Json, Labels, Resource


class ServicePort(TypedDict, total=False):
    name: str
    protocol: str
    appProtocol: str
    port: int
    targetPort: int | str
    nodePort: int


class ServiceSpec(TypedDict, total=False):
    type: str
    selector: Labels
    ports: list[ServicePort]
    clusterIP: str
    clusterIPs: list[str]
    externalName: str
    sessionAffinity: str
    sessionAffinityConfig: Json
    publishNotReadyAddresses: bool


class Service(Resource, total=False):
    spec: ServiceSpec
    status: Json


class Endpoint(TypedDict, total=False):
    addresses: list[str]
    conditions: dict[str, bool]
    hostname: str
    nodeName: str
    zone: str
    targetRef: dict[str, str]


class EndpointPort(TypedDict, total=False):
    name: str
    protocol: str
    appProtocol: str
    port: int


class EndpointSlice(Resource, total=False):
    addressType: str
    endpoints: list[Endpoint] | None
    ports: list[EndpointPort] | None


class Endpoints(Resource, total=False):
    subsets: list[Json]

"""The kinds that the API serves. A kind is a row here, not a set of handlers."""

from dataclasses import dataclass
from typing import Any, Generic

from releve.model.types.cluster import Event, LimitRange, Namespace, Node, ResourceQuota
from releve.model.types.meta import Fields, R
from releve.model.types.pod import ConfigMap, PersistentVolumeClaim, Pod, Secret, ServiceAccount
from releve.model.types.service import Endpoints, EndpointSlice, Service
from releve.model.types.workload import Budget, Deployment, ReplicaSet


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    api_version: str
    name: str
    plural: str
    short_names: tuple[str, ...] = ()
    subresources: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    namespaced: bool = True
    acted_on: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def resource(self) -> str:
        """As messages name it: `pods`, `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


_STATUS, _SCALABLE, _ALL = ("status",), ("status", "scale"), ("all",)

POD = Kind[Pod]("v1", "Pod", "pods", ("po",), _STATUS, _ALL)
SERVICE = Kind[Service]("v1", "Service", "services", ("svc",), _STATUS, _ALL)
DEPLOYMENT = Kind[Deployment]("apps/v1", "Deployment", "deployments", ("deploy",), _SCALABLE, _ALL)
REPLICA_SET = Kind[ReplicaSet]("apps/v1", "ReplicaSet", "replicasets", ("rs",), _SCALABLE, _ALL)
BUDGET = Kind[Budget]("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", ("pdb",), _STATUS)
ENDPOINT_SLICE = Kind[EndpointSlice]("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
ENDPOINTS = Kind[Endpoints]("v1", "Endpoints", "endpoints", ("ep",))
CONFIG_MAP = Kind[ConfigMap]("v1", "ConfigMap", "configmaps", ("cm",))
SECRET = Kind[Secret]("v1", "Secret", "secrets")
SERVICE_ACCOUNT = Kind[ServiceAccount]("v1", "ServiceAccount", "serviceaccounts", ("sa",))
CLAIM = Kind[PersistentVolumeClaim]("v1", "PersistentVolumeClaim", "persistentvolumeclaims", ("pvc",), _STATUS)
QUOTA = Kind[ResourceQuota]("v1", "ResourceQuota", "resourcequotas", ("quota",), _STATUS)
LIMIT_RANGE = Kind[LimitRange]("v1", "LimitRange", "limitranges", ("limits",))
EVENT = Kind[Event]("v1", "Event", "events", ("ev",))
NAMESPACE = Kind[Namespace]("v1", "Namespace", "namespaces", ("ns",), _STATUS, namespaced=False)
NODE = Kind[Node]("v1", "Node", "nodes", ("no",), _STATUS, namespaced=False)

KINDS: tuple[Kind[Any], ...] = (
    *(POD, SERVICE, DEPLOYMENT, REPLICA_SET, BUDGET, ENDPOINT_SLICE, ENDPOINTS, CONFIG_MAP, SECRET, SERVICE_ACCOUNT),
    *(CLAIM, QUOTA, LIMIT_RANGE, EVENT, NAMESPACE, NODE),
)

_BY_TYPE = {(kind.api_version, kind.name): kind for kind in KINDS}


def kind_of(obj: Fields) -> Kind[Any] | None:
    """The kind of an object or of an owner reference, if we serve it."""
    return _BY_TYPE.get((obj.get("apiVersion", ""), obj.get("kind", "")))

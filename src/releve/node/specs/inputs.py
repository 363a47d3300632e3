"""What a pod's manifest refers to outside itself."""

from msgspec import Struct

from releve.auth.tokens import Tokens
from releve.model.kinds import Kind
from releve.model.objects import Key
from releve.model.types.meta import R
from releve.model.types.pod import Pod
from releve.node.runtime import Machine
from releve.reconcile.api import Api

Reference = tuple[str, Key]  # a kind's name, and an object of it


class Unmet(Exception):
    """The manifest asks for something that is not there. The message is Kubernetes' own, and holds no secret."""


class Inputs(Struct, frozen=True):
    api: Api
    pod: Pod
    machine: Machine
    tokens: Tokens | None  # None in the simulation, where nothing calls the API
    now: float
    pod_ip: str = ""
    consulted: set[Reference] = set()  # grows, so that a change to any of them can be noticed

    @property
    def namespace(self) -> str:
        return self.pod["metadata"]["namespace"]

    def find(self, kind: Kind[R], name: str) -> R | None:
        key = Key(self.namespace if kind.namespaced else "", name)
        self.consulted.add((kind.name, key))
        return self.api.get(kind, key)


def log_name(pod: Pod) -> str:
    """A pod as the kubelet's messages name it."""
    return "{name}_{namespace}({uid})".format_map(pod["metadata"])

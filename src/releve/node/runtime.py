"""What runs pods: containers under runc, host processes, or the simulation's stand-ins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

# What a node of another cluster may have, and no host of Relève's does.
Feature = Literal["volume plugins", "security modules"]


class RuntimeFailure(Exception):
    """The runtime could not do it. The message goes into the pod's status and events, so it holds no secret."""


class Address(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class Machine:
    runtime: str  # as a Node shows it, such as runc://1.4.1
    architecture: str
    kernel: str
    os_image: str
    cpus: int
    memory: int  # bytes
    address: str
    nameserver: str  # empty where pods have no cluster DNS
    lacks: Mapping[str, str] = field(default_factory=dict)  # why "cpu", "memory" or "isolation" is not enforced
    storage: int = 100 << 30  # bytes of disk, which requests for ephemeral storage are counted against
    search_domains: Callable[[], Sequence[str]] = tuple  # the host's, as they are now
    features: frozenset[Feature] = frozenset()


class Image(Struct, frozen=True):
    id: str  # repository@digest
    user: str = ""
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    working_dir: str = ""
    stop_signal: str = "SIGTERM"
    size: int = 0


class SandboxSpec(Struct, frozen=True):
    """What a pod's containers share."""

    pod: str  # its UID
    hostname: str
    ports: tuple[int, ...]  # as declared; the first is $PORT under the processes runtime
    resolv_conf: str = ""
    host_aliases: tuple[str, ...] = ()  # more lines for /etc/hosts
    sysctls: Mapping[str, str] = {}
    domain: str = ""  # with a subdomain: /etc/hosts names the pod `hostname.domain` first


@dataclass(frozen=True)
class File:
    content: bytes = field(repr=False)
    mode: int


class Scratch(Struct, frozen=True):
    """An emptyDir."""

    in_memory: bool = False
    size_limit: int | None = None


class Files(Struct, frozen=True):
    """ConfigMaps, Secrets and the downward API, by relative path. They are kept in memory, and change all at once."""

    files: Mapping[str, File]


class HostPath(Struct, frozen=True):
    path: str
    type: str = ""


class Local(Struct, frozen=True):
    """A folder of the host's that must exist, and that fsGroup applies to."""

    path: str


class Provisioned(Struct, frozen=True):
    """A folder in the state folder that outlives the pod."""

    name: str


class Foreign(Struct, frozen=True):
    """One that needs a plugin, such as nfs or csi."""

    type: str

    @property
    def refusal(self) -> RuntimeFailure:
        return RuntimeFailure(
            f"Relève has no {self.type} volumes; use a persistentVolumeClaim, an emptyDir or a hostPath"
        )


Volume = Scratch | Files | HostPath | Local | Provisioned | Foreign


class Mount(Struct, frozen=True):
    volume: str
    path: str
    sub_path: str = ""
    read_only: bool = False


@dataclass(frozen=True)
class Security:
    user: int | None = None  # None leaves it to the image
    group: int | None = None
    extra_groups: tuple[int, ...] = ()
    read_only_root: bool = False
    no_new_privileges: bool = False
    privileged: bool = False
    seccomp: bool = False  # the default profile
    add_capabilities: tuple[str, ...] = ()  # as manifests spell them: ALL, NET_ADMIN
    drop_capabilities: tuple[str, ...] = ()


@dataclass(frozen=True)
class Limits:
    cpu_request: int = 0  # millicores
    cpu_limit: int | None = None
    memory_limit: int | None = None  # bytes
    oom_score_adjust: int = 0


@dataclass(frozen=True)
class ContainerSpec:
    pod: str
    name: str
    attempt: int  # the restart count
    image_name: str  # as the manifest writes it
    image: Image
    command: tuple[str, ...] = ()  # the manifest's own, expanded; the runtime joins them with the image's
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # laid over the image's
    working_dir: str = ""
    mounts: tuple[Mount, ...] = ()
    security: Security = Security()
    limits: Limits = Limits()
    termination_message_path: str = ""
    stdin: bool = False
    stdin_once: bool = False
    tty: bool = False


@dataclass(frozen=True)
class Exit:
    code: int  # 128 + n after signal n
    at: float  # wall clock
    out_of_memory: bool = False
    message: str = ""  # what it left at its termination message path
    reason: str = ""  # set by the node, for an end that no process had: StartError, ContainerStatusUnknown


@dataclass(frozen=True)
class Instance:
    """One run of a container."""

    id: str  # such as runc://4f2a…
    pod: str
    name: str
    attempt: int
    image_name: str
    image_id: str
    stop_signal: str
    started_at: float  # wall clock
    exit: Exit | None = None
    signalled: bool = False  # in `sandboxes`: whether `signal` was called on it, so that a stop can be resumed


class Sandbox(Struct, frozen=True):
    pod: str
    ip: str
    instances: tuple[Instance, ...] = ()


class Usage(NamedTuple):
    cpu_seconds: float  # since the container started
    memory: int  # the working set, in bytes


class Output(NamedTuple):
    code: int
    text: str  # both streams, cut to 10 KiB


class Runtime(Protocol):
    """Whatever it starts outlives the control process. Methods raise RuntimeFailure."""

    @property
    def machine(self) -> Machine: ...

    async def sandboxes(self) -> Sequence[Sandbox]:
        """All that exists, ended instances included. A start that an earlier control process asked for is in it."""

    async def image(self, name: str) -> Image | None:
        """The image, if it is here already."""

    async def pull(self, name: str, docker_configs: Sequence[bytes]) -> Image:
        """`docker_configs` are the contents of the pod's imagePullSecrets."""

    async def create_sandbox(self, spec: SandboxSpec) -> Sandbox: ...

    async def remove_sandbox(self, pod: str) -> None:
        """Kill what is left of the pod, remove its logs and its own volumes, and free its address."""

    def address(self, pod: str, port: int) -> Address | None:
        """Where probes, the proxy and port-forward reach that port of the pod."""

    async def set_volume(self, pod: str, name: str, volume: Volume, fs_group: int | None) -> None:
        """Make the volume in the pod's sandbox, or bring it up to date."""

    async def remove_volume(self, volume: Provisioned | HostPath) -> None:
        """Remove its files. It is no error if there are none."""

    async def start(self, spec: ContainerSpec) -> Instance:
        """Of each container, this instance and the one before are kept; older ones go, with their logs."""

    async def wait(self, instance: str) -> Exit: ...

    async def until_changeable(self, instance: str) -> None:
        """Return once a probe that has passed could fail. For a real container, that is at once."""

    async def signal(self, instance: str, name: str) -> None:
        """It is no error if the instance has ended."""

    async def run(self, instance: str, command: Sequence[str], seconds: float | None = None) -> Output:
        """Run a probe's or a hook's command inside. Cancelling kills it, and so does TimeoutError after `seconds`,
        which do not count any wait for its turn.
        """

    async def log_tail(self, instance: str, lines: int) -> str: ...

    async def usage(self) -> Mapping[str, Usage]:
        """By running instance."""

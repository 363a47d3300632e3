"""A container's settings as runc reads them. The keeper adds the user's ids, the pod's namespaces and the volumes."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from releve.channel import Message
from releve.host.runtimes import capabilities, seccomp
from releve.node.runtime import ContainerSpec, Limits, RuntimeFailure

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CPU_PERIOD = 100_000  # microseconds
_MASKED = (
    *("/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats"),
    *("/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats"),
    *("/sys/devices/virtual/powercap", "/sys/firmware"),
)
_READ_ONLY = ("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger")


class Facts(Struct, frozen=True):
    """What the keeper has found that it can do."""

    version: str  # runc's
    nameserver: str
    ids: int  # how many users exist in the cluster's user namespace
    capabilities: int
    oom_score_adjust: int  # the keeper's own, and the lowest that it can give
    unified: bool  # cgroup v2
    enforces: Sequence[str]
    limits_swap: bool


def container_plan(spec: ContainerSpec, hostname: str, layers: Sequence[Path], facts: Facts) -> Message:
    user, _, group = spec.image.user.partition(":")
    if spec.security.user is not None:
        user, group = str(spec.security.user), ""
    if spec.security.group is not None:
        group = str(spec.security.group)
    return {
        "config": _config(spec, hostname, facts),
        "layers": [str(layer) for layer in layers],
        "user": {"user": user or "0", "group": group, "extra_groups": spec.security.extra_groups},
        "mounts": [asdict(mount) for mount in spec.mounts],
        "termination_message_path": spec.termination_message_path,
    }


def _config(spec: ContainerSpec, hostname: str, facts: Facts) -> Message:
    security = spec.security
    granted = capabilities.granted(security, facts.capabilities)
    names = sorted(f"CAP_{name}" for name in granted)
    linux: Message = {
        "namespaces": [{"type": kind} for kind in ("pid", "mount", *(["cgroup"] if facts.unified else []))],
        "resources": {"devices": [{"allow": security.privileged, "access": "rwm"}], **_resources(spec.limits, facts)},
    }
    if security.privileged:
        linux["devices"] = list(_host_devices()) if os.geteuid() == 0 else []
    else:
        linux |= {"maskedPaths": _MASKED, "readonlyPaths": _READ_ONLY}
        if security.seccomp:
            linux["seccomp"] = seccomp.default_profile(granted)
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": security.read_only_root},
        "process": {
            "terminal": spec.tty,
            "args": _arguments(spec),
            "env": _environment(spec, hostname),
            "cwd": str(Path("/", spec.working_dir or spec.image.working_dir)),
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), names),
            "noNewPrivileges": security.no_new_privileges,
            "oomScoreAdj": max(spec.limits.oom_score_adjust, facts.oom_score_adjust),
        },
        "mounts": _kernel_mounts("rw" if security.privileged else "ro", facts),
        "linux": linux,
    }


def _arguments(spec: ContainerSpec) -> tuple[str, ...]:
    """A manifest's command also sets aside the image's arguments."""
    arguments = spec.command + spec.args if spec.command else spec.image.entrypoint + (spec.args or spec.image.command)
    if not arguments:
        raise RuntimeFailure("no command specified")
    return arguments


def _environment(spec: ContainerSpec, hostname: str) -> list[str]:
    variables = {"PATH": _PATH, "HOSTNAME": hostname} | ({"TERM": "xterm"} if spec.tty else {})
    variables |= dict(entry.partition("=")[::2] for entry in spec.image.env) | dict(spec.env)
    for name, value in variables.items():
        if "\0" in value:  # runc would refuse it too, but quote a value that may be a secret
            raise RuntimeFailure(f"the environment variable {name} holds a null byte")
    return [f"{name}={value}" for name, value in variables.items()]


def _resources(limits: Limits, facts: Facts) -> Message:
    resources: Message = {}
    if "cpu" in facts.enforces:
        resources["cpu"] = {"shares": min(max(limits.cpu_request * 1024 // 1000, 2), 1 << 18)}
        if limits.cpu_limit:
            resources["cpu"] |= {"period": _CPU_PERIOD, "quota": max(limits.cpu_limit * _CPU_PERIOD // 1000, 1000)}
    if "memory" in facts.enforces and limits.memory_limit:
        resources["memory"] = {"limit": limits.memory_limit}
        if facts.limits_swap:
            resources["memory"]["swap"] = limits.memory_limit  # memory and swap together
        if facts.unified:
            resources["unified"] = {"memory.oom.group": "1"}
    return resources


def _kernel_mounts(sys_access: str, facts: Facts) -> list[Message]:
    terminal_group = ",gid=5" if facts.ids > 1 else ""
    mounts = [
        ("/proc", "proc", "nosuid,noexec,nodev"),
        ("/dev", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
        ("/dev/pts", "devpts", f"nosuid,noexec,newinstance,ptmxmode=0666,mode=0620{terminal_group}"),
        ("/dev/mqueue", "mqueue", "nosuid,noexec,nodev"),
        ("/sys", "sysfs", f"nosuid,noexec,nodev,{sys_access}"),
    ]
    if facts.enforces:  # where runtimes such as the JVM read their limits
        mounts.append(("/sys/fs/cgroup", "cgroup", f"nosuid,noexec,nodev,relatime,{sys_access}"))
    return [
        {"destination": place, "type": kind, "source": kind, "options": options.split(",")}
        for place, kind, options in mounts
    ]


def _host_devices() -> Iterator[Message]:
    for folder, subfolders, names in os.walk("/dev"):
        subfolders[:] = set(subfolders) - {"pts", "shm", "mqueue"}
        for name in set(names) - {"console", "ptmx"}:
            found = Path(folder, name).lstat()
            if kind := {stat.S_IFCHR: "c", stat.S_IFBLK: "b"}.get(stat.S_IFMT(found.st_mode)):
                numbers = {"major": os.major(found.st_rdev), "minor": os.minor(found.st_rdev)}
                yield {"path": f"{folder}/{name}", "type": kind, "fileMode": stat.S_IMODE(found.st_mode), **numbers}

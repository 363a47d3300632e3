"""For each thing that a machine may lack: the likely cause, and the command that mends it."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from releve.host.doctor.systemd import ONLINE, UNIT
from releve.host.keeper import cgroups, isolation

_SYSCTLS = Path("/proc/sys")
_TUN = Path("/dev/net/tun")
_INSTALLERS = {"apt": "apt install", "dnf": "dnf install", "zypper": "zypper install", "pacman": "pacman -S"}
_SUDO = "sudo " if os.geteuid() else ""


class Remedy(NamedTuple):
    cause: str
    fix: str = ""


def install(package: str) -> str:
    installer = next((command for program, command in _INSTALLERS.items() if shutil.which(program)), "apt install")
    return f"{_SUDO}{installer} {package}"


def _sysctl(name: str) -> str:
    file = _SYSCTLS / name.replace(".", "/")
    return file.read_text().strip() if os.access(file, os.R_OK) else ""


def _write(lines: list[str], path: str) -> str:
    return f"printf '%s\\n' {shlex.join(lines)} | {_SUDO}tee {path}"


def _drop_in(unit: str, file: str, lines: list[str]) -> str:
    folder = f"/etc/systemd/system/{unit}.d"
    return f"{_SUDO}mkdir -p {folder} && {_write(lines, f'{folder}/{file}')} && {_SUDO}systemctl daemon-reload"


def for_namespaces() -> Remedy:
    for name, wanted in (("user.max_user_namespaces", 16384), ("kernel.unprivileged_userns_clone", 1)):
        if os.geteuid() and _sysctl(name) == "0":
            fix = f"{_write([f'{name}={wanted}'], '/etc/sysctl.d/60-releve.conf')} && sudo sysctl --system"
            return Remedy(f"user namespaces are turned off ({name} is 0)", fix)
    if os.geteuid() and _sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
        python, path = Path(sys.executable).resolve(), "/etc/apparmor.d/releve"
        profile = ["abi <abi/4.0>,", f'profile releve "{python}" flags=(unconfined) {{', "  userns,", "}"]
        cause = f"AppArmor denies user namespaces to {python}; the fix allows them to every script that it runs"
        return Remedy(cause, f"{_write(profile, path)} && sudo apparmor_parser -r {path}")
    return Remedy(
        "namespaces are forbidden here, as in a container that is not privileged", "docker run --privileged ..."
    )


def for_networks() -> str:
    return f"{_SUDO}modprobe veth"


def for_overlays() -> str:
    """They need Linux 5.11, and not every file system will do."""
    return "releve up --state-dir /var/tmp/releve"


def for_lingering() -> Remedy:
    return Remedy("systemd ends your cluster when you log out", 'sudo loginctl enable-linger "$USER"')


def for_unit() -> Remedy:
    fix = _drop_in(UNIT, "network.conf", ["[Unit]", f"Wants={ONLINE}", f"After={ONLINE}"])
    return Remedy(f"{UNIT} can start before the network is up", fix)


def for_users() -> Remedy:
    effect = "every container runs as uid 0, and a pod that asks for another user is refused"
    if not all(map(isolation.subordinate_range, isolation.SUBORDINATE_IDS)):
        first = _first_free_id()
        lent = f"{first}-{first + 65535}"
        fix = f'sudo usermod --add-subuids {lent} --add-subgids {lent} "$USER"'
        return Remedy(f"you have no range in /etc/subuid and /etc/subgid: {effect}", fix)
    if not shutil.which("newuidmap"):
        return Remedy(
            f"newuidmap is not on PATH: {effect}", install("uidmap" if shutil.which("apt") else "shadow-utils")
        )
    return Remedy(f"newuidmap could not map your range in /etc/subuid and /etc/subgid: {effect}")


def _first_free_id() -> int:
    ends = [100_000]
    for file in filter(Path.exists, isolation.SUBORDINATE_IDS.values()):
        ranges = [line.strip().split(":")[1:] for line in file.read_text().splitlines()]
        ends += [sum(map(int, numbers)) for numbers in ranges if all(map(str.isdecimal, numbers))]
    return max(ends)


def for_seccomp() -> Remedy:
    return Remedy("runc or the kernel lacks seccomp: a pod that asks for RuntimeDefault cannot start", install("runc"))


def for_cgroup(controller: str) -> Remedy:
    effect = f"{controller} limits are not enforced"
    if not os.geteuid():
        return Remedy(f"{effect}: the controller is not offered to the parent cgroup", "releve up --cgroup-parent PATH")
    if not cgroups.is_unified():
        return Remedy(f"{effect}: cgroup v1 needs root, so run as root or boot with systemd.unified_cgroup_hierarchy=1")
    if not Path(os.environ.get("XDG_RUNTIME_DIR", "/nonexistent"), "systemd").exists():
        fix = 'sudo loginctl enable-linger "$USER" && export XDG_RUNTIME_DIR=/run/user/$(id -u)'
        return Remedy(f"{effect}: you have no systemd session to ask for a cgroup", fix)
    fix = _drop_in("user@.service", "delegate.conf", ["[Service]", "Delegate=cpu memory pids"])
    return Remedy(f"{effect}: systemd does not delegate the controller to you (log in again after the fix)", fix)


def for_policies(unenforced: str) -> Remedy:
    return Remedy(f"a NetworkPolicy {unenforced}", f"{_SUDO}modprobe -a nf_tables nft_ct")


def for_egress() -> Remedy:
    effect = "pods reach only the cluster"
    if not shutil.which("pasta"):
        return Remedy(f"{effect}: pasta is not on PATH", install("passt"))
    if not os.access(_TUN, os.R_OK | os.W_OK):
        return Remedy(f"{effect}: pasta cannot open {_TUN}", f"{_SUDO}modprobe tun && {_SUDO}chmod 666 {_TUN}")
    return Remedy(f"{effect}: pasta did not start, as happens while the host has no default route")

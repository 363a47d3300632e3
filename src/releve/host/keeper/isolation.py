"""The cluster's own namespaces, and who can be who in them."""

import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path

from releve.host.keeper import linux

SUBORDINATE_IDS = {"uid": Path("/etc/subuid"), "gid": Path("/etc/subgid")}


def subordinate_range(kind: str) -> tuple[str, str] | None:
    """The first id and the count that the administrator has lent to this user."""
    owners = {str(os.geteuid())}
    with suppress(KeyError):
        owners.add(pwd.getpwuid(os.geteuid()).pw_name)
    with suppress(OSError):
        for line in SUBORDINATE_IDS[kind].read_text().splitlines():
            match line.strip().split(":"):
                case [owner, first, count] if owner in owners:
                    return first, count
    return None


def _map_ids(pid: int, kind: str, own: int) -> None:
    if lent := subordinate_range(kind):
        with suppress(OSError, subprocess.CalledProcessError):
            subprocess.run([f"new{kind}map", str(pid), "0", str(own), "1", "1", *lent], check=True)
            return
    if kind == "gid":
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {own} 1")


def become_root() -> None:
    """Enter a user namespace as its root, unless this is root already. There is no way back."""
    if os.geteuid() == 0:
        return
    pid = os.getpid()
    entered, announce = os.pipe()
    if not (mapper := os.fork()):  # only a process that stays outside can map a range
        try:
            os.close(announce)
            if os.read(entered, 1):
                _map_ids(pid, "uid", os.geteuid())
                _map_ids(pid, "gid", os.getegid())
        finally:
            os._exit(0)
    try:
        linux.unshare(linux.NEW_USERS)
        os.write(announce, b".")
    finally:
        os.close(entered)
        os.close(announce)
        os.waitpid(mapper, 0)
    if os.geteuid() != 0:
        raise OSError("a new user namespace grants no privileges")


def mapped_ids() -> int:
    """How many users, and groups, can exist here."""
    return min(sum(map(int, Path(f"/proc/self/{kind}_map").read_text().split()[2::3])) for kind in SUBORDINATE_IDS)


def enter_namespaces() -> None:
    """The next child is the first of a PID namespace: when it dies, the kernel ends every container and mount."""
    become_root()
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_NETWORK | linux.NEW_IPC | linux.NEW_UTS | linux.NEW_PIDS)
    linux.mount("none", Path("/"), flags=linux.RECURSIVE | linux.SLAVE)


class OwnProc:
    """Mounts the PID namespace's /proc, which runc needs, and keeps a way to the host's."""

    def __init__(self) -> None:
        self.outer = linux.path_of(os.open("/proc", os.O_PATH))
        linux.mount("proc", Path("/proc"), "proc", linux.NO_SUID | linux.NO_DEVICES | linux.NO_EXEC)

    def outer_pid(self, pid: int) -> int:
        handle = linux.open_process(pid)
        try:
            return int((self.outer / f"self/fdinfo/{handle}").read_text().partition("\nPid:")[2].split()[0])
        finally:
            os.close(handle)


def remove_tree(folder: Path) -> None:
    """Remove a folder in which containers' users may own files."""
    command = ["rm", "-rf", "--", str(folder)]
    if subprocess.run(command, stderr=subprocess.DEVNULL).returncode:
        subprocess.run(command, preexec_fn=become_root, capture_output=True, text=True, check=True)

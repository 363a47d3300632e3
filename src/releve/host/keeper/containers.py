"""The containers runtime. Control writes most of a container's configuration, and the rest is added here."""

import json
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from releve.channel import Message
from releve.host.keeper import cgroups, isolation, linux, rootfs
from releve.host.keeper.cgroups import Cgroup
from releve.host.keeper.children import Children
from releve.host.keeper.janitor import Janitor
from releve.host.keeper.network import NAMESERVER, Network
from releve.host.keeper.runc import Runc
from releve.host.keeper.sandbox import Started, Wiring
from releve.host.keeper.volumes import Volumes, open_sub_path

_LONGEST_MESSAGE = 4096
_OOM_SCORE = Path("/proc/self/oom_score_adj")
_HOSTS = """\
# Kubernetes-managed hosts file.
127.0.0.1\tlocalhost
::1\tlocalhost ip6-localhost ip6-loopback
"""


class Containers:
    def __init__(self, folder: Path, runc: str, cgroup: Cgroup | None, children: Children, janitor: Janitor) -> None:
        self.proc = isolation.OwnProc()
        self.claims = folder / "claims"
        self.memory = folder / "memory"  # whatever may hold a secret is under here, and never reaches the disk
        self.memory.mkdir(exist_ok=True)
        linux.mount("tmpfs", self.memory, "tmpfs", linux.NO_SUID | linux.NO_DEVICES, "mode=700")
        self.network = Network()
        self.runc = Runc(runc, self.memory / "runc", children)
        self.cgroup = cgroup
        self.janitor = janitor
        self.ids = isolation.mapped_ids()
        with suppress(OSError):  # where allowed, the kernel is to kill any pod before it kills the keeper
            _OOM_SCORE.write_text("-999")

    def facts(self) -> Message:
        return {
            "version": self.runc.version(),
            "nameserver": NAMESERVER,
            "ids": self.ids,
            "capabilities": int(Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0], 16),
            "oom_score_adjust": int(_OOM_SCORE.read_text()),
            "unified": cgroups.is_unified(),
            "enforces": self.cgroup.enforces() if self.cgroup else [],
            "limits_swap": bool(self.cgroup and self.cgroup.limits_swap()),
        }

    def create(self, folder: Path, spec: Message) -> "_Pod":
        return _Pod(self, folder, spec)

    def outer_pid(self, pid: int) -> int:
        return self.proc.outer_pid(pid)


class _Pod:
    def __init__(self, runtime: Containers, folder: Path, spec: Message) -> None:
        self.runtime = runtime
        self.ports: dict[int, int] = {}
        self.ip = runtime.network.take_address()
        self.memory = runtime.memory / folder.name
        self.volumes = Volumes(folder / "volumes", self.memory / "volumes", runtime.claims, runtime.janitor)
        with ExitStack() as undo:
            undo.callback(runtime.network.free_address, self.ip)
            undo.callback(runtime.janitor.discard, self.memory)
            undo.callback(self.volumes.close)
            self.namespaces = runtime.network.add_pod(self.ip, spec["hostname"], spec["sysctls"])
            for namespace in self.namespaces.values():
                undo.enter_context(namespace)
            self.volumes.mount_memory(self.memory / "shm", "mode=1777,size=64m")
            (self.memory / "hosts").write_text(_hosts(self.ip, spec))
            (self.memory / "hostname").write_text(spec["hostname"] + "\n")
            (self.memory / "resolv.conf").write_text(spec["resolv_conf"])
            self._undo = undo.pop_all()

    def set_volume(self, name: str, volume: Message, fs_group: int | None) -> None:
        self.volumes.set(name, volume, fs_group)

    def launch(self, folder: Path, plan: Message, wiring: Wiring) -> "_Container":
        return _Container(self, folder, plan, wiring)

    def socket(self, family: int) -> socket.socket:
        return self.runtime.network.socket_in(self.namespaces, family)

    def close(self) -> None:
        self._undo.close()


def _hosts(address: str, spec: Message) -> str:
    full_name = f"{spec['hostname']}.{spec['domain']}\t" if spec["domain"] else ""
    return _HOSTS + "".join(
        f"{line}\n" for line in (f"{address}\t{full_name}{spec['hostname']}", *spec["host_aliases"])
    )


def _bind(source: Path, destination: str, read_only: bool) -> Message:
    options = ["rbind", "rprivate", "ro" if read_only else "rw"]
    # Without root, a mount cannot shed the restrictions of the one that it comes from.
    flags = os.statvfs(source).f_flag
    restrictions = {"nosuid": os.ST_NOSUID, "nodev": os.ST_NODEV, "noexec": os.ST_NOEXEC}
    options += [name for name, flag in restrictions.items() if flags & flag]
    return {"type": "bind", "source": str(source), "destination": destination, "options": options}


def _make_mount_point(point: Path, source: Path) -> None:
    if not point.exists():
        point.parent.mkdir(parents=True, exist_ok=True)
        point.mkdir() if source.is_dir() else point.touch()


class _Container:
    def __init__(self, pod: _Pod, folder: Path, plan: Message, wiring: Wiring) -> None:
        self._pod = pod
        self._runtime = runtime = pod.runtime
        self._bundle = runtime.memory / folder.name
        self._changes = folder / "changes"
        self._message = folder / "termination-log"
        self._cgroup = runtime.cgroup.child(folder.name) if runtime.cgroup else None
        try:
            with ExitStack() as mounts:
                mounts.enter_context(
                    rootfs.mounted(self._bundle / "rootfs", plan["layers"], self._changes, self._bundle)
                )
                (self._bundle / "config.json").write_text(json.dumps(self._complete(plan, mounts)))
                self.main = runtime.runc.run(self._bundle, wiring)
        except OSError:
            if self._cgroup:
                self._cgroup.kill()  # what a runc that hung has left
            self._release()
            raise

    def signal(self, number: int) -> None:
        self.main.child.signal(number)

    def exec(self, command: Sequence[str], wiring: Wiring) -> Started:
        return self._runtime.runc.exec(self._bundle, command, wiring)

    def usage(self) -> tuple[float, int] | None:
        with suppress(OSError):
            return self._cgroup.usage() if self._cgroup else None
        return None

    def finish(self) -> Message:
        # The count also rises when only a child was killed, and the container went on to succeed.
        out_of_memory = bool(self.main.child.wait() and self._cgroup and self._cgroup.ran_out_of_memory())
        message = b""
        with suppress(OSError), self._message.open("rb") as file:
            file.seek(max(0, self._message.stat().st_size - _LONGEST_MESSAGE))
            message = file.read(_LONGEST_MESSAGE)
        self._release()
        return {"out_of_memory": out_of_memory, "message": message.decode(errors="replace")}

    def _release(self) -> None:
        """All that `runc delete` would do, without starting it."""
        if self._cgroup:
            self._runtime.janitor.later(self._cgroup.remove)
        self._runtime.janitor.remove(self._runtime.runc.state / self._bundle.name, self._bundle, self._changes)

    def _complete(self, plan: Message, mounts: ExitStack) -> Message:
        config: Message = plan["config"]
        self._set_user(config["process"], plan["user"])
        config["linux"]["namespaces"] += [
            {"type": kind, "path": f"/proc/{os.getpid()}/fd/{namespace.fileno()}"}
            for kind, namespace in self._pod.namespaces.items()
        ]
        if self._cgroup:
            config["linux"]["cgroupsPath"] = f"/{self._cgroup.path}"

        shared, read_only = self._pod.memory, config["root"]["readonly"]
        binds = [_bind(shared / name, f"/etc/{name}", read_only) for name in ("hosts", "hostname", "resolv.conf")]
        binds.append(_bind(shared / "shm", "/dev/shm", read_only=False))
        if plan["termination_message_path"]:
            self._message.touch()
            self._message.chmod(0o666)
            binds.append(_bind(self._message, plan["termination_message_path"], read_only=False))
        binds += [_bind(self._source(each, mounts), each["path"], each["read_only"]) for each in plan["mounts"]]
        by_place = {Path("/", bind["destination"]): bind for bind in binds}  # a volume replaces a file of ours
        for outer in plan["mounts"]:
            self._make_room(outer, by_place)
        config["mounts"] += [by_place[place] for place in sorted(by_place)]  # and comes before what is inside it
        return config

    def _make_room(self, outer: Message, binds: dict[Path, Message]) -> None:
        """runc cannot make a mount point in a read-only volume of files, as for a Secret inside a ConfigMap."""
        if outer["sub_path"] or not self._pod.volumes.holds_files(outer["volume"]):
            return
        top = Path("/", outer["path"])
        for place, bind in binds.items():
            if top in place.parents and ".." not in place.parts:
                _make_mount_point(
                    self._pod.volumes.paths[outer["volume"]] / place.relative_to(top), Path(bind["source"])
                )

    def _set_user(self, process: Message, wanted: Message) -> None:
        user = rootfs.resolve_user(self._bundle / "rootfs", **wanted)
        if self._runtime.ids == 1:  # only root exists: it stands in for the image's user, without its powers
            if user["uid"]:
                process["capabilities"] = {}
            user = {"uid": 0, "gid": 0}
        elif (highest := max(user["uid"], *user["additionalGids"])) >= self._runtime.ids:
            raise OSError(f"id {highest} is beyond the {self._runtime.ids - 1} that /etc/subuid and /etc/subgid lend")
        process["user"] = user

    def _source(self, mount: Message, mounts: ExitStack) -> Path:
        if not (volume := self._pod.volumes.paths.get(mount["volume"])):
            raise OSError(f"cannot find volume {mount['volume']} to mount")
        if not mount["sub_path"]:
            return volume
        # Pinned by a mount, so that no container can swap a link in between our look and runc's.
        handle = open_sub_path(volume, mount["sub_path"])
        mounts.callback(os.close, handle)
        pinned = self._runtime.memory / f"sub-path-{os.urandom(8).hex()}"
        _make_mount_point(pinned, linux.path_of(handle))
        mounts.callback(pinned.rmdir if pinned.is_dir() else pinned.unlink)
        linux.mount(str(linux.path_of(handle)), pinned, flags=linux.BIND | linux.RECURSIVE)
        mounts.callback(linux.unmount, pinned)
        return pinned

"""What is mounted in a container from outside it: the pod's files and its volumes."""

import errno
import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from releve.channel import Message
from releve.host.keeper import linux
from releve.host.keeper.volumes import Volumes


class Binds(ExitStack):
    """Gathers them for runc, which must run before the block is left. A later one replaces an earlier at its place."""

    def __init__(self, pins: Path) -> None:
        super().__init__()
        self._pins = pins
        self._by_place: dict[Path, Message] = {}

    def add(self, source: Path, place: str, read_only: bool) -> None:
        # Without root, a mount cannot shed the restrictions of the one that it comes from.
        flags = os.statvfs(source).f_flag
        restrictions = {"nosuid": os.ST_NOSUID, "nodev": os.ST_NODEV, "noexec": os.ST_NOEXEC}
        options = ["rbind", "rprivate", "ro" if read_only else "rw"]
        options += [name for name, flag in restrictions.items() if flags & flag]
        bind = {"type": "bind", "source": str(source), "destination": place, "options": options}
        self._by_place[Path("/", place)] = bind

    def add_volumes(self, volumes: Volumes, mounts: Sequence[Message]) -> None:
        for mount in mounts:
            if not (volume := volumes.paths.get(mount["volume"])):
                raise OSError(f"cannot find volume {mount['volume']} to mount")
            source = self._pin(volume, mount["sub_path"]) if mount["sub_path"] else volume
            self.add(source, mount["path"], mount["read_only"])
        for mount in mounts:
            if volumes.holds_files(mount["volume"]) and not mount["sub_path"]:
                self._make_room(volumes.paths[mount["volume"]], Path("/", mount["path"]))

    def outermost_first(self) -> list[Message]:
        return [self._by_place[place] for place in sorted(self._by_place)]

    def _pin(self, volume: Path, sub_path: str) -> Path:
        """By a mount, so that no container can swap a link in between our look at the path and runc's."""
        handle = _open_sub_path(volume, sub_path)
        self.callback(os.close, handle)
        pinned = self._pins / f"sub-path-{os.urandom(8).hex()}"
        _make_mount_point(pinned, linux.path_of(handle))
        self.callback(pinned.rmdir if pinned.is_dir() else pinned.unlink)
        linux.mount(str(linux.path_of(handle)), pinned, flags=linux.BIND | linux.RECURSIVE)
        self.callback(linux.unmount, pinned)
        return pinned

    def _make_room(self, volume: Path, top: Path) -> None:
        """runc cannot make a mount point in a volume that is read-only, as for a Secret inside a ConfigMap."""
        for place, bind in self._by_place.items():
            if top in place.parents and ".." not in place.parts:
                _make_mount_point(volume / place.relative_to(top), Path(bind["source"]))


def _make_mount_point(point: Path, source: Path) -> None:
    if source.is_dir():
        point.mkdir(parents=True, exist_ok=True)
    elif not point.exists():
        point.parent.mkdir(parents=True, exist_ok=True)
        point.touch()


def _open_sub_path(volume: Path, sub_path: str) -> int:
    """A handle on the path, whose missing folders are made. Links are followed only while they stay in the volume."""
    try:
        return linux.open_within(volume, sub_path, linux.BENEATH)
    except FileNotFoundError:
        parent = _open_sub_path(volume, str(Path(sub_path).parent))
    except OSError as error:
        raise OSError(f"subPath {sub_path} leads out of its volume") if error.errno == errno.EXDEV else error from None
    try:
        with suppress(FileExistsError):
            os.mkdir(Path(sub_path).name, dir_fd=parent)
    finally:
        os.close(parent)
    made = linux.open_within(volume, sub_path, linux.BENEATH)
    linux.path_of(made).chmod(stat.S_IMODE(volume.stat().st_mode))
    return made

"""`python -m releve.host.images.unpack BLOB FOLDER` turns a layer's archive into a folder that overlayfs can stack.

It is a process of its own because files can be given their owners only inside the cluster's user namespace.
It prints, as JSON, the folders that the archive has no entry for.
"""

import errno
import io
import json
import os
import shutil
import stat
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib  # a layer is unpacked in three quarters of the time that it takes with zlib

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
MOST_LINKS = 40
FILE_CAPABILITIES = "security.capability"


class Layer:
    """Every path is resolved as if the folder were the root of the file system, so none can lead out of it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, Path] = {}
        self._declared: dict[Path, tarfile.TarInfo] = {}
        self._parents: set[Path] = set()

    def implied_folders(self) -> list[str]:
        return sorted(str(path.relative_to(self._root)) for path in self._parents - {self._root, *self._declared})

    def extract(self, archive: tarfile.TarFile) -> None:
        for member in archive:
            self._add(member, archive)
        # Last, since a read-only folder would refuse its own entries.
        for path, member in reversed(self._declared.items()):
            _set_attributes(path, member)

    def _add(self, member: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
        path = self._place(member.name)
        if path == self._root:
            return
        if path.name.startswith(WHITEOUT):
            self._hide(path)
        elif member.isdir():
            if path.is_symlink() or not path.is_dir():
                self._clear(path)
                path.mkdir()
            self._declared[path] = member
        elif member.islnk():
            self._clear(path)
            os.link(self._place(member.linkname), path, follow_symlinks=False)
        elif not (member.ischr() or member.isblk()):  # the runtime decides which devices a container has
            self._clear(path)
            _create(path, member, archive)
            _set_attributes(path, member)

    def _hide(self, marker: Path) -> None:
        """Write a whiteout as overlayfs spells it. It hides lower layers only, never this one's own files."""
        if marker.name == OPAQUE:
            os.setxattr(marker.parent, "user.overlay.opaque", b"y")
            return
        name = marker.name.removeprefix(WHITEOUT)
        if name in ("", ".", ".."):
            raise tarfile.TarError(f"{marker.name!r} is not a valid whiteout")
        with suppress(FileExistsError):
            os.mknod(marker.with_name(name), stat.S_IFCHR, 0)

    def _place(self, name: str) -> Path:
        """Where an entry goes. Its last part is never followed."""
        parent, _, last = os.path.normpath(f"/{name}").rpartition("/")
        if parent not in self._folders:
            self._folders[parent] = self._make_folder(parent)
        return self._folders[parent] / last

    def _make_folder(self, name: str) -> Path:
        here, remaining, links = self._root, name.split("/"), 0
        while remaining:
            part = remaining.pop(0)
            if part == "..":
                here = here if here == self._root else here.parent
            elif (here / part).is_symlink():
                if (links := links + 1) > MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
                target = (here / part).readlink()
                here = self._root if target.is_absolute() else here
                remaining[:0] = str(target).split("/")
            else:
                here /= part
                here.mkdir(exist_ok=True)
                self._parents.add(here)
        return here

    def _clear(self, path: Path) -> None:
        """A later entry replaces an earlier one, and what we remember of the folders may no longer hold."""
        if not os.path.lexists(path):
            return
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        else:
            shutil.rmtree(path)
            self._declared = {kept: member for kept, member in self._declared.items() if not kept.is_relative_to(path)}
        self._folders.clear()


def _create(path: Path, member: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
    if member.issym():
        path.symlink_to(member.linkname)
    elif member.isfifo():
        os.mkfifo(path)
    else:
        with path.open("xb") as file:
            shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), file)


def _set_attributes(path: Path, member: tarfile.TarInfo) -> None:
    with suppress(OSError):  # without a subuid range, no other owner exists
        os.lchown(path, member.uid, member.gid)
    if not member.issym():
        path.chmod(member.mode & 0o7777)
        if capabilities := member.pax_headers.get(f"SCHILY.xattr.{FILE_CAPABILITIES}"):
            with suppress(OSError):
                os.setxattr(path, FILE_CAPABILITIES, os.fsencode(capabilities))
    os.utime(path, (member.mtime, member.mtime), follow_symlinks=False)


def _decompressed(file: io.BufferedReader) -> io.BufferedReader | igzip.IGzipFile:
    if file.peek(4).startswith(ZSTD_MAGIC):
        import zstandard

        reader: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        return io.BufferedReader(reader)
    return igzip.IGzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file


def unpack(blob: Path, folder: Path) -> list[str]:
    """Returns the folders that were made only as parents. Their mode and owner are the lower layers' to say."""
    layer = Layer(folder)
    with blob.open("rb") as file, _decompressed(file) as content:
        if content.peek(1):  # some builders write an empty layer as no bytes at all
            # As a stream only if it must be: that copies all that has been inflated at each small read.
            mode: Any = "r" if content.seekable() else "r|"
            with tarfile.open(fileobj=content, mode=mode) as archive:
                layer.extract(archive)
    return layer.implied_folders()


if __name__ == "__main__":
    os.umask(0o022)
    try:
        print(json.dumps(unpack(Path(sys.argv[1]), Path(sys.argv[2]))))
    except (OSError, EOFError, OverflowError, ValueError, tarfile.TarError, isal_zlib.error) as error:  # type: ignore[misc]
        sys.exit(str(error))

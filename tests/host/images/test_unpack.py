import gzip
import os
import stat
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from releve.host.images.unpack import unpack
from tests.support import needs
from tests.support.registry import tar

FOLDER = {"type": tarfile.DIRTYPE, "mode": 0o755}


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": str(target)}


def hardlink(target):
    return {"type": tarfile.LNKTYPE, "linkname": str(target)}


def unpacked(folder, entries):
    (folder / "blob").write_bytes(tar(entries))
    (folder / "layer").mkdir()
    unpack(folder / "blob", folder / "layer")
    return folder / "layer"


def test_files_keep_their_modes_times_and_links(tmp_path):
    root = unpacked(
        tmp_path,
        {
            "./": FOLDER,
            "./usr/": FOLDER | {"mode": 0o555, "mtime": 1000},
            "./usr/tool": {"mode": 0o4755, "mtime": 2000},
            "./usr/alias": hardlink("./usr/tool"),
            "./bin": symlink("/usr"),
            "./bin/through": b"a link to a folder",
        },
    )
    tool, usr = (root / "usr/tool").stat(), (root / "usr").stat()
    assert (stat.S_IMODE(tool.st_mode), tool.st_mtime, tool.st_nlink) == (0o4755, 2000, 2)
    assert (stat.S_IMODE(usr.st_mode), usr.st_mtime) == (0o555, 1000)
    assert (root / "bin").readlink() == Path("/usr")
    assert (root / "usr/through").read_text() == "a link to a folder"


@needs.root
def test_files_keep_their_owners(tmp_path):
    found = (unpacked(tmp_path, {"file": {"uid": 1000, "gid": 2000, "mode": 0o2755}}) / "file").stat()
    assert (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) == (1000, 2000, 0o2755)


def test_whiteouts_are_spelled_for_overlayfs(tmp_path):
    root = unpacked(tmp_path, {"etc/.wh.gone": b"", "var/kept": b"", "var/.wh..wh..opq": b"", "var/.wh.kept": b""})
    gone = (root / "etc/gone").lstat()
    assert stat.S_ISCHR(gone.st_mode) and gone.st_rdev == 0
    assert os.getxattr(root / "var", "user.overlay.opaque") == b"y"
    assert [each.name for each in (root / "var").iterdir() if each.is_file()] == ["kept"]


def test_devices_are_left_out(tmp_path):
    root = unpacked(tmp_path, {"dev/sda": {"type": tarfile.BLKTYPE, "devmajor": 8}})
    assert list((root / "dev").iterdir()) == []


@pytest.mark.parametrize(
    "damage", [lambda data: data[:40], lambda data: data[:10] + b"\xff" * 40], ids=["cut", "garbled"]
)
def test_a_damaged_gzip_stream_is_refused_in_one_line(tmp_path, damage):
    (tmp_path / "blob").write_bytes(damage(gzip.compress(tar({"file": bytes(range(256))}))))
    command = [sys.executable, "-m", unpack.__module__, tmp_path / "blob", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1), ended.stderr


def test_a_loop_of_links_is_an_error(tmp_path):
    with pytest.raises(OSError, match="symbolic links"):
        unpacked(tmp_path, {"a": symlink("b"), "b": symlink("a"), "a/file": b""})


PARTS = st.sampled_from(["a", "b", "..", ".", "outside", "victim", ".wh.a", ".wh...", ".wh..wh..opq"])
PATHS = st.builds(str.__add__, st.sampled_from(["", "/", "{}/"]), st.lists(PARTS, min_size=1, max_size=3).map("/".join))
TARGETS = PATHS | st.sampled_from(["../outside", "{}/outside", "../outside/victim", "{}/outside/victim"])
NAMES = PATHS | st.sampled_from(["a", "b", "a/victim", "a/b", "b/victim"])


@settings(max_examples=300)
@given(st.lists(st.tuples(NAMES, st.sampled_from(["file", "folder", "symlink", "hardlink"]), TARGETS), max_size=6))
def test_no_layer_changes_anything_outside_its_folder(entries):
    def outside():
        paths = [path for path in folder.rglob("*") if path.relative_to(folder).parts[0] not in ("layer", "blob")]
        return {path: (path.lstat().st_ctime_ns, path.lstat().st_nlink, path.lstat().st_size) for path in paths}

    def content(kind, target):
        return {"file": b"changed", "folder": FOLDER, "symlink": symlink(target), "hardlink": hardlink(target)}[kind]

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "outside").mkdir()
        (folder / "outside/victim").touch()
        before = outside()
        with suppress(OSError, tarfile.TarError):
            unpacked(folder, [(name.format(folder), content(kind, to.format(folder))) for name, kind, to in entries])
        assert outside() == before

"""A cluster's objects, provisioned volumes and settings, as one gzipped tar file."""

import gzip
import json
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from releve.apiserver.database import copy_database, verify
from releve.apiserver.store import Store
from releve.daemon import lifecycle
from releve.daemon.folder import StateFolder, write_private
from releve.daemon.settings import Settings
from releve.daemon.shutdown import Say, held_down
from releve.daemon.watermark import refuse_if_writes_are_lost
from releve.failure import Failure
from releve.host.backup.volumes import export_volumes, import_volumes
from releve.host.keeper.isolation import remove_tree
from releve.model import storage
from releve.model.kinds import VOLUME

FORMAT = 1
LABEL, SETTINGS, DATABASE, VOLUMES = MEMBERS = ("releve-backup.json", "settings.json", "store.db", "volumes.tar")
STAGED_HOST = "host"


def back_up(folder: StateFolder, destination: Path) -> list[str]:
    """The objects and the provisioned volumes are of one moment. Returns the other volumes, whose files it lacks."""
    if not folder.database.exists():
        raise Failure(f"there is no cluster in {folder.root} to back up: name its folder with --state-dir")
    if destination.exists() and not destination.is_file():
        raise Failure(f"cannot write {destination}: it is a device or a pipe, so name an ordinary file")
    destination = Path(os.path.realpath(destination))
    with folder.locked(), _scratch_beside(destination, f"cannot write {destination}") as scratch:
        (scratch / LABEL).write_text(json.dumps({"format": FORMAT}))
        (scratch / SETTINGS).write_text(folder.settings().to_json())
        refuse_if_writes_are_lost(folder)
        verify(folder.database)  # or a backup that cannot be restored would replace one that can
        export_volumes(folder.host, scratch / VOLUMES, lambda: copy_database(folder.database, scratch / DATABASE))
        whole = scratch / "backup"
        whole.touch(0o600)  # it holds the Secrets
        with tarfile.open(whole, "w:gz", compresslevel=3) as archive:
            for name in MEMBERS:
                archive.add(scratch / name, name)
        _flush(whole)
        left_out = _volumes_elsewhere(scratch / DATABASE)
        whole.replace(destination)
    return left_out


def _volumes_elsewhere(database: Path) -> list[str]:
    """A hostPath or local volume is a folder of the user's, which a restore must not write over."""
    with closing(Store.open(database)) as store:
        bound = [each for each in store.all_latest(VOLUME) if storage.claim_uid(each)]
    return [each["metadata"]["name"] for each in bound if not storage.folder_of(each)]


def restore(folder: StateFolder, source: Path, say: Say) -> None:
    """Nothing changes until all of the backup is unpacked and sound. A running cluster is stopped, then started."""
    with folder.locked():
        settings = folder.settings() if folder.database.exists() else None
    with _scratch_beside(folder.database, f"cannot restore {source}") as scratch:
        saved = _unpack(source, scratch)
        import_volumes(scratch / STAGED_HOST, scratch / VOLUMES)
        _flush(scratch / DATABASE)
        with held_down(folder, say) as was_running:
            write_private(folder.settings_file, (settings or saved).to_json())
            _swap_in(folder, scratch)
    if was_running:
        lifecycle.up(folder, {})


def _swap_in(folder: StateFolder, scratch: Path) -> None:
    """By renames, which take an instant and no room. The volumes that are given up go with the scratch folder."""
    for staged in (scratch / STAGED_HOST).iterdir():
        with suppress(FileNotFoundError):
            (folder.host / staged.name).rename(scratch / f"former-{staged.name}")
        staged.rename(folder.host / staged.name)
    for companion in (folder.watermark, *folder.private.glob(f"{folder.database.name}-*")):
        companion.unlink(missing_ok=True)
    (scratch / DATABASE).replace(folder.database)


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _unpack(source: Path, scratch: Path) -> Settings:
    try:
        with tarfile.open(source, "r:gz") as archive:
            for name in MEMBERS:
                if not (content := archive.extractfile(name)):
                    raise KeyError(name)
                (scratch / name).touch(0o600)
                with (scratch / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
                if name == LABEL and json.loads((scratch / LABEL).read_text())["format"] > FORMAT:
                    raise Failure(f"{source} is from a newer version of Relève: upgrade Relève to restore it")
            while archive.fileobj and archive.fileobj.read(1 << 20):  # gzip checks its sum only at the very end
                pass
        settings = Settings.from_json((scratch / SETTINGS).read_text())
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError, ValueError, TypeError):
        raise Failure(f"{source} is not a whole backup from `releve backup`; nothing was changed") from None
    verify(scratch / DATABASE)
    return settings


@contextmanager
def _scratch_beside(path: Path, trouble: str) -> Iterator[Path]:
    """On the same file system, so that what is made there can take its place by a rename."""
    try:
        scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=".releve-"))
        try:
            yield scratch
        finally:
            remove_tree(scratch)  # pods' users may own files in it
    except OSError as error:
        raise Failure(f"{trouble}: {error.strerror or error}") from None

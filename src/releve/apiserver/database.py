"""The SQLite file that holds the objects."""

import asyncio
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from releve.apiserver import migrations
from releve.failure import Failure
from releve.model.types.meta import Json

APPLICATION_ID = int.from_bytes(b"Rlve")
LOG_BYTES = 4 * 1024 * 1024

# Step n takes a database from format n to format n + 1, in one transaction. Add steps; never change one.
# A step is SQL, or a function that changes objects.
MIGRATIONS: tuple[str | Callable[[Json], None], ...] = (
    f"""
    PRAGMA application_id = {APPLICATION_ID};
    CREATE TABLE objects (key TEXT NOT NULL UNIQUE, checksum INTEGER NOT NULL, body BLOB NOT NULL);
    CREATE TABLE revision (value INTEGER NOT NULL);
    INSERT INTO revision VALUES (0);
    """,
    migrations.suspend_jobs,
    migrations.default_autoscalers,
)

_SETTINGS = f"""
    PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = {LOG_BYTES};
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -1024;
"""
_PUT = """
    INSERT INTO objects VALUES (?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET checksum = excluded.checksum, body = excluded.body
"""


class StorageError(Exception):
    """A transaction did not reach the disk, and was rolled back."""


class Database:
    def __init__(self, path: Path) -> None:
        """Open the file, making or upgrading it. One that cannot be trusted is refused before it is written to."""
        self._path = path
        try:
            self._connection = _upgraded(path, verify(path) if _has_content(path) else 0)
        except (sqlite3.Error, OSError) as error:
            remedy = "Check that its folder is writable and that the disk has room."
            raise Failure(f"cannot open the database {path}: {error}. {remedy}") from error
        self._committer = ThreadPoolExecutor(1, "commit")

    def revision(self) -> int:
        return _revision(self._connection)

    def bodies(self) -> Iterator[bytes]:
        """Every object, oldest first."""
        return (body for (body,) in self._connection.execute("SELECT body FROM objects ORDER BY rowid"))

    async def write(self, rows: Iterable[tuple[str, bytes | None]], revision: int) -> None:
        """Store or delete each row, all or none, and return once the disk has them."""
        # Only the wait for the disk goes to a thread: there, each statement would queue for the interpreter lock.
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            for key, body in rows:
                if body is None:
                    self._connection.execute("DELETE FROM objects WHERE key = ?", (key,))
                else:
                    self._connection.execute(_PUT, (key, zlib.crc32(body), body))
            self._connection.execute("UPDATE revision SET value = ?", (revision,))
            await asyncio.wrap_future(self._committer.submit(self._connection.commit))
        except sqlite3.Error as error:
            self._connection.rollback()
            raise StorageError(f"cannot write to {self._path}: {error}") from error

    def close(self) -> None:
        self._committer.shutdown()
        self._connection.close()


def copy_database(path: Path, destination: Path) -> None:
    """Copy the last commit, from any process, while writes go on."""
    try:
        with closing(_read_only(path)) as source:
            destination.write_bytes(b"")
            destination.chmod(0o600)
            source.execute("VACUUM INTO ?", (str(destination),))
    except (sqlite3.Error, OSError) as error:
        raise Failure(f"cannot copy the database {path} to {destination}: {error}") from error


def verify(path: Path) -> int:
    """The format of a sound database that this release can read. The file is only read."""
    try:
        with closing(_read_only(path)) as connection:
            return _verified_format(connection, path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise _damaged(path, str(error)) from error
        raise


def _upgraded(path: Path, stored_format: int) -> sqlite3.Connection:
    if not stored_format:
        path.touch(0o600)
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        if not stored_format:
            connection.execute("PRAGMA auto_vacuum = FULL")
        connection.executescript(_SETTINGS)
        for number, step in enumerate(MIGRATIONS[stored_format:], stored_format + 1):
            connection.executescript(f"BEGIN; PRAGMA user_version = {number}; {step if isinstance(step, str) else ''}")
            if callable(step):
                _change_objects(connection, step)
            connection.commit()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _change_objects(connection: sqlite3.Connection, change: Callable[[Json], None]) -> None:
    revision = _revision(connection)
    for key, body in connection.execute("SELECT key, body FROM objects").fetchall():
        change(obj := msgspec.json.decode(body))
        if obj != msgspec.json.decode(body):
            obj["metadata"]["resourceVersion"] = str(revision := revision + 1)
            changed = msgspec.json.encode(obj)
            connection.execute(_PUT, (key, zlib.crc32(changed), changed))
    connection.execute("UPDATE revision SET value = ?", (revision,))


def revision_held(path: Path) -> int:
    """Only reads, and checks nothing. Raises sqlite3.Error."""
    if not (path.exists() and path.stat().st_size):
        return 0
    with closing(_read_only(path)) as connection:
        return _revision(connection)


def _revision(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT value FROM revision").fetchone()[0])


def _verified_format(connection: sqlite3.Connection, path: Path) -> int:
    [stored_format], [application], [tables] = (
        connection.execute(question).fetchone()
        for question in ("PRAGMA user_version", "PRAGMA application_id", "SELECT count(*) FROM sqlite_master")
    )
    if not (stored_format or application or tables):
        return 0  # its making was cut short
    if application != APPLICATION_ID or stored_format < 1:
        raise _damaged(path, "it is not a Relève database")
    if stored_format > len(MIGRATIONS):
        raise Failure(
            f"the database {path} is from a newer version of Relève: its format is {stored_format}, and this version"
            f" reads up to {len(MIGRATIONS)}. It was left as it is. Upgrade Relève, or restore an older backup."
        )
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise _damaged(path, verdict.splitlines()[-1])
    connection.text_factory = bytes
    for key, checksum, body in connection.execute("SELECT key, checksum, CAST(body AS BLOB) FROM objects"):
        if zlib.crc32(body) != checksum:
            raise _damaged(path, f"{key.decode(errors='replace')} fails its checksum")
    return int(stored_format)


def _has_content(path: Path) -> bool:
    size, log_size = (each.stat().st_size if each.exists() else 0 for each in (path, Path(f"{path}-wal")))
    if log_size and not size:
        raise _damaged(path, "it is empty or missing, but its write-ahead log is not")
    return size > 0


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def _damaged(path: Path, why: str) -> Failure:
    remedy = "Bring a backup back with `releve restore --replace FILE`, or start afresh with `releve down --purge`."
    return Failure(f"the database {path} is damaged: {why}. It was left as it is. {remedy}")

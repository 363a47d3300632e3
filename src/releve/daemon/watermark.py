"""Tells a database that has lost writes from a sound one.

SQLite takes damage in its write-ahead log for the log's end, and an emptied file for a new one. So a revision that the
disk has confirmed is noted beside the database. The note is never synced: if it is late or lost, it only asks for less.
"""

import asyncio
import os
import sqlite3
from contextlib import suppress

from releve.apiserver.database import revision_held
from releve.apiserver.store import Store
from releve.daemon.folder import StateFolder
from releve.failure import Failure

NOTE_EVERY = 1.0


async def keep_noting(folder: StateFolder, store: Store) -> None:
    noted = None
    while True:
        if store.revision != noted:
            note(folder, noted := store.revision)
        await asyncio.sleep(NOTE_EVERY)


def note(folder: StateFolder, revision: int) -> None:
    """In place and at one width, so that it needs no room and is never half written."""
    with suppress(OSError), os.fdopen(os.open(folder.watermark, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(b"%020d\n" % revision)


def refuse_if_writes_are_lost(folder: StateFolder) -> None:
    """Only reads, and is sound while the cluster runs: the note is read first, and the database is never behind it."""
    try:
        reached, held = int(folder.watermark.read_bytes()), revision_held(folder.database)
    except (OSError, ValueError, sqlite3.Error):
        return  # no note, or damage that the store will name
    if held < reached:
        raise Failure(
            f"the database {folder.database} is damaged: it has lost writes, and ends at revision {held} where it had"
            f" reached {reached}. It was left as it is. Bring a backup back with `releve restore --replace FILE`,"
            f" or remove {folder.watermark} to go on with what is left."
        )

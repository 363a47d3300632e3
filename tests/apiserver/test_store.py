import asyncio
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import asynccontextmanager, closing, contextmanager
from random import Random

import pytest

from releve.apiserver import database
from releve.apiserver.database import Database, copy_database
from releve.apiserver.requests import DeleteOptions, PatchType, Query, WriteOptions
from releve.apiserver.server import ApiServer
from releve.apiserver.store import Store
from releve.failure import Failure
from releve.model.kinds import CONFIG_MAP, QUOTA
from releve.model.objects import Key
from tests.support.apiserver import create, on_real_time, refusal
from tests.support.manifests import config_map, manifest

SETTINGS = Key("default", "settings")

WRITER = """
import asyncio, itertools, pathlib, sys
from tests.apiserver.test_store import config_map, create, opened

async def write(server, names):
    for name in names:
        await create(server, config_map(name))
        print(name, flush=True)

async def main():
    async with opened(pathlib.Path(sys.argv[1])) as server:
        names = map("n{}".format, itertools.count())
        await asyncio.gather(*(write(server, names) for _ in range(8)))

asyncio.run(main())
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "objects.db"


@asynccontextmanager
async def opened(path):
    with closing(Store.open(path)) as store:
        server = ApiServer(store, time.time, Random())
        await server.bootstrap()
        yield server


@contextmanager
def no_room():
    """No file may be written past its first byte, as on a disk that has filled."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def listed(server):
    return server.list(CONFIG_MAP, Query())


def names(server):
    return [each["metadata"]["name"] for each in listed(server)["items"]]


async def populate(path, count=1):
    async with opened(path) as server:
        await asyncio.gather(*(create(server, config_map(f"c{n}", text="findable " * 50)) for n in range(count)))


@on_real_time
async def test_objects_and_versions_outlive_a_restart(path):
    async with opened(path) as server:
        await asyncio.gather(create(server, config_map(text="é")), create(server, config_map("gone")))
        await server.delete(CONFIG_MAP, Key("default", "gone"), DeleteOptions())
        before = listed(server)
    async with opened(path) as server:
        assert listed(server) == before and names(server) == ["settings"]
    assert path.stat().st_mode & 0o777 == 0o600


@on_real_time
async def test_no_acknowledged_write_is_lost_to_sigkill(path):
    with subprocess.Popen([sys.executable, "-c", WRITER, str(path)], stdout=subprocess.PIPE, text=True) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(200)]
        os.kill(writer.pid, signal.SIGKILL)
        acknowledged += writer.stdout.read().split("\n")[:-1]
    async with opened(path) as server:
        assert set(acknowledged) <= set(names(server))


@on_real_time
async def test_a_write_is_seen_by_writers_at_once_and_by_readers_only_when_durable(path, monkeypatch):
    disk, batches, write = asyncio.Event(), [], Database.write

    async def slow_write(self, rows, revision):
        batches.append(len(rows))
        await disk.wait()
        await write(self, rows, revision)

    async with opened(path) as server:
        monkeypatch.setattr(Database, "write", slow_write)
        heard = []
        server.local.watch(CONFIG_MAP, lambda before, after: heard.append(after))
        first = asyncio.create_task(create(server, config_map()))
        while not batches:
            await asyncio.sleep(0)
        twin = asyncio.create_task(refusal(create(server, config_map())))
        others = asyncio.gather(*(create(server, config_map(f"c{n}")) for n in range(15)))
        await asyncio.sleep(0)
        assert (names(server), heard, first.done(), twin.done()) == ([], [], False, False)

        first.cancel()  # its client has left
        disk.set()
        await others
        assert (await twin).reason == "AlreadyExists"
        assert (len(heard), batches) == (16, [1, 15])


@on_real_time
async def test_a_full_disk_refuses_writes_changes_nothing_and_recovers(path):
    async with opened(path) as server:
        await create(server, manifest("ResourceQuota", "room", spec={"hard": {"configmaps": "2"}}))
        await create(server, config_map(colour="blue"))
        before = listed(server)
        with no_room():
            errors = await asyncio.gather(
                refusal(create(server, config_map("more"))),
                refusal(server.patch(CONFIG_MAP, SETTINGS, PatchType.MERGE, {"data": None}, WriteOptions())),
                refusal(server.delete(CONFIG_MAP, SETTINGS, DeleteOptions())),
            )
        assert {error.code for error in errors} == {507} and str(path) in errors[0].message
        assert listed(server) == before and server.store_failure

        await create(server, config_map("more"))
        assert server.get(QUOTA, Key("default", "room"))["status"]["used"] == {"configmaps": "2"}
        assert not server.store_failure
        after = listed(server)
    async with opened(path) as server:
        assert listed(server) == after


def _newer(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


def _foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "damaged: file is not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:20000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + bytes(4096)), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"findable", b"findabla")), "fails its checksum"),
        (_newer, "newer version of Relève"),
        (_foreign, "not a Relève database"),
    ],
    ids=["garbage", "cut short", "a lost page", "one letter", "newer", "foreign"],
)
def test_a_database_that_cannot_be_trusted_is_refused_and_left_as_it_is(path, spoil, cause):
    asyncio.run(populate(path, 100))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(Failure, match=cause):
        Store.open(path)
    assert path.read_bytes() == before


@on_real_time
async def test_an_older_format_is_upgraded_wholly_or_not_at_all(path, monkeypatch):
    await populate(path)
    steps = database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*steps, "DELETE FROM objects; SELECT * FROM absent"))
    with pytest.raises(Failure, match="absent"):
        Store.open(path)
    assert database.verify(path) == len(steps)

    monkeypatch.setattr(database, "MIGRATIONS", (*steps, "CREATE TABLE added (name)"))
    async with opened(path) as server:
        assert names(server) == ["c0"]
    assert database.verify(path) == len(steps) + 1


@on_real_time
async def test_the_files_do_not_grow_with_the_number_of_writes(path):
    async with opened(path) as server:
        for _ in range(150):
            await create(server, config_map(text="x" * 200_000))
            await server.delete(CONFIG_MAP, SETTINGS, DeleteOptions())
        assert sum(file.stat().st_size for file in path.parent.iterdir()) < database.LOG_BYTES + 1_000_000
    assert path.stat().st_size < 50_000


@on_real_time
async def test_a_copy_taken_during_writes_holds_all_that_was_acknowledged_before(path):
    async with opened(path) as server:
        await create(server, config_map())
        writes = (create(server, config_map(f"c{n}")) for n in range(50))
        await asyncio.gather(asyncio.to_thread(copy_database, path, path.with_name("copy")), *writes)
    async with opened(path.with_name("copy")) as server:
        assert "settings" in names(server)


@on_real_time
async def test_patches_cannot_grow_an_object_without_bound(path):
    async with opened(path) as server:
        await create(server, config_map())
        patch = {"metadata": {"finalizers": [f"example.com/{n:060}" for n in range(50_000)]}}
        assert (await refusal(server.patch(CONFIG_MAP, SETTINGS, PatchType.MERGE, patch, WriteOptions()))).code == 413


@pytest.mark.parametrize("place", [0, 0.5], ids=["start", "middle"])
@pytest.mark.parametrize("ending", ["closed", "killed"])
@on_real_time
async def test_garbage_over_the_file_is_refused_or_loses_nothing(path, tmp_path, ending, place):
    await populate(path, 100)
    (left := tmp_path / "left").mkdir()
    async with opened(path) as server:
        await create(server, config_map("last"))
        before = listed(server)
        for file in tmp_path.glob(f"{path.name}*"):  # as a kill would leave them
            (left / file.name).write_bytes(file.read_bytes())
    damaged = left / path.name if ending == "killed" else path
    with damaged.open("r+b") as file:
        file.seek(int(damaged.stat().st_size * place))
        file.write(b"garbage!" * 512)
    garbled = damaged.read_bytes()

    try:
        async with opened(damaged) as server:
            assert (ending, listed(server)) == ("killed", before)  # the log had a newer copy of those pages
    except Failure as refused:
        assert "is damaged" in str(refused) and damaged.read_bytes() == garbled

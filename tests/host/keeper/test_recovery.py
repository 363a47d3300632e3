"""Starting, stopping, being killed, and what is left afterwards."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from releve.channel import Channel
from releve.failure import Failure
from releve.host.backup.volumes import export_volumes, import_volumes
from releve.host.keeper import cgroups, linux, protocol
from releve.host.keeper.process_table import KEEPER, SUPERVISOR, ProcessTable, birth
from releve.host.keeper.process_tree import children_by_parent
from releve.host.keeper_client import launch
from releve.node.runtime import Mount, Provisioned, SandboxSpec, Scratch
from tests.support import needs
from tests.support.cluster import eventually
from tests.support.keeper import Control, Keeper, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")


def family_of(pid):
    """Not from each thread's list of children, which misses one that passes from an ending thread to another."""
    return [pid, *(each for child in children_by_parent()[pid] for each in family_of(child))]


def cgroup_folders(keeper):
    record = keeper.folder / "cgroups.json"
    return cgroups.Cgroup(Path(json.loads(record.read_text())["own"])).folders() if record.exists() else []


async def run_a_pod(keeper):
    """Returns all the cluster's processes."""
    async with keeper.connect() as host:
        control = Control(host)
        instance = await control.start("sleep 600 & echo up; wait")
        await until(lambda: control.log(instance))
    ledger = ProcessTable(keeper.folder)
    return [ledger.living(SUPERVISOR), *family_of(ledger.living(KEEPER))]


def stop_supervisor(keeper):
    launch.stop_keeper(keeper.folder)


def kill_keeper(keeper):
    os.kill(keeper.status().pids["keeper"], signal.SIGKILL)


def kill_supervisor(keeper):
    os.kill(ProcessTable(keeper.folder).living(SUPERVISOR), signal.SIGKILL)


def kill_both_at_once(keeper):
    both = [ProcessTable(keeper.folder).living(name) for name in (SUPERVISOR, KEEPER)]
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for pid in both:
            os.kill(pid, how)


@pytest.mark.parametrize("end", [stop_supervisor, kill_keeper, kill_supervisor, kill_both_at_once])
async def test_however_it_ends_the_next_start_leaves_nothing_of_the_last(own_keeper, end):
    own_keeper.start(control=("sleep", "600"))
    processes = [*await run_a_pod(own_keeper), own_keeper.status().pids["control"]]
    folders = [each for folder in cgroup_folders(own_keeper) for each in folder.glob("*") if each.is_dir()]
    end(own_keeper)
    eventually(lambda: not own_keeper.status())
    own_keeper.start()

    eventually(lambda: not any(map(birth, processes)))
    assert len(processes) >= 6 and not any(map(Path.exists, folders))
    assert str(own_keeper.folder) not in Path("/proc/self/mounts").read_text()
    async with own_keeper.connect() as host:
        assert await host.runtime.sandboxes() == []


def test_a_process_that_only_reuses_a_pid_is_left_alone(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (tmp_path / "processes").mkdir()
        identity = protocol.identity(tmp_path / "processes")
        for name in (SUPERVISOR, "pod-1"):
            (tmp_path / "processes" / name).symlink_to(f"{stranger.pid}@{birth(1)}@{identity}")
        launch.stop_keeper(tmp_path)
    assert stranger.returncode == 0


def test_stopping_a_copy_of_the_folder_leaves_the_cluster_alone(own_keeper, tmp_path):
    own_keeper.start()
    folders = [folder for folder in cgroup_folders(own_keeper) if folder.exists()]
    subprocess.run(["cp", "-a", own_keeper.folder, tmp_path / "copy"], check=True)
    launch.stop_keeper(tmp_path / "copy")
    assert own_keeper.status() and all(map(Path.exists, folders))


def test_control_is_restarted_with_its_descriptors(own_keeper):
    ours, theirs = socket.socketpair()
    script = f"import os, time; os.write({theirs.fileno()}, b'%d\\n' % os.getpid()); time.sleep(600)"
    with ours, theirs, ours.makefile() as pids:
        own_keeper.start([theirs.fileno()], control=(sys.executable, "-c", script))
        first = int(pids.readline())
        os.kill(first, signal.SIGKILL)
        second = int(pids.readline())
        eventually(lambda: own_keeper.status().pids["control"] == second != first)


async def test_control_is_told_when_the_keeper_dies(own_keeper):
    own_keeper.start()
    with pytest.raises(Failure, match="keeper has stopped"):
        async with own_keeper.connect() as host:
            instance = await Control(host).start()
            kill_keeper(own_keeper)
            await host.runtime.wait(instance.id)


async def test_a_tethered_cluster_goes_with_its_tether(own_keeper):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as tether:
        own_keeper.start(tether=tether.pid, discard=own_keeper.folder)
        processes, folders = await run_a_pod(own_keeper), cgroup_folders(own_keeper)
    eventually(lambda: not any(map(birth, processes)))
    assert not any(map(Path.exists, [own_keeper.folder, *folders]))


async def test_volumes_survive_the_keeper_and_claims_a_backup(tmp_path, registry):
    keeper, archive = Keeper(tmp_path, "containers", registry.url), tmp_path / "claims.tar"

    async def visit():
        keeper.start()
        async with keeper.connect() as host:
            await host.runtime.create_sandbox(SandboxSpec("pod", "web-0", ()))
            for name, volume in {"scratch": Scratch(), "claim": Provisioned("uid")}.items():
                await host.runtime.set_volume("pod", name, volume, None)
            script = "umask 77; for each in scratch claim; do echo >>/$each/n; stat -c %s /$each/n; done"
            mounts = (Mount("scratch", "/scratch"), Mount("claim", "/claim"))
            said = await Control(host).says(script, pod="pod", image="busybox:named-user", mounts=mounts)
        launch.stop_keeper(keeper.folder)
        return said.split()

    try:
        assert await visit() == ["1", "1"]
        export_volumes(keeper.folder, archive)
        assert await visit() == ["2", "2"]
        import_volumes(keeper.folder, archive)
        assert await visit() == ["3", "2"]
    finally:
        keeper.purge()
    assert not keeper.folder.exists()


async def test_nothing_accumulates_as_pods_come_and_go(own_keeper):
    own_keeper.start()
    pid = own_keeper.status().pids["keeper"]

    def holdings():
        counts = [len(list(Path(f"/proc/{pid}", name).iterdir())) for name in ("fd", "task")]
        tables = [Path(f"/proc/{pid}", name).read_text().count("\n") for name in ("mounts", "net/dev")]
        trees = [own_keeper.folder / "pods", Path(f"/proc/{pid}/root{own_keeper.folder}/memory")]
        return counts, tables, [len(list(os.walk(tree))) for tree in (*trees, *cgroup_folders(own_keeper))]

    async def cycle(control):
        instance = await control.start(stdin=True)
        await control.sh(instance, "true")
        (await control.streams.attach(instance.id, stdin=True)).close()
        await control.runtime.remove_sandbox(instance.pod)

    async with own_keeper.control() as control:
        await cycle(control)
        eventually(lambda: all(count <= 2 for count in holdings()[2]) and len(family_of(pid)) == 2)
        before, own = holdings(), len(list(Path("/proc/self/fd").iterdir()))
        for _ in range(5):
            await cycle(control)
        eventually(
            lambda: all(
                now <= then
                for new, old in zip(holdings(), before, strict=True)
                for now, then in zip(new, old, strict=True)
            )
        )
        assert len(list(Path("/proc/self/fd").iterdir())) <= own


@needs.root
async def test_a_full_disk_loses_log_lines_but_no_pod(own_keeper):
    own_keeper.folder.mkdir()
    linux.mount("tmpfs", own_keeper.folder, "tmpfs", options="size=40m")
    try:
        own_keeper.start()
        async with own_keeper.control() as control:
            instance = await control.start("while read count; do seq $count; done", stdin=True)
            session = await control.streams.attach(instance.id, stdin=True)

            async def print_up_to(count):
                await session.write(b"%d\n" % count)
                heard = b""
                while not heard.endswith(b"\n%d\n" % count):
                    heard += (await session.read()).data

            with pytest.raises(OSError, match="No space"):
                (own_keeper.folder / "ballast").write_bytes(bytes(41 << 20))
            await print_up_to(50_000)
            assert await control.sh(instance, "echo alive") == "alive\n"
            (own_keeper.folder / "ballast").unlink()
            await print_up_to(2)
            session.close()
            assert await control.log(instance) == "1\n2\n"
    finally:
        launch.stop_keeper(own_keeper.folder)
        linux.unmount(own_keeper.folder)


async def test_a_folder_with_a_long_and_awkward_path_works(own_keeper):
    folder = own_keeper.folder / f"a, b: {'é' * 100}"
    keeper = Keeper(folder, own_keeper.settings.runtime, own_keeper.mirror)
    try:
        keeper.start()
        async with keeper.control() as control:
            assert await control.says("echo hello", tty=True) == "hello\r\n"
        assert keeper.folder.stat().st_mode & 0o777 == 0o700
    finally:
        keeper.purge()


def test_another_version_of_the_protocol_is_refused(process_keeper):
    with closing(Channel(protocol.dial(process_keeper.folder))) as channel:
        channel.send({"op": "hello", "id": 1, "version": protocol.VERSION + 1})
        assert "another version" in channel.next_message()[0]["error"]


@needs.root
def test_another_user_is_hung_up_on_even_with_the_socket_in_reach(process_keeper):
    path = process_keeper.folder / protocol.SOCKET
    handle = os.open(path, os.O_PATH)
    path.chmod(0o666)
    with socket.socket(socket.AF_UNIX) as connection:
        os.seteuid(65534)
        try:
            connection.connect(str(linux.path_of(handle)))
        finally:
            os.seteuid(0)
            os.close(handle)
            path.chmod(0o600)
        assert connection.recv(1) == b""


def test_a_missing_runc_gets_one_sentence_with_both_remedies(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failure, match=r"^runc is not on PATH: install it .* or .*--runtime processes`$"):
        Keeper(tmp_path, "containers").start()


async def test_a_signal_that_the_launcher_ignores_still_reaches_pods(own_keeper):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        own_keeper.start()
    finally:
        signal.signal(signal.SIGHUP, before)
    async with own_keeper.control() as control:
        assert "129" in await control.says("sh -c 'kill -HUP $$'; echo $?")

import json
import os
import signal
from pathlib import Path

import pytest

from tests.e2e.faults import campaigns
from tests.e2e.faults.harness import kill, pid_of, shell_pod
from tests.support import usage
from tests.support.cluster import eventually
from tests.support.control_plane import deployment
from tests.support.manifests import claim


def test_killing_control_during_rollouts_loses_nothing(web):
    done, broken = campaigns.kill_control(web, kills=6)
    assert done["rollouts"] and done["writes"]
    assert broken == dict.fromkeys(broken, 0)


def test_the_exit_code_and_the_log_from_controls_absence_are_kept(web):
    script = "until test -e /evidence/go; do sleep 0.05; done; echo last words; exit 7"
    web.k.start(web.witness("brief", script, restartPolicy="Never"))
    control = pid_of(web.cluster, "control")
    os.kill(control, signal.SIGSTOP)
    (web.evidence / "go").touch()
    eventually(lambda: not any(script in words for words in usage.processes("cmdline").values()))
    kill(control)

    web.k("wait pod/brief --for=jsonpath={.status.phase}=Failed --timeout=60s")
    assert web.k.get("pod brief")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 7
    assert web.k("logs brief").stdout == "last words\n"
    web.k("delete pod brief")


def test_killing_the_proxy_loses_only_what_it_held(web):
    _, broken = campaigns.kill_proxy(web, kills=3)
    assert broken == dict.fromkeys(broken, 0)


def test_rollouts_in_a_row_leave_nothing_open_or_mounted(web):
    early, last, _, lost = campaigns.roll_on(web, warm_up=1, rollouts=4)
    assert lost == 0
    allowed = {"descriptors": 8, "mounts": 0, "network interfaces": 0}  # a leak would be 9, one for each pod replaced

    def is_cleared(held):
        return all(held[name] <= early[name] + more for name, more in allowed.items())

    # The keeper and the kernel clear up in the background. A leak stays, however long we wait.
    assert is_cleared(last) or eventually(lambda: is_cleared(campaigns.holdings(web)), timeout=120)


def cgroups_of(cluster):
    """Those of its containers. A name may be used again, but not with the same inode."""
    own = json.loads((cluster.folder / "releve.d/host/cgroups.json").read_text())["own"]
    found = [each for version in (own, f"*/{own}") for each in Path("/sys/fs/cgroup").glob(f"{version}/*/cgroup.procs")]
    return {(each, each.stat().st_ino) for each in found}


@pytest.fixture(scope="module")
def notes(web):
    """A Deployment that has written to its claim."""
    mount = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "notes"}}]
    writer = deployment("notes", replicas=1)
    writer["spec"]["template"]["spec"] = shell_pod("notes", "sleep 3600", container=mount, volumes=volumes)["spec"]
    web.k.start(claim("notes", "1Mi"), writer)
    web.k.sh("deploy/notes", "echo kept > /data/note")
    return "deploy/notes"


@pytest.mark.parametrize("victims", ["the keeper", "everything"])
def test_after_a_power_cut_up_clears_what_is_stale_and_brings_everything_back(web, notes, victims):
    cluster, address = web.cluster, web.address()
    processes, stale_cgroups = {*usage.own_processes(cluster), *web.running()}, cgroups_of(cluster)
    assert stale_cgroups
    if victims == "everything":
        for pid in processes:  # so that none of them sees the others die
            os.kill(pid, signal.SIGSTOP)
    kill(*(processes if victims == "everything" else [pid_of(cluster, "keeper")]))
    eventually(lambda: not cluster.status()["running"])

    cluster.releve("up")
    assert not processes & set(usage.processes("comm"))
    assert not stale_cgroups & cgroups_of(cluster)
    assert str(cluster.folder) not in Path("/proc/self/mountinfo").read_text()
    assert web.address() == address
    with web.traffic() as traffic:
        eventually(lambda: web.k.sh(notes, "cat /data/note", check=False).stdout == "kept\n")
    assert (traffic.lost, len(web.running())) == ([], 3)


def test_a_damaged_database_is_refused_and_left_as_it_is(web):
    web.cluster.releve("down")
    database = web.cluster.folder / "releve.d/store.db"
    sound = database.read_bytes()
    damaged = sound.replace(b"myapp:v1", b"myapp:v9")
    assert damaged != sound
    database.write_bytes(damaged)

    refusal = web.cluster.releve("up", check=False)
    assert (refusal.returncode, "damaged" in refusal.stderr, "Traceback" in refusal.stderr) == (2, True, False)
    assert database.read_bytes() == damaged
    assert not web.cluster.status()["running"] and not web.running()

    database.write_bytes(sound)
    web.cluster.releve("up")
    assert web.address()

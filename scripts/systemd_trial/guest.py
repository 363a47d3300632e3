"""The trial, as it runs in the guest: once at the first boot, and once after the reboot."""

import json
import os
import pickle
import re
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from tests.support.cluster import eventually, run
from tests.support.control_plane import pod
from tests.support.manifests import claim
from tests.support.registry import Registry

RELEVE, REBOOTED = "/opt/releve/bin/releve", Path("/var/lib/trial-rebooted")
PATIENCE = 900
TESTS = ["tests/host/test_backup.py", "tests/host/keeper/test_recovery.py"]
TESTS += [f"tests/host/runtimes/test_{name}.py" for name in ("containers", "contract")]
SELECTED = "(limit or usage or tethered or killed_backup or frozen) and not [process"
UNITS = dict(re.findall(r"```ini\n# (\S+)\n(.*?)```", Path("docs/operations.md").read_text(), re.DOTALL))
WRITER = """
import itertools, sqlite3
db = sqlite3.connect("/data/accounts.db")
db.execute("pragma synchronous=off")
db.execute("create table accounts (id integer primary key, balance, filler)")
db.executemany("insert into accounts values (?, 0, randomblob(4000))", [(n,) for n in range(1000)])
for n in itertools.count():
    db.execute("update accounts set balance = balance + 1 where id = ?", (n % 50,))
    db.execute("update accounts set balance = balance - 1 where id = ?", (999 - n % 50,))
    db.commit()
    n or print("writing", flush=True)
"""


@dataclass
class User:
    name: str
    state: str
    unit: str  # as the manual names its file
    ingress_port: int

    def __call__(self, *words, **options):
        session = ["XDG_RUNTIME_DIR=/run/user/1000"] if self.name != "root" else []
        settings = [f"RELEVE_STATE_DIR={self.state}", f"KUBECONFIG={self.state}/kubeconfig", *session]
        return run(["runuser", "-u", self.name, "--", "env", *settings, *map(str, words)], timeout=PATIENCE, **options)

    def say(self, text):
        print(f"[{time.monotonic():4.0f} s] {self.name}: {text}")

    def systemctl(self, *words):
        return self("systemctl", *(["--user"] if self.name != "root" else []), *words)

    def get(self, what):
        return json.loads(self("kubectl", "get", what, "-o", "json").stdout)["items"]

    def containers(self):
        return {each["containerID"] for pod in self.get("pods") for each in pod["status"]["containerStatuses"]}

    def wait_for_the_ingress(self):
        [ingress] = self.get("ingresses")
        request = Request(
            f"http://127.0.0.1:{self.ingress_port}/", headers={"Host": ingress["spec"]["rules"][0]["host"]}
        )

        def is_served():
            try:
                return urlopen(request, timeout=60).status == 200
            except (URLError, OSError):
                return False

        eventually(is_served, PATIENCE, 5)


ROOT = User("root", "/var/lib/releve", "/etc/systemd/system/releve.service", 8080)
TESTER = User("tester", "/home/tester/.local/state/releve", "~/.config/systemd/user/releve.service", 9080)


def check_the_machine(user):
    checks = json.loads(user(RELEVE, "doctor", "-o", "json").stdout)["checks"]
    assert not (lacks := [each for each in checks if each["result"] != "ok"]), lacks
    pytest = ["/opt/releve/bin/python", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    summary = user(*pytest, *TESTS, "-k", SELECTED).stdout.splitlines()[-1]
    assert "skipped" not in summary, summary
    user.say(f"doctor finds nothing; {summary}")


def host_the_chart(user, registry):
    user("sh", "-c", f"mkdir -p $(dirname {user.unit}) && cat >{user.unit}", stdin=UNITS[user.unit])
    user.systemctl("enable", "--now", "releve")
    user(
        RELEVE,
        "up",
        "--registry-mirror",
        registry.url,
        "--ingress-ports",
        f"{user.ingress_port},{user.ingress_port + 1}",
    )
    user("helm", "install", "shop", "chart", "--wait", f"--timeout={PATIENCE}s")
    user.wait_for_the_ingress()
    before = user.containers()
    user.systemctl("restart", "releve")
    assert user.containers() == before
    user.say("the chart answers through its Ingress, and a restart of the unit leaves its pods alone")


def back_up_a_busy_volume(user):
    mounts, volumes = (
        [{"name": "data", "mountPath": "/data"}],
        [{"name": "data", "persistentVolumeClaim": {"claimName": "busy"}}],
    )
    container = {"image": "myapp:v1", "command": ["python3", "-c", WRITER], "volumeMounts": mounts}
    writer = pod("writer", container=container, volumes=volumes, terminationGracePeriodSeconds=1)
    objects = "\n".join(map(json.dumps, [claim("busy"), writer]))
    user("kubectl", "apply", "-f", "-", stdin=objects)
    eventually(lambda: "writing" in user("kubectl", "logs", "writer", check=False).stdout, PATIENCE, 5)
    archive, restored = f"/tmp/{user.name}.tar.gz", Path(f"/tmp/{user.name}")
    user(RELEVE, "backup", archive)
    user("kubectl", "delete", "-f", "-", stdin=objects)
    user(RELEVE, "restore", archive, "--state-dir", restored)
    copy = sqlite3.connect(*restored.rglob("accounts.db"))
    assert copy.execute("pragma integrity_check").fetchall() == [("ok",)]
    assert copy.execute("select sum(balance), max(balance) > 0 from accounts").fetchall() == [(0, 1)]
    user.say("the backup of a busy volume is of one moment")


def first_boot(registry):
    print(os.uname().release, run(["stat", "-fc", "%T", "/sys/fs/cgroup"]).stdout, run(["runc", "--version"]).stdout)
    assert "enable-linger" in run(["runuser", "-u", TESTER.name, "--", RELEVE, "doctor"], timeout=PATIENCE).stdout
    run(["loginctl", "enable-linger", TESTER.name])
    run(["systemctl", "start", "user@1000.service"])
    for user in (ROOT, TESTER):
        check_the_machine(user)
    host_the_chart(ROOT, registry)
    back_up_a_busy_volume(ROOT)
    ROOT.systemctl("freeze", "releve")  # its probes alone fill an emulated CPU
    host_the_chart(TESTER, registry)
    back_up_a_busy_volume(TESTER)
    ROOT.systemctl("thaw", "releve")
    REBOOTED.touch()
    print("READY TO REBOOT")


def second_boot():
    for user in (ROOT, TESTER):
        eventually(lambda user=user: user("kubectl", "get", "ingresses", check=False).returncode == 0, PATIENCE, 5)
        user.wait_for_the_ingress()
        user("helm", "upgrade", "shop", "chart", "--wait", f"--timeout={PATIENCE}s")
        user.say("the chart is back after the reboot, and takes an upgrade")
        user(RELEVE, "down")
    assert not (left := list(Path("/sys/fs/cgroup").rglob("releve-*"))), left
    print("ALL PASSED")


def main():
    # A route that leads nowhere, for pasta to follow.
    for words in ("link add uplink up type veth peer far", "link set far up", "address add 198.51.100.1/24 dev uplink"):
        run(["ip", *words.split()])
    run(["ip", "route", "add", "default", "via", "198.51.100.2"])
    with Registry(port=5000) as registry:
        registry.blobs, registry.tags = pickle.loads(Path("images").read_bytes())
        second_boot() if REBOOTED.exists() else first_boot(registry)


main()

"""What another user of the machine, and a pod, can reach."""

import base64
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError

import pytest

from releve.daemon.access import Access
from releve.daemon.folder import StateFolder
from tests.e2e.faults.harness import pid_of, shell_pod
from tests.support import needs, usage
from tests.support.api import call
from tests.support.cluster import eventually, run, started
from tests.support.control_plane import service
from tests.support.manifests import manifest

NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/", "check": False}
SECRET = "canary-0f3a9c"


@pytest.fixture(scope="module")
def k(mirror):
    """The state folder was there before, and anybody may enter it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with started(Path(folder), mirror) as cluster:
            cluster.env["KUBECACHEDIR"] = str(cluster.folder / "releve.d/kubectl-cache")
            kubectl = cluster.kubectl()
            kubectl.start(shell_pod("web", "sleep 3600"), service())
            yield kubectl


def test_another_user_reads_no_file_and_reaches_no_socket_in_the_state_folder(k):
    folder = k.cluster.folder
    assert run(["find", folder, "-mindepth", "1", "-readable", "-o", "-writable"], **NOBODY).stdout == ""
    [keeper] = folder.glob("releve.d/host/*.sock")
    dial = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    assert "PermissionError" in run([needs.SYSTEM_PYTHON, "-c", dial, keeper], **NOBODY).stderr


def test_the_api_wants_the_token_and_no_command_line_shows_it(k):
    with pytest.raises(HTTPError, match="401"):
        call(k.cluster, "/api/v1/secrets", token="guess")
    token = Access.of(StateFolder(k.cluster.folder)).token
    assert not any(token in words for words in usage.processes("cmdline").values())


def sockets_of(pid):
    links = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.add(str(descriptor.readlink()))
    return {link.removeprefix("socket:[").removesuffix("]") for link in links if link.startswith("socket:")}


def listening(pid):
    """The TCP listeners of a process's network."""
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()]
    return {row[9] for row in rows if row[3] == "0A"}


def test_services_and_dns_listen_in_the_clusters_network_only_and_the_api_once_in_each(k):
    proxy, control = pid_of(k.cluster, "proxy"), pid_of(k.cluster, "control")
    assert sockets_of(proxy) & listening(proxy) and not sockets_of(proxy) & listening("self")
    assert [len(sockets_of(control) & listening(network)) for network in ("self", proxy)] == [1, 1]


def test_a_pod_is_given_neither_the_administrators_token_nor_a_private_key(k):
    token = Access.of(StateFolder(k.cluster.folder)).token
    found = k.sh("web", "cat /proc/1/environ; find /run /var /etc -type f -exec cat {} +").stdout
    assert "BEGIN CERTIFICATE" in found and token not in found and "PRIVATE KEY" not in found


def test_a_secret_appears_in_no_log_event_or_status(k):
    encoded = base64.b64encode(SECRET.encode()).decode()
    variable = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
    k.apply(
        manifest("Secret", "db", data={"password": encoded}),
        shell_pod("crashing", "exit 1", container={"env": [variable]}),
        shell_pod("unstartable", "", container={"env": [variable], "command": ["/missing", "$(PASSWORD)"]}),
    )
    assert k.apply(manifest("Secret", "malformed", data={"password": SECRET}), check=False).returncode
    eventually(lambda: k("get events").stdout.count("BackOff") >= 2)

    shown = k("get events,pods -o yaml").stdout + k.cluster.releve("status").stdout
    shown += (k.cluster.folder / "releve.d/releve.log").read_text()
    assert SECRET not in shown and encoded not in shown

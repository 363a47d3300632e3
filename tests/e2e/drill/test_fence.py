"""Drills that must be safe to run. The real cluster is a running Relève, which enforces NetworkPolicy and RBAC."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from tests.support import needs
from tests.support.cluster import RELEVE, run
from tests.support.drill import deployment, service, sleep, text_of
from tests.support.manifests import manifest
from tests.support.policies import app, policy, rule

pytestmark = needs.kubectl

ONE_WAVE = {"replicas": 1, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
REACHES = """
import socket, sys
for host in sys.argv[1:]:
    try:
        socket.create_connection((host.partition(":")[0], 80), 1).close()
        print("reached", host)
    except OSError:
        print("missed", host)
exit(1)
"""


@pytest.fixture
def drill(tmp_path):
    def drilled(objects, *flags, old=None):
        (tmp_path / "new.yaml").write_text(text_of(*objects))
        (tmp_path / "old.yaml").write_text(text_of(*old or ()))
        words = ["drill", "-f", "new.yaml", "-o", "json", "--rate=20", "--routing-lag=300ms", "--bake=0"]
        words += ["--junit=drill.xml"]
        done = run([*RELEVE, *words, *(["--from=old.yaml"] if old else []), *flags], check=False, cwd=tmp_path)
        return done.returncode, json.loads(done.stdout or "{}"), done.stderr

    return drilled


def on(kubeconfig):
    return f"--kubeconfig={kubeconfig}", "--load-image=myapp:v1"


def caller(*hosts):
    """A hook that fails, so that its log says which hosts it reached."""
    container = {"name": "call", "image": "myapp:v1", "command": ["python3", "-c", REACHES, *hosts]}
    hook = manifest("Pod", spec={"restartPolicy": "Never", "containers": [container]})
    return hook | {"metadata": {"name": "migrate", "annotations": {"helm.sh/hook": "post-install"}}}


def test_the_fence_holds_against_a_policy_that_allows_all_and_opens_only_where_it_is_told(k, drill):
    with k.cluster.scratch_namespace() as data:
        k.start(deployment("production", spec={"replicas": 1}), service("production"))
        data.start(deployment("db", spec={"replicas": 1}), service("db"))
        address = k.get("pods")[0]["status"]["podIP"]
        hosts = "web:80", f"db.{data.namespace}:80", f"production.{k.namespace}:80", f"{address}:80"
        objects = [
            deployment(spec=ONE_WAVE),
            service(),
            policy("", policyTypes=["Egress"], egress=[{}]),
            caller(*hosts),
        ]
        status, found, _ = drill(objects, *on(k.cluster.kubeconfig), f"--allow-egress-to={data.namespace}")
    said = [line.split()[2] for line in found["reason"].splitlines() if line.startswith("migrate")]
    assert (status, said) == (1, ["reached", "reached", "missed", "missed"]), found["reason"]
    assert (
        f"names production.{k.namespace}, {address}, outside" in found["reason"] and "--allow-egress" in found["reason"]
    )


def test_a_cluster_that_enforces_no_policy_starts_none_of_the_release(k_processes, drill, tmp_path):
    started = tmp_path / "started"
    web = deployment(image="other:1", command=["touch", str(started)])
    flags = f"--kubeconfig={k_processes.cluster.kubeconfig}", "--load-image=python:3"
    status, found, _ = drill([web, service()], *flags)
    assert (status, found["verdict"]) == (3, "not-verified") and not started.exists()
    assert "does not enforce NetworkPolicy" in found["reason"] and "--allow-egress" in found["reason"]
    assert "releve-drill" not in k_processes("get namespaces").stdout


@pytest.fixture
def admin_kubeconfig(k, tmp_path):
    k("create serviceaccount ci")
    k("create rolebinding ci --clusterrole=admin", f"--serviceaccount={k.namespace}:ci")
    config = yaml.safe_load(k.cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": k("create token ci").stdout.strip()}
    (file := tmp_path / "ci-kubeconfig").write_text(json.dumps(config))
    return file


def test_a_namespaces_admin_drills_in_it_and_leaves_it_as_it_was(k, drill, admin_kubeconfig, tmp_path):
    def contents():
        kinds = "deployments,pods,services,configmaps,secrets,serviceaccounts,networkpolicies"
        return {each["metadata"]["uid"]: (each.get("spec"), each["metadata"].get("labels")) for each in k.get(kinds)}

    k.start(deployment("theirs", spec={"replicas": 1}), service("theirs"))
    before, flags = contents(), (*on(admin_kubeconfig), f"--in-namespace={k.namespace}")
    web = [deployment(spec=ONE_WAVE, lifecycle=sleep(1)), service()]

    status, _, said = drill([*web, service("theirs")], *flags)
    assert status == 2 and "Service theirs is already there" in said
    assert "already there" in ElementTree.parse(tmp_path / "drill.xml").find("*/error").text

    closed = policy("", policyTypes=["Ingress", "Egress"], ingress=[rule("from", {"namespaceSelector": {}})])
    status, found, _ = drill([*web, closed], *flags)
    assert (status, found["replaced"]) == (0, 1), found["reason"]
    assert contents() == before


def test_a_secret_that_only_the_namespace_holds_is_hidden_too(k_processes, drill, tmp_path):
    k_processes("create secret generic db --from-literal=PASSWORD=correct-horse")
    printing = {"command": ["sh", "-c", "echo password $PASSWORD; exit 1"], "envFrom": [{"secretRef": {"name": "db"}}]}
    hook = manifest("Pod", spec={"restartPolicy": "Never", "containers": [{"name": "a", "image": "sh:1", **printing}]})
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    flags = *on(k_processes.cluster.kubeconfig), f"--in-namespace={k_processes.namespace}", "--allow-egress"
    _, found, said = drill([deployment(), service(), hook], *flags)
    assert "password [secret]" in found["reason"] and "may not start" not in said
    assert "horse" not in f"{found}{said}{(tmp_path / 'drill.xml').read_text()}"


def test_its_own_cluster_is_fenced_and_enforces_the_releases_policies(registry, drill, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    only_web = policy("api", "only-web", ingress=[rule("from", app("web"))])
    api = [deployment("api", spec=ONE_WAVE), service("api"), only_web]
    objects = [deployment(spec=ONE_WAVE), service(), *api, caller("web:80", "api:80")]
    status, found, _ = drill(objects, "--registry-mirror", registry.url)
    said = [line.split()[2] for line in found["reason"].splitlines() if line.startswith("migrate")]
    assert (status, said) == (1, ["reached", "missed"]), found["reason"]
    assert found["reason"].startswith("NetworkPolicy only-web keeps Pod migrate from Service api")
    assert any("the fence let pods reach only each other and DNS" in note for note in found["not_verified"])
    assert list((tmp_path / "releve/images").iterdir())

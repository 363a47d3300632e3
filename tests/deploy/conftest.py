"""Deploys go to a Relève of the tests' own, or to the cluster in DEPLOY_TESTS_KUBECONFIG if that is set.

Such a cluster needs the images myapp:v1 to v3 with Python, myrpc:v1 with grpcio too, and busybox:1.35.
"""

import asyncio
import json
import os
import secrets
from contextlib import contextmanager
from copy import copy
from pathlib import Path

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from releve.client.api import Client, path_of
from releve.client.kubeconfig import load_target
from releve.model import yaml
from releve.model.kinds import DEPLOYMENT, NAMESPACE, POD, SERVICE_ACCOUNT
from releve.model.objects import Key
from releve.model.pods import is_active
from tests.support import needs
from tests.support.cluster import run
from tests.support.manifests import main_of, manifest


class Site:
    """One namespace of a cluster."""

    def __init__(self, kubeconfig, folder):
        self.kubeconfig, self.folder, self.namespace = str(kubeconfig), folder, f"deploy-{secrets.token_hex(4)}"

    def ask(self, question):
        async def asking():
            async with Client(load_target(self.kubeconfig, None, self.namespace)) as client:
                return await question(client)

        return asyncio.run(asking())

    def get(self, kind, name):
        return self.ask(lambda client: client.find(kind, Key(self.namespace if kind.namespaced else "", name)))

    def list(self, kind):
        return self.ask(lambda client: client.list(kind, self.namespace))

    def patch(self, kind, name, patch):
        return self.ask(lambda client: client.patch(kind, Key(self.namespace, name), patch))

    def create(self, *objects):
        return [self.ask(lambda client, obj=obj: client.create(obj)) for obj in objects]

    def names(self, *kinds):
        """Without what the cluster puts in each namespace."""
        return {each["metadata"]["name"] for kind in kinds for each in self.list(kind)} - {"kube-root-ca.crt"}

    def pods(self):
        return {each["metadata"]["name"] for each in self.list(POD) if is_active(each)}

    def variables(self, name="web"):
        return {each["name"]: each["value"] for each in main_of(self.get(DEPLOYMENT, name)).get("env", ())}

    def as_account(self, rules=(), cluster_role=""):
        """The same namespace, for a service account with those rights alone."""
        account = {"kind": "ServiceAccount", "name": "pipeline"}
        role = {"kind": "ClusterRole", "name": cluster_role} if cluster_role else {"kind": "Role", "name": "pipeline"}
        self.create(
            manifest("ServiceAccount", "pipeline"),
            manifest("Role", "pipeline", rules=list(rules)),
            manifest("RoleBinding", "pipeline", roleRef=role, subjects=[account]),
        )
        path = path_of(SERVICE_ACCOUNT, self.namespace, "pipeline") + "/token"
        asked = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        token = self.ask(lambda client: client.request("POST", path, asked))["status"]["token"]
        config = yaml.load_one(Path(self.kubeconfig).read_bytes())
        config["users"] = [each | {"user": {"token": token}} for each in config["users"]]
        limited = copy(self)
        limited.kubeconfig = str(self.folder / "pipeline.kubeconfig")
        Path(limited.kubeconfig).write_text(json.dumps(config))
        return limited

    def write(self, objects):
        if len(objects) == 1 and isinstance(objects[0], Path):  # a chart
            return str(objects[0])
        path = self.folder / "release.yaml"
        path.write_text("".join(f"---\n{json.dumps(obj)}\n" for obj in objects))
        return str(path)

    def words(self, objects):
        return ["deploy", "-f", self.write(objects), "--kubeconfig", self.kubeconfig, "-n", self.namespace, "--bake=0"]

    def command(self, objects, *flags):
        return CliRunner().invoke(main, [*self.words(objects), *flags], catch_exceptions=False)

    def deploy(self, *objects, flags=("--timeout", "90s")):
        done = self.command(objects, "-o", "json", *flags)
        result = json.loads(done.stdout)
        assert done.exit_code == (result["outcome"] not in ("deployed", "unchanged"))
        print(done.stderr, result["reason"])  # for a test that fails
        return result

    def kubectl_apply(self, *objects, flags=()):
        if needs.missing("kubectl"):
            pytest.skip("needs kubectl on PATH")
        where = ["--kubeconfig", self.kubeconfig, "--cache-dir", str(self.folder / "cache"), "-n", self.namespace]
        return run(["kubectl", *where, "apply", *flags, "-f", self.write(objects)])


@pytest.fixture(autouse=True)
def quick_sampling(monkeypatch):
    monkeypatch.setattr("releve.deploy.judging.responses.PAUSE_SECONDS", 0.02)
    monkeypatch.setattr("releve.deploy.judging.sampling.SETTLING_SECONDS", 0.5)


@pytest.fixture
def interrupt(monkeypatch):
    """Within the block, a deploy ends as by Ctrl-C when it comes to call this."""

    def press(*_, **__):
        raise KeyboardInterrupt

    @contextmanager
    def at(function):
        with monkeypatch.context() as patched:
            patched.setattr(f"releve.deploy.{function}", press)
            yield

    return at


@pytest.fixture
def unmade_site(request, tmp_path):
    kubeconfig = os.environ.get("DEPLOY_TESTS_KUBECONFIG") or request.getfixturevalue("process_cluster").kubeconfig
    site = Site(kubeconfig, tmp_path)
    yield site
    site.ask(lambda client: client.delete(NAMESPACE, Key("", site.namespace)))


@pytest.fixture
def site(unmade_site):
    unmade_site.ask(lambda client: client.create(manifest("Namespace", unmade_site.namespace)))
    return unmade_site

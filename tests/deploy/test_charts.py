import gzip
import json
import os
from base64 import b64decode, b64encode

import pytest

from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET
from releve.model.pods import is_active
from tests.support import needs
from tests.support.cluster import run
from tests.support.manifests import config_map, manifest
from tests.support.releases import FROM_SETTINGS, app, job, web_service

pytestmark = needs.programs("helm")


@pytest.fixture
def chart(tmp_path):
    """Writes these objects as the chart `shop`."""

    def write(*objects):
        (folder := tmp_path / "shop" / "templates").mkdir(parents=True, exist_ok=True)
        (folder.parent / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        (folder / "all.yaml").write_text("".join(f"---\n{json.dumps(each, indent=1)}\n" for each in objects))
        return folder.parent

    return write


@pytest.fixture
def helm(site, tmp_path, monkeypatch):
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / kind))
    environment = os.environ | {"KUBECONFIG": site.kubeconfig}
    return lambda *words: run(["helm", "-n", site.namespace, *map(str, words)], env=environment).stdout


def statuses(helm):
    return [each["status"] for each in json.loads(helm("history", "shop", "-o", "json"))]


def test_helm_and_deploy_take_turns_and_each_hook_runs_once(site, chart, helm):
    def release(tag):
        hooks = (
            job("migrate", f"echo {tag}", {"helm.sh/hook": "pre-upgrade"}),
            job("wipe", "true", {"helm.sh/hook": "pre-delete"}),
        )
        return chart(app(image=f"myapp:{tag}", replicas=0), *hooks)

    helm("install", "shop", release("v1"))
    assert site.deploy(release("v2"))["hooks"] == ["job/migrate"]
    assert (len(site.list(POD)), site.names(JOB)) == (1, {"migrate"})
    assert site.deploy(release("v2"))["outcome"] == "unchanged"
    helm("upgrade", "shop", release("v3"), "--no-hooks")
    assert statuses(helm) == ["superseded", "superseded", "deployed"]
    assert "it belongs to the Helm release shop" in site.deploy(app(replicas=0))["reason"]


def test_bad_configuration_restarts_a_chart_with_no_checksum_and_helm_takes_it_back(site, chart, helm):
    def release(status):
        return chart(app(main={"envFrom": FROM_SETTINGS}), web_service(), config_map(STATUS=status))

    site.deploy(release("200"))
    result = site.deploy(release("500"))
    assert result["outcome"] == "rolled-back" and "status 500" in result["reason"]
    assert site.get(CONFIG_MAP, "settings")["data"] == {"STATUS": "200"}
    assert statuses(helm)[-1] == "deployed"
    assert site.deploy(release("200"), flags=["--request", "GET /"])["outcome"] == "unchanged"


def test_a_renamed_deployment_is_up_before_helm_deletes_the_old_one(site, chart, helm):
    site.deploy(chart(app(), web_service()))
    renamed = app() | {"metadata": {"name": "front"}}
    done = site.command([chart(renamed, web_service())])
    assert done.exit_code == 0 and "Deployment front goes by blue-green" in done.stdout
    assert site.names(DEPLOYMENT) == {"front"} and len(list(filter(is_active, site.list(POD)))) == 1
    helm(
        "upgrade",
        "shop",
        chart(renamed | {"spec": renamed["spec"] | {"replicas": 0}}, web_service(selector={"a": "b"})),
    )


def test_a_revision_that_a_killed_helm_left_pending_does_not_block_the_next_run(site, chart, helm, interrupt):
    site.deploy(chart(app(replicas=0)))
    new = chart(app(replicas=0, variables={"NEW": 1}))
    with interrupt("judging.judge.Judge.release"):
        site.command([new])
    name = "sh.helm.release.v1.shop.v2"
    record = json.loads(gzip.decompress(b64decode(b64decode(site.get(SECRET, name)["data"]["release"]))))
    record["info"]["status"] = "pending-upgrade"
    packed = b64encode(gzip.compress(json.dumps(record).encode())).decode()
    site.patch(SECRET, name, {"metadata": {"labels": {"status": "pending-upgrade"}}, "stringData": {"release": packed}})

    assert site.deploy(new)["outcome"] == "deployed"
    assert (statuses(helm)[-1], site.variables()) == ("deployed", {"NEW": "1"})


def test_pods_get_the_old_secret_back_when_the_old_chart_follows_an_interrupted_one(site, chart, helm, interrupt):
    def release(status):
        secret = manifest("Secret", "login", stringData={"STATUS": status})
        return chart(app(main={"envFrom": [{"secretRef": {"name": "login"}}]}), web_service(), secret)

    site.deploy(release("200"))
    with interrupt("judging.judge.Judge.release"):
        site.command([release("500")])
    assert site.deploy(release("200"), flags=["--request", "GET /"])["outcome"] == "deployed"


def test_helm_is_not_let_delete_what_is_still_needed(site, chart, helm):
    reader = app(replicas=0, main={"envFrom": [{"secretRef": {"name": "login"}}]})
    helm("install", "shop", chart(reader, web_service(), manifest("Secret", "login")))
    site.create(manifest("Ingress", spec={"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}))
    reason = site.deploy(chart(reader, web_service() | {"metadata": {"name": "front"}}))["reason"]
    assert "there is no Service web" in reason and "needs Secret login" in reason and "Nothing was changed" in reason
    site.patch(SECRET, "login", {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    assert site.deploy(chart(reader, web_service()))["outcome"] == "deployed" and site.get(SECRET, "login")


def test_a_chart_may_rename_its_parts_and_read_configuration_that_is_not_its_own(site, chart, helm):
    def release(name):
        variable = {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "own", "key": name}}}
        reader = app(replicas=0, main={"envFrom": FROM_SETTINGS, "env": [variable]}) | {"metadata": {"name": name}}
        return chart(reader, web_service(), config_map("own", **{name: "1"}), config_map(name))

    site.create(config_map())
    helm("install", "shop", release("web"))
    assert site.deploy(release("front"))["outcome"] == "deployed"


def test_a_chart_that_was_uninstalled_gets_its_install_hooks(site, chart, helm):
    helm("install", "shop", chart(config_map()))
    helm("uninstall", "shop", "--keep-history")
    seed = config_map("seed", {"annotations": {"helm.sh/hook": "pre-install"}})
    assert site.deploy(chart(config_map(), seed))["hooks"] == ["configmap/seed"]


def test_a_killed_run_knows_its_own_upgrade_of_a_chart_that_never_renders_the_same(site, chart, helm, interrupt):
    helm("install", "shop", chart(app(replicas=0, variables={"V": "1"})))
    new = chart(app(replicas=0, variables={"V": "{{ randAlpha 9 }}"}))
    with interrupt("writer.ReleaseWriter._add"):
        site.command([new])
    assert site.deploy(new, flags=["--check=false"])["outcome"] == "rolled-back"
    assert site.variables() == {"V": "1"}

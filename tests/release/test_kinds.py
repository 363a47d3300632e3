"""Encrypted objects and custom kinds, through the commands."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from releve.deploy.release import read_release
from releve.drill.clusters.own_cluster import OwnCluster
from releve.drill.clusters.staging import absent_configuration, staged
from releve.failure import Failure
from releve.model.kinds import DEPLOYMENT
from releve.model.manifests import parse_manifests
from tests.support.drill import deployment, release, service, sleep, text_of
from tests.support.manifests import budget, manifest

CASES = Path(__file__).with_name("cases")
CIPHERTEXT = "ENC[AES256_GCM,data:bWFkZS11cA==,iv:bWFkZS11cA==,tag:bWFkZS11cA==,type:str]"
SOPS = {"sops": {"mac": CIPHERTEXT}}
WEB = deployment(lifecycle=sleep(5), envFrom=[{"secretRef": {"name": "db"}}])
TO_WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


def run(*words, objects=()):
    done = CliRunner().invoke(main, [*map(str, words), "-o", "json"], text_of(*objects), catch_exceptions=False)
    return json.loads(done.stdout)


def faults(*words, objects=()):
    findings = run("check", *(words or ["-"]), objects=objects)["findings"]
    return [(each["rule"], each["object"]) for each in findings if each["severity"] != "note"]


def test_an_argo_rollouts_pods_are_checked_and_planned():
    rollout = CASES / "argo-rollout.yaml"
    assert faults(rollout) == [("no-readiness-probe", "Rollout/web"), ("no-prestop", "Rollout/web")]
    plan = run("plan", "-f", rollout)
    assert plan["deployments"][0]["outcome"] == "completes" and "Rollout web is not followed" in str(plan)


def test_an_argo_rollout_is_drilled_as_a_deployment():
    objects = (each.object for each in parse_manifests((CASES / "argo-rollout.yaml").read_text(), ""))
    read, cluster = release(*objects), OwnCluster({})
    assert [each.stored["spec"]["replicas"] for each in staged(read, read, cluster)[0].of_kind(DEPLOYMENT)] == [2]
    assert "Rollout web is not followed" in cluster.untried[0]


def test_an_encrypted_secret_is_a_note_and_the_plan_goes_on():
    findings = run("check", CASES / "encrypted-secret")["findings"]
    assert {each["severity"] for each in findings} == {"note"} and findings[-1]["rule"] == "encrypted"
    assert run("plan", "-f", CASES / "encrypted-secret")["deployments"][0]["outcome"] == "completes"


@pytest.mark.parametrize(
    "encrypted",
    [
        manifest("Secret", "db", stringData={"key": CIPHERTEXT}, **SOPS),
        manifest("Secret", "db", data={"key": CIPHERTEXT}),
        manifest("Secret", "db", stringData={"key": "<path:kv/data/db#password>"}),
        manifest("Secret", "db", stringData={"key": "ref+vault://kv/db#/password"}),
        manifest("ConfigMap", "db", data={"key": CIPHERTEXT}, **SOPS),
        manifest(CIPHERTEXT, CIPHERTEXT, apiVersion=CIPHERTEXT, **SOPS),
    ],
    ids=["SOPS", "values only", "vault plugin", "vals", "ConfigMap", "every field"],
)
def test_no_tool_takes_ciphertext_for_a_value(encrypted):
    objects = [WEB, service(), encrypted]
    checked = run("check", "-", objects=objects)
    assert not faults(objects=objects) and "encrypted" in [each["rule"] for each in checked["findings"]]
    assert run("plan", "-f", "-", objects=objects)["deployments"][0]["outcome"] == "completes"
    read = release(*objects)
    assert absent_configuration(*staged(read, read, OwnCluster({}))) == ["Secret db"]
    with pytest.raises(Failure, match="is encrypted"):
        read_release(parse_manifests(text_of(*objects), "web.yaml"), None, "default")


def test_a_kind_that_its_operator_decrypts_is_deployed_as_it_is():
    secret = manifest(
        "SopsSecret", apiVersion="isindir.github.com/v1alpha3", spec={"secretTemplates": [{"name": "db"}]}, **SOPS
    )
    assert [each.object for each in read_release(parse_manifests(text_of(secret), ""), None, "default")] == [secret]


def test_an_unknown_kind_is_listed_and_may_be_what_a_service_selects():
    database = manifest("Cluster", "db", apiVersion="postgresql.cnpg.io/v1", spec={})
    assert run("check", "-", objects=[service(), database]) == {"findings": [], "passed_over": ["Cluster db"]}
    assert "Cluster db" in str(run("plan", "-f", "-", objects=[WEB, database])["assumptions"])
    monitor = manifest("ServiceMonitor", apiVersion="monitoring.coreos.com/v1", spec={})
    assert faults(objects=[service(), monitor]) == [("selects-nothing", "Service/web")]


def test_a_scaled_object_is_an_autoscaler():
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 4}
    scaled = manifest("ScaledObject", apiVersion="keda.sh/v1alpha1", spec=spec)
    assert faults(objects=[WEB, scaled, budget(minAvailable=2)]) == [("replicas-with-autoscaler", "Deployment/web")]
    unsized = deployment(spec={"replicas": None})
    assert run("plan", "-f", "-", objects=[unsized, scaled])["deployments"][0]["max_replicas"] == 5


def test_a_deployment_that_another_kind_rolls_out_is_judged_by_that_ones_size_and_not_by_its_own_strategy():
    template = deployment(lifecycle=sleep(5), spec={"replicas": 1, "strategy": {"type": "Recreate"}})
    objects = [template, service(), budget(minAvailable=2)]
    assert len(faults(objects=objects)) == 2
    rollout = manifest("Rollout", apiVersion="argoproj.io/v1alpha1", spec={"replicas": 3, "workloadRef": TO_WEB})
    assert faults(objects=[*objects, rollout]) == []
    canary = manifest("Canary", apiVersion="flagger.app/v1beta1", spec={"targetRef": TO_WEB})
    assert faults(objects=[template, service(selector={"app": "web-primary"}), canary]) == []


def test_a_sealed_secret_that_changes_restarts_no_pod(tmp_path):
    def sealed(value):
        return manifest("SealedSecret", "db", apiVersion="bitnami.com/v1alpha1", spec={"encryptedData": {"key": value}})

    (old := tmp_path / "old.yaml").write_text(text_of(WEB, sealed("a")))
    found = faults("-", "--from", old, objects=[WEB, sealed("b")])
    assert found == [("config-changed-without-restart", "SealedSecret/db")]


def test_a_hook_may_change_what_is_immutable(tmp_path):
    def job(image, **annotations):
        template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]}}
        return manifest("Job", metadata={"name": "job", "annotations": annotations}, spec={"template": template})

    (old := tmp_path / "old.yaml").write_text(text_of(job("myapp:v1")))
    assert faults("-", "--from", old, objects=[job("myapp:v2")]) == [("immutable-field-changed", "Job/job")]
    assert faults("-", "--from", old, objects=[job("myapp:v2", **{"helm.sh/hook": "pre-upgrade"})]) == []


@pytest.mark.parametrize(
    "spec",
    [None, [], {"template": 1}, {"template": {"spec": {"containers": 1}}}, {"template": {"spec": {}}, "replicas": "x"}],
)
@pytest.mark.parametrize(
    "kind", ["argoproj.io/v1alpha1 Rollout", "serving.knative.dev/v1 Service", "keda.sh/v1 ScaledObject"]
)
def test_a_malformed_custom_object_is_no_crash(kind, spec):
    api_version, name = kind.split()
    objects = [manifest(name, apiVersion=api_version, spec=spec), WEB, service()]
    assert faults(objects=objects) == []
    assert CliRunner().invoke(main, ["plan", "-f", "-"], text_of(*objects), catch_exceptions=False).exit_code in (0, 2)


def test_a_knative_container_needs_no_name():
    spec = {"template": {"spec": {"containers": [{"image": "{image}"}]}}}
    assert faults(objects=[manifest("Service", apiVersion="serving.knative.dev/v1", spec=spec)]) == [
        ("unusable-image", "Service/thing")
    ]


def test_no_command_quotes_a_secret_that_the_api_refuses():
    secret = manifest("Secret", "db", stringData={"key": "hunter2 hunter2"})
    leaky = deployment(labels={"password": "x"}, env={"A": "b"}, imagePullPolicy="hunter2 hunter2")
    for command in (["check", "-"], ["plan", "-f", "-"], ["drill", "-f", "-"]):
        output = CliRunner().invoke(main, command, text_of(secret, leaky)).output
        assert "[secret]" in output and "hunter2" not in output

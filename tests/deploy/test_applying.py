import subprocess

import pytest

from releve.deploy.configuration import RESTART_OWED
from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE, REPLICA_SET, SECRET, SERVICE
from releve.release.apply import apply
from tests.support.cluster import RELEVE
from tests.support.manifests import config_map, main_of, manifest, service
from tests.support.releases import FROM_SETTINGS, app, web_service


def idle(**overrides):
    return app(replicas=0, **overrides)


def names_of_variables(site):
    return [each["name"] for each in main_of(site.get(DEPLOYMENT, "web"))["env"]]


def test_it_names_the_cluster_then_applies_in_dependency_order_and_shows_the_waves(site):
    first = site.command([app(replicas=2), web_service(), config_map()]).stdout.splitlines()
    assert first[0].startswith("Deploying to https://") and f"namespace {site.namespace}" in first[0]
    assert first[1:4] == ["configmap/settings created", "service/web created", "deployment/web created"]

    held_back = app(replicas=2, main={"envFrom": [{"configMapRef": {"name": "go"}}]})  # until the wave has been shown
    with subprocess.Popen([*RELEVE, *site.words([held_back])], stdout=subprocess.PIPE, text=True) as second:
        assert any("old 2/2 ●●" in line for line in second.stdout)
        site.ask(lambda client: client.create(config_map(name="go")))
        *lines, verdict = second.stdout.read().splitlines()
    assert any(line.endswith("web  rolled out") for line in lines)
    assert any(line.startswith("Asked web:80 for GET /ready, GET /: 0 of ") for line in lines)
    assert (second.returncode, verdict) == (0, "Deployed: deployment/web configured")
    assert site.get(DEPLOYMENT, "web")["status"]["updatedReplicas"] == 2


def test_one_bad_document_changes_nothing(site):
    site.deploy(config_map(colour="blue"))
    result = site.deploy(config_map(colour="red"), app(replicas=-1), service(typo=1))

    assert result["outcome"] == "failed"
    assert "release.yaml:4: Deployment web is refused" in result["reason"] and "spec.replicas" in result["reason"]
    assert 'unknown field "spec.typo"' in result["reason"]
    assert site.get(CONFIG_MAP, "settings")["data"] == {"colour": "blue"}


def test_objects_in_a_namespace_of_the_same_run_are_tried_before_it_is_made(unmade_site):
    site, namespace = unmade_site, manifest("Namespace", unmade_site.namespace)
    assert "not found" in site.deploy(idle())["reason"]
    assert "spec.replicas" in site.deploy(app(replicas=-1), namespace)["reason"]
    assert site.get(NAMESPACE, site.namespace) is None
    assert site.deploy(idle(), namespace)["outcome"] == "deployed"


def test_a_pod_may_use_an_account_of_the_same_run(site):
    lone = manifest("Pod", "app", spec=app(pod_spec={"serviceAccountName": "runner"})["spec"]["template"]["spec"])
    assert site.deploy(lone)["outcome"] == "failed"
    assert site.deploy(lone, manifest("ServiceAccount", "runner"))["outcome"] == "deployed"


def test_a_kind_that_the_cluster_lacks_is_refused_before_anything_is_written(site):
    result = site.deploy(config_map(), manifest("Widget", "w", apiVersion="example.com/v1"))
    assert 'no matches for kind "Widget"' in result["reason"]
    assert site.get(CONFIG_MAP, "settings") is None


def test_a_refused_secret_is_not_quoted(site):
    secret = manifest("Secret", "login", stringData={"word": "hunter22"})
    site.deploy(secret)
    done = site.command([{**secret, "typo": 1}])
    assert done.exit_code == 1 and "typo" in done.output
    assert "hunter22" not in done.output and "aHVudGVyMjI" not in done.output


def test_an_unchanged_release_rolls_nothing(site):
    both = [{"name": name.lower(), "port": 53, "protocol": name} for name in ("TCP", "UDP")]
    secret = manifest("Secret", "login", stringData={"word": "hello"})
    main = {"envFrom": FROM_SETTINGS, "resources": {"limits": {"cpu": 0.5}}}
    release = (idle(main=main, paused=False), service(type="NodePort", ports=both), config_map(a="1"), secret)
    assert [site.deploy(*release)["outcome"] for _ in range(3)] == ["deployed", "unchanged", "unchanged"]
    assert len(site.list(REPLICA_SET)) == 1
    assert [port["protocol"] for port in site.get(SERVICE, "web")["spec"]["ports"]] == ["TCP", "UDP"]


def test_what_left_the_manifest_goes_and_what_others_set_stays(site):
    site.deploy(idle(variables={"KEPT": 1, "DROPPED": 2}, minReadySeconds=5, metadata={"labels": {"ours": "1"}}))
    site.patch(DEPLOYMENT, "web", {"metadata": {"labels": {"theirs": "1"}}, "spec": {"revisionHistoryLimit": 3}})
    site.deploy(idle(variables={"NEW": 0, "KEPT": 1}, strategy={"type": "Recreate"}))

    stored = site.get(DEPLOYMENT, "web")
    assert names_of_variables(site) == ["NEW", "KEPT"] and "minReadySeconds" not in stored["spec"]
    assert stored["spec"]["strategy"] == {"type": "Recreate"}
    assert (stored["metadata"]["labels"], stored["spec"]["revisionHistoryLimit"]) == ({"theirs": "1"}, 3)


def test_a_key_removed_from_string_data_leaves_the_secret(site):
    for texts in ({"a": "1", "b": "2"}, {"a": "1"}):
        site.deploy(manifest("Secret", "login", stringData=texts))
    assert site.get(SECRET, "login")["data"] == {"a": "MQ=="}


def test_a_config_map_too_large_for_kubectls_record_is_applied_all_the_same(site):
    big = "x" * 400_000
    outcomes = [site.deploy(config_map(**data))["outcome"] for data in ({"a": big, "b": ""}, {"a": big}, {"a": big})]
    assert outcomes == ["deployed", "deployed", "unchanged"]
    assert list(site.get(CONFIG_MAP, "settings")["data"]) == ["a"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_it_takes_turns_with_kubectl_apply(site, flags):
    def release(colour, *variables):
        return idle(variables=dict.fromkeys(variables, "<é&>"), main={"envFrom": FROM_SETTINGS}), config_map(c=colour)

    site.kubectl_apply(*release("blue", "A", "B"), flags=flags)
    site.deploy(*release("red", "A", "C"))
    assert names_of_variables(site) == ["A", "C"]

    again = site.kubectl_apply(*release("red", "A", "C"), flags=flags)
    assert "configured" not in again.stdout and not again.stderr
    assert site.deploy(*release("red", "A", "C"))["outcome"] == "unchanged"
    assert len(site.list(REPLICA_SET)) == 2

    site.kubectl_apply(*release("green", "A", "D"), flags=flags)
    assert names_of_variables(site) == ["A", "D"]
    assert site.deploy(*release("green", "A", "D"))["outcome"] == "unchanged"


def test_changed_configuration_rolls_the_deployments_that_use_it_and_no_other(site):
    def revisions():
        stored = site.list(DEPLOYMENT)
        return {
            each["metadata"]["name"]: each["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
            for each in stored
        }

    def login(word):
        return manifest("Secret", "login", stringData={"word": word})

    web, bystander = idle(main={"envFrom": FROM_SETTINGS}), idle(name="bystander")
    site.deploy(web, bystander, config_map(a="1"), login("a"))
    site.deploy(idle(name="elsewhere", pod_spec={"volumes": [{"name": "v", "secret": {"secretName": "login"}}]}))

    site.deploy(web, bystander, config_map(a="2"), login("a"))
    assert revisions() == {"web": "2", "bystander": "1", "elsewhere": "1"}
    site.deploy(web, bystander, config_map(metadata={"labels": {"only": "metadata"}}, a="2"), login("b"))
    assert revisions() == {"web": "2", "bystander": "1", "elsewhere": "2"}


def test_a_deploy_cut_short_after_its_configuration_rolls_when_it_is_run_again(site, monkeypatch):
    async def until_the_deployment(client, entry, unrecorded):
        if entry.kind is DEPLOYMENT:
            raise KeyboardInterrupt
        return await apply(client, entry, unrecorded)

    web = idle(main={"envFrom": FROM_SETTINGS})
    site.deploy(web, config_map(a="1"))
    with monkeypatch.context() as patched:
        patched.setattr("releve.deploy.writer.apply", until_the_deployment)
        assert site.command([web, config_map(a="2")]).exit_code == 130
    assert (site.get(CONFIG_MAP, "settings")["data"], len(site.list(REPLICA_SET))) == ({"a": "2"}, 1)

    assert [site.deploy(web, config_map(a="2"))["outcome"] for _ in range(2)] == ["deployed", "unchanged"]
    assert len(site.list(REPLICA_SET)) == 2
    assert RESTART_OWED not in site.get(CONFIG_MAP, "settings")["metadata"]["annotations"]


def test_a_paused_deployment_is_not_waited_for(site):
    done = site.command([app(paused=True)])
    assert done.exit_code == 0 and "deployment/web is paused" in done.stdout


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "holds no Kubernetes object"),
        ([config_map(a="1"), config_map(a="2")], "define it differently"),
        ([config_map(metadata={"namespace": "other"})], "names namespace other"),
        ([{"apiVersion": "v1", "kind": "ConfigMap"}], "has no metadata.name"),
        ([config_map(name=7)], "metadata.name must be text"),
    ],
)
def test_unusable_manifests_are_bad_input(site, objects, cause):
    done = site.command(objects)
    assert done.exit_code == 2 and cause in done.stderr

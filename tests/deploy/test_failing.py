import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from releve.model.kinds import CONFIG_MAP, DAEMON_SET, DEPLOYMENT, POD, SECRET, SERVICE, STATEFUL_SET, kind_of
from releve.model.pods import is_ready
from releve.release import obstacles
from tests.support.cluster import eventually
from tests.support.definitions import definition
from tests.support.manifests import config_map, main_of, manifest, service
from tests.support.releases import FROM_SETTINGS, app, job

NEVER_READY = {"READY_AFTER": "never"}
SOON = ("--timeout", "2s")


def serving(site):
    return [pod for pod in site.list(POD) if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]]


@pytest.fixture
def site_with_images(site, request, monkeypatch):
    monkeypatch.setattr("releve.release.obstacles.CONFIGURATION_SECONDS", 1)
    if "DEPLOY_TESTS_KUBECONFIG" in os.environ:
        yield site
        return
    with request.getfixturevalue("container_cluster").scratch_namespace() as kubectl:
        site.kubeconfig, site.namespace = str(kubectl.cluster.kubeconfig), kubectl.namespace
        yield site


def test_a_missing_image_is_reported_and_rolled_back(site_with_images):
    site = site_with_images
    site.deploy(app())
    [before] = serving(site)
    result = site.deploy(app(image="myapp:absent"))

    assert result["outcome"] == "rolled-back" and "ErrImagePull" in result["reason"]
    assert any("myapp:absent" in event for event in result["events"])
    assert main_of(site.get(DEPLOYMENT, "web"))["image"] == "myapp:v1"
    assert [pod["metadata"]["uid"] for pod in serving(site)] == [before["metadata"]["uid"]]
    assert site.deploy(app())["outcome"] == "unchanged"


def test_a_crash_loop_restores_the_template_and_the_configuration_and_waits_until_they_serve(site):
    def release(mode, word, **ports):
        script = 'echo "starting in $MODE mode with $word"; test $MODE = good && exec sleep 600'
        sources = [*FROM_SETTINGS, {"secretRef": {"name": "login"}}]
        main = {"image": "busybox:1.35", "command": ["sh", "-c", script], "envFrom": sources, "readinessProbe": None}
        secret = manifest("Secret", "login", stringData={"word": word})
        return app(main=main, strategy={"type": "Recreate"}), config_map(MODE=mode), secret, service(**ports)

    site.deploy(*release("good", "first"))
    template = site.get(DEPLOYMENT, "web")["spec"]["template"]
    result = site.deploy(*release("bad", "hunter22", ports=[{"port": 81}]))

    assert result["outcome"] == "rolled-back" and "CrashLoopBackOff" in result["reason"]
    assert list(result["logs"].values()) == [["starting in bad mode with [secret]"]]
    assert site.get(DEPLOYMENT, "web")["spec"]["template"] == template
    assert site.get(CONFIG_MAP, "settings")["data"] == {"MODE": "good"}
    assert site.get(SECRET, "login")["data"] == {"word": "Zmlyc3Q="}
    assert site.get(SERVICE, "web")["spec"]["ports"][0]["port"] == 80
    assert len(serving(site)) == 1


def test_a_refused_pod_is_reported_and_rolled_back(site):
    site.deploy(app())
    result = site.deploy(app(pod_spec={"serviceAccountName": "absent"}, replicas=2))
    assert result["outcome"] == "rolled-back" and 'serviceaccount "absent" not found' in result["reason"]
    assert site.get(DEPLOYMENT, "web")["spec"]["replicas"] == 1


def test_a_first_release_that_cannot_mount_a_volume_has_nothing_to_return_to(site_with_images):
    site = site_with_images
    mounted = app(
        pod_spec={"volumes": [{"name": "v", "configMap": {"name": "settings"}}]},
        main={"volumeMounts": [{"name": "v", "mountPath": "/settings"}]},
    )
    result = site.deploy(mounted)
    assert result["outcome"] == "failed"
    assert "FailedMount" in result["reason"] and "no earlier version" in result["reason"]


@pytest.mark.parametrize(
    ("volume", "cause"),
    [
        ({"persistentVolumeClaim": {"claimName": "absent"}}, 'persistentvolumeclaim "absent" not found'),
        ({"hostPath": {"path": "/absent/folder", "type": "Directory"}}, "hostPath type check failed"),
    ],
    ids=["claim", "host path"],
)
def test_a_missing_volume_stops_the_deploy_before_its_timeout(site_with_images, volume, cause):
    mounted = app(
        pod_spec={"volumes": [{"name": "v", **volume}]}, main={"volumeMounts": [{"name": "v", "mountPath": "/data"}]}
    )
    reason = site_with_images.deploy(mounted, flags=("--timeout", "55s"))["reason"]
    assert "cannot roll out" in reason and cause in reason


def test_a_missing_variable_is_reported_and_rolled_back(site, monkeypatch):
    monkeypatch.setitem(obstacles._PATIENCE, "CreateContainerConfigError", 1)
    site.deploy(app(), config_map(a="1"))
    variable = {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "b"}}}
    result = site.deploy(app(main={"env": [variable]}))
    assert result["outcome"] == "rolled-back" and "couldn't find key b" in result["reason"]


def test_an_error_that_passes_does_not_fail_the_deploy(site):
    def mend():
        eventually(lambda: "CreateContainerConfigError" in str(site.list(POD)))
        site.ask(lambda client: client.create(config_map()))

    with ThreadPoolExecutor() as pool:
        mending = pool.submit(mend)
        assert site.deploy(app(main={"envFrom": FROM_SETTINGS}))["outcome"] == "deployed"
        mending.result()


def test_a_release_that_never_becomes_ready_times_out(site):
    site.deploy(app(main={"envFrom": [{"configMapRef": {"name": "settings", "optional": True}}]}))
    result = site.deploy(app(main={"envFrom": FROM_SETTINGS}), config_map(**NEVER_READY), flags=SOON)
    assert result["outcome"] == "rolled-back" and "timed out after 2s" in result["reason"]
    assert site.get(CONFIG_MAP, "settings") is None


def test_no_rollback_leaves_the_failed_release_and_the_next_one_replaces_it(site):
    site.deploy(app())
    result = site.deploy(app(variables=NEVER_READY, progressDeadlineSeconds=2), flags=["--no-rollback"])
    assert result["outcome"] == "failed" and "ProgressDeadlineExceeded" in result["reason"]
    assert "env" in main_of(site.get(DEPLOYMENT, "web"))
    assert site.deploy(app())["outcome"] == "deployed"


def test_someone_elses_newer_release_is_not_rolled_back(site):
    def overtake():
        eventually(lambda: "env" in main_of(site.get(DEPLOYMENT, "web")))
        site.patch(DEPLOYMENT, "web", {"spec": app(image="myapp:v2")["spec"]})

    site.deploy(app())
    with ThreadPoolExecutor() as pool:
        pool.submit(overtake)
        result = site.deploy(app(variables=NEVER_READY))
    assert result["outcome"] == "failed" and "someone else has changed deployment/web" in result["reason"]
    assert main_of(site.get(DEPLOYMENT, "web"))["image"] == "myapp:v2"


@pytest.mark.parametrize("created", [config_map(), manifest("Secret", "settings")], ids=["ConfigMap", "Secret"])
def test_a_rollback_keeps_new_configuration_that_the_old_template_requires(site, created):
    source = {"ConfigMap": "configMapRef", "Secret": "secretRef"}[created["kind"]]
    reading = {"envFrom": [{source: {"name": "settings"}}]}
    site.deploy(app(main=reading, replicas=0))
    result = site.deploy(app(main=reading, pod_spec={"serviceAccountName": "absent"}), created)
    assert result["outcome"] == "rolled-back" and result["restored"] == ["deployment/web"]
    assert site.get(kind_of(created), "settings")


def test_a_rollback_removes_what_only_the_new_pods_read_and_a_first_release_stays(site):
    def release(name, **pod_spec):
        return app(main={"envFrom": [{"configMapRef": {"name": name}}]}, pod_spec=pod_spec), config_map(name)

    assert site.deploy(*release("first"), flags=["--check=false"])["outcome"] == "failed"
    result = site.deploy(*release("second", serviceAccountName="absent"), config_map("for-an-operator"))
    assert (result["outcome"], site.names(CONFIG_MAP)) == ("rolled-back", {"first", "for-an-operator"})


def test_a_rollback_takes_back_the_custom_kinds_that_start_no_pod_and_names_the_others(site):
    kinds = [("traefik.io", "IngressRoute"), ("bitnami.com", "SealedSecret"), ("rollback.test", "Database")]

    def custom(name, value):
        return [manifest(kind, name, apiVersion=f"{group}/v1", spec={"value": value}) for group, kind in kinds]

    def values(name):
        async def ask(client):
            return [await client.find(*await client.locate(each)) for each in custom(name, None)]

        return [each and each["spec"]["value"] for each in site.ask(ask)]

    site.deploy(app(replicas=0), *(definition(kind=kind, group=group) for group, kind in kinds), *custom("kept", 1))
    result = site.deploy(app(replicas=0), *custom("kept", 2), *custom("added", 2), job("smoke", "false"))
    assert (values("kept"), values("added")) == ([1, 1, 2], [None, 2, 2])
    assert "These keep what the release wrote: database/kept." in result["reason"]

    notes = " ".join(site.deploy(app(replicas=0), *custom("kept", 3))["unverified"])
    assert "IngressRoute kept was not tried" in notes and "pods are not restarted for SealedSecret kept" in notes


def test_a_secret_that_only_the_cluster_holds_is_hidden_in_the_log(site):
    secret = manifest("Secret", "db", stringData={"URL": "postgres://shop:s3cr3t%21@db/shop"})
    site.ask(lambda client: client.create(secret))
    script = "echo $URL; echo 'bad password s3cr3t!'; printf %s $URL | base64; exec sleep 600"
    main = {"image": "busybox:1.35", "command": ["sh", "-c", script], "envFrom": [{"secretRef": {"name": "db"}}]}
    result = site.deploy(app(main=main), flags=("--timeout", "3s"))
    assert list(result["logs"].values()) == [["[secret]", "bad password [secret]", "[secret]"]]


@pytest.mark.parametrize("kind", [STATEFUL_SET, DAEMON_SET], ids=lambda kind: kind.name)
def test_other_workloads_that_cannot_start_are_rolled_back(site, kind):
    def workload(**main):
        obj = app(main=main) | {"kind": kind.name}
        del obj["spec"]["replicas"]
        return obj

    assert site.deploy(workload())["outcome"] == "deployed"
    count = len(serving(site))
    result = site.deploy(workload(envFrom=FROM_SETTINGS), flags=("--timeout", "4s"))
    assert result["outcome"] == "rolled-back" and f"{kind.name.lower()}/web" in result["reason"]
    assert "envFrom" not in main_of(site.get(kind, "web")) and len(serving(site)) == count > 0


def test_a_job_that_fails_fails_the_deploy_and_a_delete_hook_is_not_applied(site):
    result = site.deploy(job("migrate", "echo no table; exit 1"), job("wipe", "true", {"helm.sh/hook": "pre-delete"}))
    assert result["outcome"] == "failed" and "BackoffLimitExceeded" in result["reason"]
    assert result["applied"] == ["job/migrate created"] and list(result["logs"].values()) == [["no table"]]

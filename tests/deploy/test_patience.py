import pytest

from releve.model.kinds import POD, QUOTA
from releve.release.obstacles import crashes_of
from tests.support.cluster import eventually
from tests.support.manifests import config_map, manifest
from tests.support.releases import app, job

SOON = ["--timeout=3s", "--no-rollback"]


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr("releve.release.workloads.QUOTA_SECONDS", 1)
    monkeypatch.setattr("releve.release.obstacles._NEW_NODE_SECONDS", 0.2)


def test_the_release_that_ends_an_outage_is_not_blamed_for_earlier_crashes(site, monkeypatch):
    monkeypatch.setattr("releve.release.obstacles._CRASHES_IN_A_LOOP", 1)
    script = 'test "$MODE" = good && exec sleep 600'
    optional = [{"configMapRef": {"name": "settings", "optional": True}}]
    main = {"image": "busybox:1.35", "command": ["sh", "-c", script], "envFrom": optional, "readinessProbe": None}
    site.create(app(main=main))
    [pod] = eventually(lambda: [pod for pod in site.list(POD) if crashes_of(pod)])
    # The cause lies outside its template and its configuration, as it would in a NetworkPolicy or a database.
    site.create(config_map(MODE="good"))
    assert site.deploy(app(main=main), config_map("unrelated"))["outcome"] == "deployed"
    assert site.pods() == {pod["metadata"]["name"]}


def test_a_quota_is_waited_for_while_a_stopping_pod_holds_it_and_no_longer(site):
    slow = {
        "main": {"lifecycle": {"preStop": {"sleep": {"seconds": 3}}}},
        "pod_spec": {"terminationGracePeriodSeconds": 5},
    }
    one_by_one = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    site.create(manifest("ResourceQuota", "pods", spec={"hard": {"pods": "1"}}))
    eventually(lambda: site.get(QUOTA, "pods").get("status"))
    site.deploy(app(strategy=one_by_one, **slow))
    assert site.deploy(app(strategy=one_by_one, image="myapp:v2"))["outcome"] == "deployed"
    result = site.deploy(app(strategy=one_by_one, image="myapp:v2", replicas=2))
    assert result["outcome"] == "rolled-back" and "cannot roll out" in result["reason"] and "quota" in result["reason"]


def test_a_pod_with_no_node_is_waited_for_until_an_autoscaler_declines_it(site):
    def decline():
        [pod] = site.list(POD)
        about = {"kind": "Pod", "apiVersion": "v1"} | {
            name: pod["metadata"][name] for name in ("name", "namespace", "uid")
        }
        site.create(manifest("Event", "declined", involvedObject=about, reason="NotTriggerScaleUp"))

    homeless = app(pod_spec={"nodeSelector": {"pool": "absent"}})
    assert "timed out after 3s" in site.deploy(homeless, flags=SOON)["reason"]
    decline()
    assert "cannot roll out" in site.deploy(homeless)["reason"]


def test_a_hook_waits_for_a_node_too(site):
    hook = job("migrate", "true", {"helm.sh/hook": "pre-install"})
    hook["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "absent"}
    assert "did not end within 2s" in site.deploy(hook, flags=["--timeout=2s"])["reason"]

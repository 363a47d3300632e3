import os

import pytest

from releve.model.kinds import DEPLOYMENT
from tests.support.cluster import RELEVE, run
from tests.support.releases import app, job, labelled, web_service


def test_a_version_that_is_ready_but_answers_worse_is_rolled_back(site, monkeypatch):
    monkeypatch.setattr("releve.deploy.judging.sampling.WARMING_SECONDS", 0.2)
    monkeypatch.setattr("releve.deploy.judging.sampling.SLOWER_BY", 0.3)
    site.deploy(app(), web_service())
    for variables, cause in [
        ({"STATUS": 500}, "GET / on Service web, port 80 gets status 500"),
        ({"FAIL_EVERY": 4}, "gets status 500: the new pods failed"),
        ({"DELAY": 1.5}, "takes the new pods 1."),
    ]:
        result = site.deploy(app(variables=variables), web_service())
        assert result["outcome"] == "rolled-back" and cause in result["reason"]
        assert site.variables() == {}


def test_a_path_that_was_turned_down_must_not_begin_to_fail(site):
    assert site.deploy(app(variables={"STATUS": 401}), web_service())["outcome"] == "deployed"
    assert site.deploy(app(variables={"STATUS": 500}), web_service())["outcome"] == "rolled-back"


def test_a_bad_workload_is_not_hidden_by_the_other_pods_behind_its_service(site):
    def release(**variables):
        stable, trial = app("stable", replicas=2), app(variables=variables)
        return labelled(stable, tier="front"), labelled(trial, tier="front"), web_service(selector={"tier": "front"})

    site.deploy(*release())
    assert site.deploy(*release(FAIL_EVERY=4))["outcome"] == "rolled-back"


def test_a_workload_that_stays_fails_the_release_by_its_second_crash(site, tmp_path):
    if "DEPLOY_TESTS_KUBECONFIG" in os.environ:
        pytest.skip("its pods share a file of this machine")
    (schema := tmp_path / "schema").touch()
    script = f"while test -e {schema}; do sleep 0.2; done; sleep 2; exit 1"
    worker = app("worker", "busybox:1.35", main={"command": ["sh", "-c", script], "readinessProbe": None})
    site.deploy(worker, app(replicas=0))
    migration = job("migrate", f"rm {schema}", {"helm.sh/hook": "post-upgrade"})
    result = site.deploy(worker, app(), migration, flags=["--bake=8s"])
    assert result["outcome"] == "rolled-back" and result["reason"].startswith("pod/worker-")


def test_the_crashes_of_a_job_with_the_same_labels_are_not_a_workloads(site, tmp_path):
    flaky = job("warm", f"test -e {tmp_path}/ran || ! touch {tmp_path}/ran", {"helm.sh/hook": "post-install"})
    flaky["spec"]["backoffLimit"] = 3
    flaky["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"
    flaky["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
    assert "Deployed" in run([*RELEVE, *site.words([app(), flaky]), "--timeout=10m"], timeout=60).stdout


def test_a_version_that_crashes_after_it_was_ready_is_rolled_back(site):
    site.deploy(app())
    result = site.deploy(app(variables={"CRASH_AFTER": 4}), flags=["--bake=30s"])
    assert result["outcome"] == "rolled-back" and "crashed after it had started" in result["reason"]


def test_a_crash_between_the_rollout_and_the_bake_is_waited_for_again(site):
    site.deploy(app(replicas=0))
    slow_hook = job("warm", "sleep 3", {"helm.sh/hook": "post-upgrade"})
    result = site.deploy(app(variables={"CRASH_AFTER": 3}), slow_hook)
    assert result["outcome"] == "rolled-back" and "crashed after it had started" in result["reason"]


def test_a_wrong_liveness_probe_is_waited_for_beyond_the_bake(site):
    def probed(path):
        probe = {"httpGet": {"path": path, "port": "http"}, "initialDelaySeconds": 5, "periodSeconds": 1}
        return app(main={"livenessProbe": probe | {"failureThreshold": 1, "timeoutSeconds": 3}})

    assert site.deploy(probed("/health"))["outcome"] == "deployed"
    result = site.deploy(probed("/helth"))
    assert result["outcome"] == "rolled-back" and any("Liveness probe failed" in each for each in result["events"])


def test_a_release_that_was_left_failed_excuses_no_error_of_the_next(site):
    releases = [{"STATUS": 500}, {"STATUS": 500}, {"STATUS": 500, "TRY": 2}, {"STATUS": 500, "TRY": 3}, {}]
    outcomes = [site.deploy(app(variables=each), web_service())["outcome"] for each in releases]
    assert outcomes == ["failed", "failed", "rolled-back", "rolled-back", "deployed"]


def test_a_slow_start_with_no_readiness_probe_is_waited_for(site, monkeypatch):
    monkeypatch.setattr("releve.deploy.rollouts.UNPROBED_SECONDS", 0)
    slow = app(variables={"START_DELAY": 3}, main={"readinessProbe": None})
    result = site.deploy(slow, web_service())
    assert (result["outcome"], result["unverified"]) == ("deployed", [])


@pytest.mark.parametrize("headers", ["", " -H 'Authorization: Bearer ${WORD}'"], ids=["proxied", "tunnelled"])
def test_the_users_requests_and_checks_hold_for_an_unchanged_release_too(site, monkeypatch, headers):
    def outcome(*flags):
        result = site.deploy(app(), web_service(), flags=flags)
        assert "hunter22" not in str(result)
        return result["outcome"], result["reason"].partition("\n")[0].partition(":")[0]

    monkeypatch.setenv("WORD", "hunter22")
    assert outcome("--request", f"POST /health{headers}")[0] == "deployed"
    assert outcome("--request", f"GET /no{headers}") == ("failed", "GET /no on Service web, port 80 gets status 404")
    assert outcome("--check", "exit 3") == ("failed", "--check exited with status 3")
    assert outcome("--check", f"test $RELEVE_NAMESPACE = {site.namespace}")[0] == "unchanged"


def test_a_check_that_fails_rolls_back_and_shows_its_output(site):
    site.deploy(app(replicas=0))
    result = site.deploy(app(replicas=0, image="myapp:v2"), flags=["--check", "echo no cart; false"])
    assert (result["outcome"], result["logs"]) == ("rolled-back", {"--check": ["no cart"]})


def test_a_release_that_someone_replaces_during_the_bake_is_not_called_deployed(site, monkeypatch):
    async def overtake(judge, rolled):
        patch = {"spec": {"template": {"metadata": {"annotations": {"by": "hand"}}}}}
        await judge._client.patch(DEPLOYMENT, (site.namespace, "web"), patch)

    monkeypatch.setattr("releve.deploy.judging.judge.Judge.release", overtake)
    result = site.deploy(app(replicas=0))
    assert result["outcome"] == "failed" and "someone else has changed deployment/web" in result["reason"]

import os

import pytest

from releve.model.kinds import JOB
from tests.support.manifests import config_map
from tests.support.releases import FROM_SETTINGS, app, job, web_service

HELM = "helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"
ARGO = "argocd.argoproj.io/hook", "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/hook-delete-policy"


def hook(name, *annotations, script="true", words=HELM):
    return job(name, script, dict(zip(words, annotations, strict=False)))


@pytest.mark.parametrize(
    ("words", "pre", "post", "never", "tidy"),
    [
        (HELM, "pre-upgrade", "post-upgrade", "test", "hook-succeeded"),
        (ARGO, "PreSync", "PostSync", "PostDelete", "HookSucceeded"),
    ],
    ids=["Helm", "Argo CD"],
)
def test_hooks_run_by_weight_around_the_workloads_and_again_in_the_next_release(site, words, pre, post, never, tidy):
    def release(tag):
        hooks = [("warm", post), ("a-migrate", pre, "5"), ("b-back-up", pre, "-1", tidy), ("wipe", never)]
        return app(image=f"myapp:{tag}", replicas=0), *(
            hook(*each, script=f"echo {tag}", words=words) for each in hooks
        )

    site.deploy(app(replicas=0))
    lines = site.command(release("v2")).stdout.splitlines()
    assert [line for line in lines if line.endswith(("succeeded", " configured"))][:4] == [
        "hook job/b-back-up succeeded",
        "hook job/a-migrate succeeded",
        "deployment/web configured",
        "hook job/warm succeeded",
    ]
    assert site.names(JOB) == {"a-migrate", "warm"}
    assert site.deploy(*release("v3"))["hooks"] == ["job/b-back-up", "job/a-migrate", "job/warm"]


def test_a_failed_pre_hook_changes_nothing_and_a_failed_post_hook_rolls_back(site):
    site.deploy(app(replicas=0))
    new = app(replicas=0, variables={"NEW": 1})
    result = site.deploy(new, hook("migrate", "pre-upgrade", script="echo no table; false"))
    assert (result["outcome"], result["applied"], list(result["logs"].values())) == ("failed", [], [["no table"]])

    result = site.deploy(new, hook("migrate", "pre-upgrade"), hook("smoke", "post-upgrade", script="false"))
    assert (result["outcome"], site.variables()) == ("rolled-back", {})
    assert "These hooks ran, and are not undone: job/migrate, job/smoke." in result["reason"]


def test_a_rollback_says_if_a_hook_has_broken_the_previous_release(site, tmp_path):
    if "DEPLOY_TESTS_KUBECONFIG" in os.environ:
        pytest.skip("the hook and the pod share a file of this machine")
    column = tmp_path / "column"
    column.touch()
    reading = {"NEEDS_FILE": column}
    site.deploy(app(variables=reading), web_service())
    dropping = hook("migrate", "pre-upgrade", script=f"rm {column}")
    result = site.deploy(app(variables=reading, image="myapp:v2"), web_service(), dropping)
    assert "the previous release fails too: GET / on Service web, port 80 gets status 500" in result["reason"]


def test_a_plain_job_that_failed_runs_again_and_one_that_cannot_change_is_refused_in_few_words(site):
    site.deploy(app(replicas=0))
    for _ in range(2):
        assert site.deploy(app(replicas=0), job("seed", "false"))["outcome"] == "rolled-back"
    assert site.deploy(app(replicas=0), job("seed", "true"))["outcome"] == "deployed"
    reason = site.deploy(app(replicas=0), job("seed", "echo"))["reason"]
    assert "field is immutable" in reason and len(reason.partition("Job seed")[2]) < 200


def test_configuration_that_a_hook_changes_under_running_pods_is_not_verified(site):
    def release(value):
        hook = config_map(metadata={"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}}, A=value)
        return app(replicas=0, main={"envFrom": FROM_SETTINGS}), hook

    note = "pods are not restarted for ConfigMap settings, which is a hook"
    assert [note in site.deploy(*release(value))["unverified"] for value in "112"] == [False, False, True]

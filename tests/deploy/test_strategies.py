import re

import pytest

from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET, SERVICE
from releve.model.pods import is_finished
from releve.release.apply import apply
from releve.release.staging import is_copy
from tests.support.manifests import config_map, manifest
from tests.support.releases import FROM_SETTINGS, app, labelled, web_service

STRATEGIES = pytest.mark.parametrize("strategy", ["canary", "blue-green"])


def release(**settings):
    """Its size is an autoscaler's, and a budget allows no disruption."""
    web = app(main={"envFrom": FROM_SETTINGS})
    del web["spec"]["replicas"]
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    return (
        web,
        web_service(),
        config_map(**settings),
        manifest(
            "HorizontalPodAutoscaler",
            "web",
            spec={"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 2},
        ),
        manifest(
            "PodDisruptionBudget",
            "web",
            spec={"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0},
        ),
    )


@pytest.fixture
def running(site):
    site.deploy(*release(STATUS="200"))
    site.patch(DEPLOYMENT, "web", {"spec": {"replicas": 2}})  # as the autoscaler will
    site.deploy(*release(STATUS="200"))
    return site


def assert_nothing_is_left_over(site):
    assert site.names(DEPLOYMENT, SERVICE, CONFIG_MAP, SECRET) == {"web", "settings"}
    assert site.get(SERVICE, "web")["spec"]["selector"] == {"app": "web"}
    assert (site.get(DEPLOYMENT, "web")["spec"]["replicas"], len(site.pods())) == (2, 2)


@STRATEGIES
def test_a_bad_version_is_stopped_with_the_old_pods_untouched(running, strategy):
    pods, settings = running.pods(), running.get(CONFIG_MAP, "settings")
    result = running.deploy(*release(STATUS="500"), flags=["--strategy", strategy])
    assert result["outcome"] == "rolled-back" and "status 500" in result["reason"]
    assert (running.pods(), running.get(CONFIG_MAP, "settings")) == (pods, settings)
    assert_nothing_is_left_over(running)


@pytest.mark.parametrize(
    ("strategy", "shown"),
    [
        ("canary", ["canary at 10%  web:80  new 1 pod (33%)", "canary at 50%  web:80  new 2 pods (50%)"]),
        (
            "blue-green",
            ["new pods out of service  web:80  new 2 pods", "new pods take all traffic  web:80  new 2 pods"],
        ),
    ],
)
def test_a_good_version_is_shown_step_by_step_and_no_old_pod_sees_its_configuration(
    running, monkeypatch, strategy, shown
):
    readers = []

    async def noting_readers(client, entry, unrecorded):
        if entry.kind is CONFIG_MAP:
            readers.extend(await client.list(POD, running.namespace))
        return await apply(client, entry, unrecorded)

    monkeypatch.setattr("releve.deploy.writer.apply", noting_readers)
    done = running.command(release(STATUS="200", NEW="1"), "--strategy", strategy)

    assert done.exit_code == 0, done.output
    figures = r"\d+/\d+ failed, p50 \d+ ms, p95 \d+ ms"
    assert all(re.search(rf"{re.escape(each)}.*: {figures}   old 2 pods.*: {figures}", done.stdout) for each in shown)
    assert len(readers) >= 2 and all(is_copy(pod) or is_finished(pod) for pod in readers)
    assert_nothing_is_left_over(running)
    assert running.deploy(*release(STATUS="200", NEW="1"))["outcome"] == "unchanged"


@pytest.mark.parametrize("moment", ["judging.judge.Judge.copies", "writer.ReleaseWriter.write_all_but"])
def test_an_interrupted_blue_green_is_undone_by_the_old_release(running, interrupt, moment):
    with interrupt(moment):
        assert running.command(release(STATUS="200", NEW="1"), "--strategy=blue-green").exit_code == 130
    assert "web-releve-next" in running.names(DEPLOYMENT)
    assert running.command(release(STATUS="200")).exit_code == 0
    assert_nothing_is_left_over(running)


def test_a_deployment_whose_selector_matches_anothers_pods_is_copied_all_the_same(site):
    worker = app("worker", selector={"matchLabels": {"role": "worker"}})
    others = labelled(worker, app="web", role="worker"), web_service(selector={"role": "web"})
    site.deploy(labelled(app(), role="web"), *others)
    result = site.deploy(labelled(app(variables={"STATUS": 500}), role="web"), *others, flags=["--strategy=canary"])
    assert result["outcome"] == "rolled-back" and not result["applied"]


def test_a_workload_that_cannot_be_copied_rolls_by_its_own_strategy_and_that_is_said(site):
    site.deploy(app(strategy={"type": "Recreate"}))
    result = site.deploy(app(strategy={"type": "Recreate"}, image="myapp:v2"), flags=["--strategy=canary"])
    assert result["outcome"] == "deployed" and "Recreate forbids two versions at once" in result["unverified"][0]


@pytest.mark.parametrize(
    "flags",
    [
        ["--steps=10"],
        ["--strategy=canary", "--steps=50,10"],
        ["--strategy=canary", "--steps=0"],
        ["--query=up"],
        ["--check="],
    ],
)
def test_flags_that_make_no_sense_are_bad_input(site, flags):
    assert site.command([app()], *flags).exit_code == 2

"""Plans of StatefulSets and DaemonSets, and of a chart that has the other workloads too."""

import json

import pytest

from releve.model.manifests import parse_manifests
from releve.plan.run import plan
from releve.plan.settings import Settings
from tests.e2e.parity import recordings
from tests.e2e.parity.workloads import daemon_set as daemon_scenarios
from tests.plan.manifests import ANTI_AFFINITY, SIZED, summary, web
from tests.support.manifests import manifest
from tests.support.sets import DATA


def stateful(image="web:1", **options):
    return web(image, **options) | {"kind": "StatefulSet"}


def daemon(image="web:1", **options):
    made = web(image, **options) | {"kind": "DaemonSet"}
    del made["spec"]["replicas"]
    return made


def limits(**fields):
    return {"updateStrategy": {"rollingUpdate": fields}}


def with_data(storage_class):
    return {"volumeClaimTemplates": [DATA | {"spec": DATA["spec"] | {"storageClassName": storage_class}}]}


SURGE = limits(maxSurge=1, maxUnavailable=0)
HOST_PORT = {"ports": [{"containerPort": 80, "hostPort": 80}]}


def test_a_stateful_set_is_drawn_one_pod_at_a_time(invoke):
    lines = invoke([stateful("web:2", replicas=2)], [stateful(replicas=2)]).stdout.splitlines()
    assert lines[0] == "StatefulSet web: completes in 5s"
    assert [line.split()[-1] for line in lines[5:11]] == ["oo", "o.", "o+", "#.", "#+", "##"]


@pytest.mark.parametrize(
    ("make", "options", "expected"),
    [
        (stateful, with_data("ssd") | {"pod": ANTI_AFFINITY, "replicas": 5}, ("completes", 5, 4)),
        (stateful, {"minReadySeconds": 30}, ("completes", 3, 2)),
        (stateful, limits(partition=3), ("no-rollout", 3, 3)),
        (stateful, {"updateStrategy": {"type": "OnDelete"}}, ("no-rollout", 3, 3)),
        (daemon, {"main": HOST_PORT}, ("completes", 3, 2)),
        (daemon, SURGE, ("completes", 4, 3)),
        (daemon, {"updateStrategy": {"type": "OnDelete"}}, ("no-rollout", 3, 3)),
    ],
)
def test_a_new_image(forecast, make, options, expected):
    assert summary(forecast([make("web:2", **options)], [make(**options)])) == expected


def test_a_partition_is_said_to_keep_old_pods(invoke):
    printed = invoke([stateful("web:2", **limits(partition=2))], [stateful()]).stdout
    assert "completes" in printed and "keeps 2 of its pods at the old revision" in printed


@pytest.mark.parametrize(
    ("new", "old", "flags", "reason"),
    [
        ([stateful()], None, ["--never-ready"], "never become ready"),
        ([daemon()], None, ["--never-ready"], "never become ready"),
        ([daemon(main=HOST_PORT, **SURGE)], None, [], "didn't have free ports"),
        ([daemon(main=SIZED, **SURGE)], None, ["--node-cpu", "500m"], "Insufficient cpu"),
        ([stateful(replicas=4, pod=ANTI_AFFINITY)], [web()], ["--nodes", "3"], "anti-affinity"),
        ([stateful(), manifest("ResourceQuota", "few", spec={"hard": {"pods": "4"}})], [web()], [], "exceeded quota"),
        ([stateful(name="w" * 55)], [web()], [], "no more than 63"),
        (
            [stateful(pod={"securityContext": {"sysctls": [{"name": "kernel.sem", "value": "1"}]}})],
            [web()],
            [],
            "sysctl",
        ),
    ],
)
def test_stalls_say_why(forecast, new, old, flags, reason):
    stalled = forecast(new, old, *flags)
    assert stalled["outcome"] == "stalls" and reason in stalled["reason"]


@pytest.mark.parametrize("change", [with_data("hdd"), with_data("ssd") | {"serviceName": "other"}])
def test_a_change_to_an_immutable_field_is_refused(forecast, change):
    refused = forecast([stateful(**change)], [stateful(**with_data("ssd"))])
    assert summary(refused) == ("refused", 3, 3) and "updates to statefulset spec" in refused["reason"]


def test_workloads_of_one_name_are_told_apart_and_jobs_are_not_run(invoke):
    template = {"spec": web()["spec"]["template"]["spec"] | {"restartPolicy": "Never"}}
    job = manifest("Job", "migrate", spec={"template": template})
    job["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    nightly = job | {"kind": "CronJob", "metadata": {"name": "nightly"}}
    nightly["spec"] = {"schedule": "* * * * *", "jobTemplate": {"spec": job["spec"]}}
    for_tests = web(name="mock") | {"metadata": {"name": "mock", "annotations": {"helm.sh/hook": "test"}}}
    result = json.loads(invoke([web(), stateful(), daemon(), job, nightly, for_tests], None, "-o", "json").stdout)
    outcomes = {each["kind"]: each["outcome"] for each in result["deployments"] if each["name"] == "web"}
    assert outcomes == dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet"), "completes")
    assert len(result["deployments"]) == 3
    assert all(said in "".join(result["assumptions"]) for said in ("Job migrate", "take no room: CronJob"))


@pytest.mark.parametrize(
    "scenario",
    [each for each in daemon_scenarios.SCENARIOS if each.steps == daemon_scenarios.ROLL],
    ids=lambda each: each.name,
)
def test_a_daemon_set_has_the_peak_and_the_floor_that_kubernetes_had(scenario):
    moves = [", ".join(move["nodes"]).split(", ") for move in recordings.load("daemon_set")[scenario.name]]
    new, old = (parse_manifests(json.dumps(daemon(image, **scenario.spec)), "f.json") for image in ("a:2", "a:1"))
    [planned] = plan(new, old, Settings(nodes=daemon_scenarios.NODES)).forecasts
    floor = min(sum("unready" not in pod for pod in pods) for pods in moves)
    assert (planned.max_replicas, planned.min_available) == (max(map(len, moves)), floor)

import json

import pytest

from tests.plan.manifests import ANTI_AFFINITY, SIZED, probe, summary, web
from tests.support.manifests import claim, manifest


def test_the_waves_are_drawn(invoke):
    lines = invoke([web("web:2", replicas=2)], [web(replicas=2)], "--start-time", "4s").stdout.splitlines()
    assert lines[:14] == [
        "web: completes in 9s",
        "  A new revision, because of:",
        "    spec.containers[app].image (web:1 to web:2)",
        "",
        "      time   old   new  available",
        "    before     2     0          2  oo",
        "        0s     2     1          2  oo+",
        "      4.5s     1     2          2  o#+.",
        "      5.5s     1     2          2  o#+",
        "        9s     0     2          2  ##.",
        "       10s     0     2          2  ##",
        "",
        "  Most replicas     3 (4 pods, with those that terminate)",
        "  Fewest available  2",
    ]


def test_a_name_can_neither_command_the_terminal_nor_start_a_line(invoke):
    printed = invoke([web(name="a\x1b[2J\nweb: completes")]).stdout
    assert printed.startswith("a\\x1b[2J web: completes: refused") and "\nweb" not in printed


def test_a_long_and_wide_rollout_is_drawn_in_brief(invoke):
    lines = invoke([web(replicas=60, strategy={"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}})]).stdout
    assert "a mark is up to 2 pods" in lines and "more steps" in lines and len(lines.splitlines()) < 45


def test_without_an_old_release_the_plan_is_of_a_restart(forecast):
    restart = forecast([web()])
    assert summary(restart) == ("completes", 4, 3) and "rollout restart" in restart["assumptions"]


def test_the_peak_of_requests_counts_pods_that_terminate(forecast):
    lingering = forecast(
        [web(main=SIZED | {"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 20"]}}}})]
    )
    assert (lingering["max_pods"], lingering["peak_cpu"], lingering["peak_memory"]) == (6, 3000, 6 << 30)


def test_the_duration_follows_probes_and_min_ready_seconds(forecast):
    slow = web(main={"readinessProbe": probe(periodSeconds=10)}, minReadySeconds=30, replicas=1)
    assert forecast([slow], None, "--start-time", "5s")["seconds"] == pytest.approx(41.5, abs=1)


def test_only_changed_fields_are_named_and_only_an_image_is_shown(forecast):
    def variables(*names, secret="old"):
        return {"env": [{"name": name, "value": secret if name == "TOKEN" else "1"} for name in names]}

    new = web(main=variables("B", "A", "TOKEN", "C", secret="hunter2") | {"imagePullPolicy": "IfNotPresent"})
    changed = forecast([new], [web(main=variables("A", "B", "TOKEN"))])
    at = "spec.containers[app].env"
    assert changed["changes"] == [f"{at}[TOKEN].value", f"{at}[C] (added)", f"{at} (reordered)"]
    assert "hunter2" not in json.dumps(changed)


@pytest.mark.parametrize(
    ("new", "reason", "extremes"),
    [
        (web(main={"imagePullPolicy": "IfNotPresent"}), "the pod template is unchanged", (3, 3)),
        (web(replicas=5), "scaled from 3 to 5", (5, 3)),
        (web(replicas=None), "scaled from 3 to 1", (3, 1)),
        (web("web:2", paused=True), "paused", (3, 3)),
    ],
)
def test_changes_that_roll_nothing(forecast, new, reason, extremes):
    still = forecast([new], [web()])
    assert summary(still) == ("no-rollout", *extremes) and reason in still["reason"]


def test_a_changed_configmap_restarts_no_pod(forecast):
    reader = web(main={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    new, old = ([reader, manifest("ConfigMap", "settings", data={"A": value})] for value in "21")
    assert "ConfigMap settings changes, but no pod restarts" in forecast(new, old)["reason"]


@pytest.mark.parametrize(
    ("objects", "flags", "reason"),
    [
        ([web()], ["--never-ready"], "never become ready"),
        ([web(main={"readinessProbe": None})], ["--never-ready"], "never become ready"),
        ([web(pod=ANTI_AFFINITY)], ["--nodes", "3"], "didn't match pod anti-affinity rules"),
        ([web(main=SIZED)], ["--nodes", "1", "--node-cpu", "1500m"], "Insufficient cpu"),
        ([web(main=SIZED)], ["--node-memory", "1.5Gi"], "Insufficient memory"),
        ([web(), manifest("ResourceQuota", "few", spec={"hard": {"pods": "3"}})], [], "exceeded quota: few"),
        ([web(main={"livenessProbe": probe()})], ["--start-time", "20s"], "failed liveness probe"),
        ([web(progressDeadlineSeconds=10)], ["--start-time", "20s"], "do not become ready"),
        (
            [web(progressDeadlineSeconds=10, main={"readinessProbe": probe(initialDelaySeconds=30)})],
            [],
            "progressDeadlineSeconds",
        ),
    ],
)
def test_stalls_say_why(forecast, objects, flags, reason):
    stalled = forecast(objects, None, *flags)
    assert summary(stalled) == ("stalls", 4, 3) and reason in stalled["reason"]


def test_the_scheduler_is_quoted_without_its_words_on_preemption(forecast):
    assert forecast([web(main=SIZED)], None, "--node-cpu", "500m")["reason"].endswith("3 Insufficient cpu.")


def test_a_scheduler_that_a_plan_lacks_is_named(forecast):
    assert "the scheduler volcano" in forecast([web(pod={"schedulerName": "volcano"})], [web()])["reason"]


def test_a_node_that_pods_name_is_supplied(forecast):
    pinned = forecast([web(pod={"nodeName": "big-1", "nodeSelector": {"disk": "ssd"}})])
    assert summary(pinned) == ("completes", 4, 3) and "Node big-1" in pinned["assumptions"]


def test_a_claim_for_one_node_is_said_to_hold_nothing_up(forecast):
    assert "ReadWriteOnce" in forecast([web(), claim()])["assumptions"]


def test_a_paused_deployment_is_not_said_to_make_a_revision(invoke):
    printed = invoke([web("web:2", paused=True)], [web()]).stdout
    assert "web:1 to web:2" in printed and "new revision" not in printed


def test_an_export_from_a_cluster_keeps_what_others_have_set(forecast):
    applied, live = web(), web(replicas=7)
    del applied["spec"]["replicas"]
    live["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(applied)}
    live["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": "yesterday"}
    assert summary(forecast([applied], [live])) == ("no-rollout", 7, 7)


def test_a_missing_key_stalls(forecast):
    reader = web(main={"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "typo"}}}]})
    assert "couldn't find key typo" in forecast([reader, manifest("ConfigMap", "settings")], [web()])["reason"]


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (web(selector={"matchExpressions": [{"key": "app", "operator": "Exists"}]}), "field is immutable"),
        (web(strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 0}}), "may not be 0"),
        (web(replica=5), 'unknown field "spec.replica"'),
        (web() | {"apiVersion": "extensions/v1beta1"}, "use apps/v1"),
    ],
)
def test_what_the_api_would_refuse(forecast, new, reason):
    refused = forecast([new], [web()])
    assert summary(refused) == ("refused", 3, 3) and reason in refused["reason"] and "f.yaml:1" in refused["reason"]


def test_what_the_manifests_take_for_granted_is_supplied_and_said(forecast):
    main = {
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "word"}}}],
        "volumeMounts": [{"name": "share", "mountPath": "/share"}],
        "resources": {"limits": {"example.com/gpu": 1}},
    }
    pod = ANTI_AFFINITY | {
        "nodeSelector": {"disk": "ssd"},
        "serviceAccountName": "robot",
        "securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}},
        "initContainers": [{"name": "migrate", "image": "web:1"}],
        "volumes": [{"name": "share", "nfs": {"server": "files.example", "path": "/"}}],
    }
    elaborate = forecast([web(main=main, pod=pod)], None, "-n", "shop")
    assert summary(elaborate) == ("completes", 4, 3)
    for said in (
        "Namespace shop",
        "disk=ssd",
        "ServiceAccount robot, Secret login",
        "4 empty nodes",
        "Init containers",
    ):
        assert said in elaborate["assumptions"]


def test_an_autoscaler_gives_the_size_that_a_deployment_leaves_out(forecast):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 9}
    scaler = manifest("HorizontalPodAutoscaler", "web", spec=spec)
    assert summary(forecast([web(replicas=None), scaler])) == ("completes", 5, 3)


def test_each_deployment_has_its_own_outcome(invoke):
    new, old = [web(), web("db:2", name="db"), web(name="cache")], [web(), web("db:1", name="db")]
    found = json.loads(invoke(new, old, "-o", "json").stdout)["deployments"]
    assert list(map(summary, found)) == [("no-rollout", 3, 3), ("completes", 4, 3), ("completes", 3, 0)]


@pytest.mark.parametrize(
    ("new", "old", "flags", "message"),
    [
        ([manifest("ConfigMap", "alone")], None, [], "hold no Deployment"),
        ([web()], [web(replicas=-1)], [], "from.yaml:1"),
        ([web(), manifest("ConfigMap", "typo", dat={})], None, [], 'unknown field "dat"'),
        ([web(replicas=10**9)], None, [], "more than 5000 replicas"),
        ([web()], None, ["--node-cpu", "lots"], "not an amount"),
        ([web()], None, ["--start-time", "2h"], "an hour at most"),
    ],
)
def test_bad_input(invoke, new, old, flags, message):
    done = invoke(new, old, *flags)
    assert (done.exit_code, done.stdout) == (2, "") and message in done.stderr

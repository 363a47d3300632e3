"""Whole drills, run as a user runs them."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from tests.support import needs
from tests.support.cluster import APP_ON_HOST, RELEVE, free_port, hear_ctrl_c, run
from tests.support.drill import deployment, service, sleep, text_of
from tests.support.manifests import budget, claim, config_map, within

ON_HOST = [*APP_ON_HOST, "--routing-lag=300ms"]
ONE_WAVE = {"strategy": {"rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}}}
STATUS = {"pass": 0, "fail": 1, "not-verified": 3}


@pytest.fixture(autouse=True)
def nothing_left(in_a_folder, monkeypatch):
    """A drill keeps its cluster in TMPDIR, which must end up empty."""
    with TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        yield
        assert not list(Path(temporary).iterdir())


def drill(*flags, objects=()):
    if objects:
        Path("web.yaml").write_text(text_of(*objects))
    done = run([*RELEVE, "drill", "-f", "web.yaml", "-o", "json", "--rate=100", "--bake=0", *flags], check=False)
    found = json.loads(done.stdout or pytest.fail(done.stderr))
    assert done.returncode == STATUS[found["verdict"]]
    return found


@contextmanager
def interrupted(words, after, sign):
    """Holds the command once it has printed `after`; then it gets the signal, and must end as an interrupted one."""
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True, "preexec_fn": hear_ctrl_c}
    with subprocess.Popen([*RELEVE, *words], **options) as process:
        assert any(after in line for line in process.stdout)
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(process.pid, sign)
            process.send_signal(signal.SIGCONT)
        assert process.wait(120) == 130


@needs.programs("patch")
def test_a_careless_manifest_fails_and_passes_once_its_diff_is_applied():
    found = drill(*APP_ON_HOST, "--report=r.html", "--junit=r.xml", objects=[deployment(spec=ONE_WAVE)])
    assert (found["verdict"], next(iter(found["causes"]))) == ("fail", "routed-after-stop")
    assert found["lost"] == sum(found["causes"].values()) == len(found["losses"]) < found["sent"]
    assert all(loss["pod"].startswith("web-") and loss["at"] > 0 for loss in found["losses"])
    assert "Service web is supplied" in found["supplied"][0]
    assert all("routed-after-stop" in Path(file).read_text() for file in ("r.html", "r.xml"))
    run(["patch", "-p1"], stdin=found["fixes"][0]["diff"])
    assert "routed-after-stop" not in drill(*APP_ON_HOST)["causes"]


def test_an_app_that_dies_on_sigterm_cuts_requests_however_long_it_sleeps():
    web = deployment(env={"ON_TERM": "exit"}, lifecycle=sleep(2), spec=ONE_WAVE)
    found = drill(*ON_HOST, "--request=POST /slow?ms=500 -d hello", objects=[web, service()])
    assert next(iter(found["causes"])) == "cut-in-flight" and "routed-after-stop" not in found["causes"]


def test_pods_with_no_probe_are_given_time_to_listen_before_traffic_is_judged():
    web = deployment(env={"START_DELAY": 2}, readinessProbe=None, lifecycle=sleep(2), spec=ONE_WAVE)
    found = drill(*ON_HOST, "--rate=20", objects=[web, service()])
    assert list(found["causes"])[:1] == ["routed-before-ready"], found["reason"]


def test_steady_traffic_that_fails_verifies_nothing():
    found = drill(*ON_HOST, "--request=GET /missing", "--timeout=20s", objects=[deployment(), service()])
    assert found["verdict"] == "not-verified" and "GET /missing: HTTP 404" in found["not_verified"][0]


def test_a_path_that_was_turned_down_must_not_begin_to_fail():
    old, new = (deployment(env={"STATUS": status}, spec=ONE_WAVE, lifecycle=sleep(1)) for status in (404, 500))
    Path("old.yaml").write_text(text_of(old, service()))
    found = drill(*ON_HOST, "--from=old.yaml", objects=[new, service()])
    assert (found["verdict"], next(iter(found["causes"]))) == ("fail", "app-error")


def test_a_change_of_storage_that_the_api_refuses_fails_though_the_drill_has_no_such_storage():
    def stateful_set(storage_class):
        spec = {"serviceName": "web", "volumeClaimTemplates": [claim(storageClassName=storage_class)]}
        return deployment(env={"ON": storage_class}, spec=spec, lifecycle=sleep(1)) | {"kind": "StatefulSet"}

    Path("old.yaml").write_text(text_of(stateful_set("slow"), service()))
    found = drill(*ON_HOST, "--from=old.yaml", objects=[stateful_set("fast"), service()])
    assert found["verdict"] == "fail" and "StatefulSet web is refused" in found["reason"]


def test_a_claim_cannot_change_its_class():
    Path("old.yaml").write_text(text_of(deployment(), service(), claim(storageClassName="slow")))
    objects = [deployment(env={"V": 2}, lifecycle=sleep(1)), service(), claim(storageClassName="fast")]
    found = drill(*ON_HOST, "--from=old.yaml", objects=objects)
    assert found["verdict"] == "fail" and "PersistentVolumeClaim data is refused" in found["reason"]


@needs.programs("helm")
def test_a_chart_cannot_drop_configuration_that_an_unchanged_workload_needs():
    worker = deployment("worker", envFrom=[{"configMapRef": {"name": "settings"}}], spec={"replicas": 1})
    for name, more in {"old": [config_map()], "new": []}.items():
        Path(name, "templates").mkdir(parents=True)
        Path(name, "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        web = deployment(env={"V": name}, lifecycle=sleep(1))
        Path(name, "templates/all.yaml").write_text(text_of(web, service(), worker, *more))
    Path("web.yaml").symlink_to("new")
    found = drill(*ON_HOST, "--from=old")
    assert found["verdict"] == "fail" and "Deployment worker needs ConfigMap settings" in found["reason"]


def test_manifests_that_change_no_pod_verify_nothing():
    found = drill(*ON_HOST, "--from=web.yaml", objects=[deployment(), service()])
    assert (found["verdict"], found["reason"]) == ("not-verified", "no pod behind the Service was replaced")


def test_a_release_that_cannot_start_fails_early_and_is_rolled_back():
    Path("old.yaml").write_text(text_of(deployment(), service()))
    broken = deployment(command=[sys.executable, "-c", "exit('no database')"], image="other:1")
    broken["spec"]["progressDeadlineSeconds"] = 2
    found = drill(*ON_HOST, "--from=old.yaml", objects=[broken, service()])
    assert (found["verdict"], found["lost"]) == ("fail", 0) and "did not finish" in found["reason"]
    found = drill(*ON_HOST, "--from=old.yaml", "--scenario=rollback")
    assert found["verdict"] == "pass" and any("did not roll out" in note for note in found["not_verified"])


def test_deleting_the_only_pod_of_each_workload_leaves_no_endpoints():
    web = [deployment(spec={"replicas": 1}, env={"START_DELAY": 1}), service()]
    found = drill(*ON_HOST, "--scenario=kill-pod", objects=[*web, *(within("other", each) for each in web)])
    assert (next(iter(found["causes"])), found["replaced"]) == ("no-endpoints", 2)


@pytest.mark.parametrize(
    ("unavailable", "verdict", "words"), [(1, "pass", "replaced"), (0, "fail", "cannot be drained")]
)
def test_a_drain_keeps_to_the_budget(unavailable, verdict, words):
    objects = [deployment(pod={"nodeSelector": {"pool": "front"}}), service(), budget(maxUnavailable=unavailable)]
    found = drill(*ON_HOST, "--scenario=drain", "--routing=safe", objects=objects)
    assert found["verdict"] == verdict and words in found["reason"] and "pool=front" in str(found["supplied"])


def test_a_shell_as_pid_1_is_killed_at_the_deadline_and_is_told_to_exec(registry):
    command, pod = ["sh", "-c", "python3 /app/app.py; true"], {"terminationGracePeriodSeconds": 3}
    web = deployment(command=command, pod=pod, spec=ONE_WAVE)
    found = drill("--registry-mirror", registry.url, "--routing-lag=300ms", objects=[web, service()])
    assert list(found["causes"]) == ["killed-at-deadline"] and "exec python3" in found["fixes"][0]["diff"]


def test_a_load_pod_brings_the_results_from_another_cluster(container_cluster):
    flags = ["--kubeconfig", str(container_cluster.kubeconfig), "--load-image=myapp:v1"]
    web = deployment(spec={"strategy": {"type": "Recreate"}}, env={"START_DELAY": 3})
    found = drill(*flags, objects=[web, service()])
    assert list(found["causes"])[:1] == ["no-endpoints"], found["reason"]


@needs.kubectl
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_drill_through_a_url_removes_its_namespace(process_cluster, sign):
    def scratch_namespaces():
        return re.findall(r"releve-drill-\w+", process_cluster.kubectl()("get namespaces").stdout)

    port = free_port()
    exposed = service(type="LoadBalancer", ports=[{"port": port, "targetPort": 8080}])
    Path("web.yaml").write_text(text_of(deployment(spec={"minReadySeconds": 3}), exposed))
    words = ["drill", "-f", "web.yaml", f"--kubeconfig={process_cluster.kubeconfig}", f"--url=http://127.0.0.1:{port}"]
    with interrupted([*words, "--rate=20", "--allow-egress"], "Restarting", sign):
        assert len(scratch_namespaces()) == 1
    assert scratch_namespaces() == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--kubeconfig k --scenario drain", "only on drill's own cluster"),
        ("--kubeconfig k --run a=b", "cannot go with a real cluster"),
        ("--kubeconfig k --url ftp://x", "http or https"),
        ("--kubeconfig absent", "cannot read the kubeconfig"),
        ("--url http://127.0.0.1", "for a real cluster"),
        ("--scenario drain --nodes 1", "second node"),
        ("--rate nan", "more than zero"),
        ("--report absent/r.html", "no folder"),
        ("--service other", "no Service named other"),
        ("--from absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(flags, words):
    Path("web.yaml").write_text(text_of(deployment(), service()))
    done = CliRunner().invoke(main, ["drill", "-f", "web.yaml", *flags.split()])
    assert done.exit_code == 2 and words in done.output


def test_the_demo_loses_requests_in_its_first_act_only():
    printed = run([*RELEVE, "demo"]).stdout
    assert re.findall(r"^([A-Z-]+)  ", printed, re.M) == ["FAIL", "PASS", "PASS"]
    tallies = re.findall(r"Sent +([\d,]+) to (\w+):80, ([\d,]+) lost", printed)
    assert [name for _, name, lost in tallies if lost != "0"] == ["api"]
    assert len(tallies) == 6 and all(int(sent.replace(",", "")) > 50 for sent, _, _ in tallies)
    assert printed.count("job/migrate (pre-upgrade)") == printed.count("Watched  Deployment") == 3


def test_an_interrupted_demo_leaves_no_process():
    def left():
        command_lines = run(["ps", "-eww", "-o", "args"]).stdout
        return os.environ["TMPDIR"] in command_lines

    with interrupted(["demo"], "Restarting", signal.SIGINT):
        assert left()
    assert not left()


def hook(phase, script, **metadata):
    container = {"name": "hook", "image": "hook:1", "command": ["sh", "-c", script]}
    spec = {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    metadata["annotations"] = {"helm.sh/hook": phase}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def test_a_release_runs_its_hooks_in_order_and_fails_by_the_name_of_a_worker_that_crashes(tmp_path):
    phases = ("post-upgrade", "pre-upgrade", "post-install", "pre-install", "pre-delete", "test")
    hooks = [hook(phase, f"echo {phase} >> {tmp_path}/ran", generateName=f"{phase}-") for phase in phases]
    served = [*(each(name) for name in ("web", "api") for each in (deployment, service)), *hooks]
    Path("old.yaml").write_text(text_of(*served))
    worker = deployment("worker", env={"CRASH_AFTER": 0.5}, readinessProbe=None, spec={"minReadySeconds": 5})
    found = drill(*ON_HOST, "--from=old.yaml", "--rate=40", objects=[*served, worker])
    assert Path("ran").read_text().split() == ["pre-install", "post-install", "pre-upgrade"]
    assert (found["verdict"], found["lost"]) == ("fail", 0) and "of Deployment worker crashed" in found["reason"]
    sent = {each["name"]: each["requests"] for each in found["services"] if each["sent"]}
    assert sent == {"web": ["GET /ready", "GET /"], "api": ["GET /ready", "GET /"]}


def test_a_failed_hook_fails_the_drill_with_its_log_before_any_pod_is_replaced():
    migration = hook("pre-upgrade", "echo no such table; exit 1", name="migrate")
    found = drill(*ON_HOST, "--rate=40", objects=[deployment(), service(), migration])
    assert (found["verdict"], found["replaced"]) == ("fail", 0)
    assert "hook job/migrate failed" in found["reason"] and "| no such table" in found["reason"]


def test_a_worker_that_crashes_after_the_rollout_has_ended_is_seen_within_the_bake():
    Path("old.yaml").write_text(text_of(deployment(), service()))
    worker = deployment("worker", env={"CRASH_AFTER": 3}, readinessProbe=None, spec={"replicas": 1})
    found = drill(*ON_HOST, "--from=old.yaml", "--rate=20", "--bake=60s", objects=[deployment(), service(), worker])
    assert found["verdict"] == "fail" and "of Deployment worker crashed" in found["reason"]


def test_a_wrong_liveness_probe_fails_a_release_that_rolls_out_before_it_is_tried():
    Path("old.yaml").write_text(text_of(deployment(), service()))
    probe = {"httpGet": {"path": "/gone", "port": 8080}, "initialDelaySeconds": 3, "periodSeconds": 1}
    worker = deployment("worker", livenessProbe=probe | {"failureThreshold": 1}, spec={"replicas": 1})
    namesake = within("other", deployment("worker", spec={"replicas": 1}))
    found = drill(*ON_HOST, "--from=old.yaml", "--rate=20", objects=[deployment(), service(), namesake, worker])
    assert found["verdict"] == "fail" and re.search("worker crashed.*Liveness probe failed.*404", found["reason"])


SITE = """
import os, http.server as h
class Site(h.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(500 if self.path == os.environ["BROKEN"] else 200)
        self.send_header("Set-Cookie", "session=1")
        self.end_headers()
h.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Site).serve_forever()
"""


def site(name, broken="none"):
    command, spec = [sys.executable, "-c", SITE], ONE_WAVE | {"replicas": 1}
    return [deployment(name, {"BROKEN": broken}, spec, image="site:1", command=command), service(name)]


@pytest.mark.parametrize(
    ("new", "verdict", "words"),
    [
        ([*site("web", "/other"), *site("admin")], "pass", "only tried at the end (GET /ready: HTTP 200"),
        ([*site("web", "/other"), *site("admin", "/")], "fail", "admin, port 80 is new, and fails GET /: HTTP 500"),
        (site("web", "/login"), "fail", "a new login no longer works"),
    ],
    ids=["sound", "a new Service", "the login"],
)
def test_what_the_load_does_not_reach_is_tried_on_the_new_version(new, verdict, words):
    Path("old.yaml").write_text(text_of(*site("web")))
    found = drill(*APP_ON_HOST, "--routing=safe", "--from=old.yaml", "--rate=20", "--login=GET /login", objects=new)
    assert found["verdict"] == verdict and words in "\n".join([found["reason"], *found["not_verified"]])

"""The advice for a pod whose processes, signal and timing are written by hand."""

import shlex
import signal

import pytest

from releve.drill.evidence.causes import Candidate, Loss
from releve.drill.evidence.containers import ContainerRun, HookFailure, Process, ProcessTree, Socket
from releve.drill.evidence.pods import sleep_of
from releve.drill.evidence.timeline import ServiceTimeline
from releve.drill.fixes.inputs import FixInputs
from releve.drill.fixes.remedies import fixes_for, fixes_for_a_stall
from releve.model.manifests import parse_manifests
from releve.model.workloads import pod_spec
from releve.release.ports import served_ports
from releve.release.requests import Request
from tests.support.drill import PROBE, deployment, history, release, result, service, sleep, timeline_of
from tests.support.manifests import manifest

HANDLERS = sum(1 << (each - 1) for each in (signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1))
SLEEP = sleep(3)
FROM_CONFIG = {"volumes": [{"name": "config", "configMap": {"name": "config"}}]}
WAITS = "while kill -0 1; do sleep 1; done"


def ran(*lines, signal="SIGTERM", entry_point="", has_shell=True, first_pid=1, port=8080, is_local=False):
    """Each process is the child of the one before, and the last listens. Shells have no handlers."""
    processes = []
    for index, line in enumerate(lines):
        words = (line,) if ": " in line else tuple(shlex.split(line))
        listeners = (Socket(port, is_local),) if index == len(lines) - 1 and port else ()
        caught = 0 if words[0].endswith("sh") else HANDLERS
        name = words[0].partition(":")[0]
        processes.append(Process(index - 1 if index else None, first_pid + index, name, words, "/", caught, listeners))
    tree = ProcessTree("old", "app", tuple(processes), has_shell)
    return ContainerRun(tree, tuple(entry_point.split()), signal=signal)


def hook(script):
    return {"preStop": {"exec": {"command": ["sh", "-c", script] if isinstance(script, str) else script}}}


def config(**files):
    return manifest("ConfigMap", "config", data=files)


def inputs_for(pod, objects, *failed):
    new = release(*objects, service())
    [port] = served_ports(new)
    pod.workload, pod.port = "Deployment web", 8080
    web = ServiceTimeline(port, [Request("GET", "/slow")], {"old": pod})
    timeline = timeline_of({web: [result(2, took=4), *failed]}, is_traced=True)
    return FixInputs(web, new, new, "rollout", timeline)


def advised(run, *others, cause="cut-in-flight", after=0.05, signalled=13, start=12.5, status=0, **fields):
    """The pod is deleted at 10, and drops a request `after` its signal."""
    web = deployment(**{"lifecycle": SLEEP} | fields)
    slept = sleep_of(pod_spec(web)["containers"][0])
    pod = history("old", pre_stop=slept, deleted=10, signalled=signalled, exited=signalled + after)
    pod.runs["app"] = run
    failed = result(start, "" if status else "closed", took=signalled + after - start, status=status)
    inputs = inputs_for(pod, [web, *others], failed)
    return fixes_for(
        [Loss(failed, inputs.service, inputs.service, cause, "old", "", (Candidate(cause, "old", ""),))], inputs
    )


def objects(fixes):
    return [each.object for each in parse_manifests(fixes[-1].patch.text, "")]


def mended(fixes):
    return pod_spec(objects(fixes)[0])["containers"][0]


@pytest.mark.parametrize(
    ("run", "fields", "change"),
    [
        (ran("npm start", "sh -c 'node a.js'", "node a.js"), {}, {"command": ["node", "a.js"]}),
        (ran("npm start", "sh -c 'node a.js'", "node a.js", entry_point="init.sh"), {}, {"args": ["node", "a.js"]}),
        (ran("tini -- yarn start", "yarn start", "node a.js", entry_point="tini --"), {}, {"args": ["node", "a.js"]}),
        (ran("npm start", "sh -c 'db up && node a'", "node a"), {}, {"command": ["sh", "-c", "db up && exec node a"]}),
        (ran("sh -c 'app -v'", "app -v", entry_point="sh -c app"), {}, {"command": ["sh", "-c", "exec app -v"]}),
        (ran("python3 run.py", "app"), {"command": ["python3"], "args": ["run.py"]}, {"command": ["app"]}),
        (ContainerRun(), {"command": ["sh", "-c"], "args": ["a; b"]}, {"command": ["sh", "-c"], "args": ["a; exec b"]}),
    ],
)
def test_a_launcher_gives_way_to_the_server_and_an_entry_point_that_prepares_stays(run, fields, change):
    [fix] = advised(run, **fields)
    assert "never reaches the server" in fix.advice
    assert {key: value for key, value in mended([fix]).items() if key in ("command", "args")} == change


def test_a_start_script_gets_its_exec_in_a_config_map_and_a_hook_in_an_image():
    run = ran("sh /config/start.sh", "app")
    fixes = advised(run, config(**{"start.sh": "set -e\napp\n"}), pod=FROM_CONFIG)
    assert objects(fixes)[1] == config(**{"start.sh": "set -e\nexec app\n"})
    script = "sleep 3; kill -TERM $(pidof app); while pidof app >/dev/null; do sleep 1; done"
    assert mended(advised(run))["lifecycle"] == hook(script)


def test_a_command_line_that_holds_a_secret_is_neither_quoted_nor_written():
    secret = manifest("Secret", stringData={"key": "hunter2222"})
    [fix] = advised(ran("npm start", "node a.js hunter2222"), secret)
    assert "hunter2222" not in fix.advice + fix.patch.diff and "pidof node" in fix.patch.diff


@pytest.mark.parametrize(
    ("run", "lifecycle", "words", "script"),
    [
        (ran("nginx: master"), SLEEP, "STOPSIGNAL", f"sleep 3; kill -QUIT 1; {WAITS}"),
        (ran("haproxy -W", "haproxy -W"), SLEEP, "drains on SIGUSR1", f"sleep 3; kill -USR1 1; {WAITS}"),
        (ran("gunicorn app", signal="SIGQUIT"), SLEEP, "stopped with SIGQUIT", f"sleep 3; kill -TERM 1; {WAITS}"),
        (ran("nginx: master"), hook("sleep 3; nginx -s quit"), "returns as soon", f"sleep 3; nginx -s quit; {WAITS}"),
        (ran("nginx: master"), hook("sleep 3; nginx -s stop"), "sends SIGTERM", f"sleep 3; kill -QUIT 1; {WAITS}"),
    ],
)
def test_a_server_that_is_sent_the_wrong_signal_gets_the_right_one_from_its_hook(run, lifecycle, words, script):
    [fix] = advised(run, lifecycle=lifecycle)
    assert words in fix.advice and mended([fix])["lifecycle"] == hook(script)


@pytest.mark.parametrize("run", [ran("nginx: master", has_shell=False), ran("nginx: master", first_pid=4321)])
def test_no_hook_sends_a_signal_without_a_shell_or_among_host_processes(run):
    [fix] = advised(run)
    assert "SIGQUIT" in fix.advice and not fix.patch.diff


@pytest.mark.parametrize(
    ("line", "fields", "change"),
    [
        ("gunicorn --graceful-timeout 1", {}, {"command": ["gunicorn", "--graceful-timeout", "7"]}),
        ("gunicorn", {"args": ["gunicorn", "--graceful-timeout=1"]}, {"args": ["gunicorn", "--graceful-timeout=7"]}),
        ("gunicorn -c conf.py", {}, {"env": [{"name": "GUNICORN_CMD_ARGS", "value": "--graceful-timeout=7"}]}),
        ("uvicorn app", {}, {"env": [{"name": "UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN", "value": "7"}]}),
    ],
)
def test_a_server_that_gives_up_has_its_own_limit_raised(line, fields, change):
    [fix] = advised(ran(line), after=1, **fields)
    assert "drained for 1.0 s and then gave up" in fix.advice and change.items() <= mended([fix]).items()


def test_a_limit_is_raised_in_its_config_map_or_else_named():
    conf = "# worker_shutdown_timeout 1s;\nworker_shutdown_timeout {};\n"
    fixes = advised(ran("nginx: master", signal="SIGQUIT"), config(a=conf.format("1s")), after=1, pod=FROM_CONFIG)
    assert objects(fixes)[1] == config(a=conf.format("7s"))
    [fix] = advised(ran("puma 6"), after=1)
    assert "`force_shutdown_after`" in fix.advice and not fix.patch.diff


@pytest.mark.parametrize(
    ("lines", "words"),
    [(["node a.js"], "server.close()"), (["tini -- java", "java -jar a"], "server.shutdown"), (["app"], "In Go")],
)
def test_a_server_that_got_its_signal_and_did_not_drain_is_told_how_to(lines, words):
    [fix] = advised(ran(*lines))
    assert "at once" in fix.advice and words in fix.advice and not fix.patch.diff


def test_a_launcher_is_not_blamed_if_the_server_was_seen_to_drain():
    [fix] = advised(ran("npm start", "node a.js"), after=2)
    assert "gave up" in fix.advice


@pytest.mark.parametrize(
    ("before", "words", "after"),
    [
        ("sleep 10 &", "in the background", SLEEP),
        ("touch /tmp/leaving", "has no sleep", hook("touch /tmp/leaving; sleep 3")),
        (["/deregister.sh"], "returned after 0.1 s", hook("sleep 3; /deregister.sh")),
        ("sleep 0.1 && nginx -s quit", "sleep for 3 s", hook("sleep 3; nginx -s quit")),
    ],
)
def test_a_hook_that_does_not_wait_is_made_to_and_keeps_its_work(before, words, after):
    [fix] = advised(ran("app"), cause="routed-after-stop", signalled=10.1, start=10.1, lifecycle=hook(before))
    assert words in fix.advice and mended([fix])["lifecycle"] == after


def test_a_hook_that_failed_is_quoted_and_replaced():
    run = ran("app")
    run.hook_failure = HookFailure("exited with status 127", "sh: curl: not found\n")
    [fix] = advised(run, cause="routed-after-stop", signalled=10.1, start=10.1, lifecycle=hook("curl x && sleep 5"))
    assert "status 127" in fix.advice and fix.log == ("preStop of app | sh: curl: not found",)
    assert mended([fix])["lifecycle"] == sleep(5)


@pytest.mark.parametrize(
    ("command", "seconds"),
    [("sleep 15; nginx -s quit", 15), ("exec sleep 10", 10), ("sleep 1m", 60), (["sh", "-ec", "sleep 5"], 5)],
)
def test_a_delay_is_read_in_any_usual_form(command, seconds):
    assert sleep_of({"lifecycle": hook(command)}) == seconds


def test_a_container_behind_the_front_outlasts_its_longest_request_and_the_grace_period_both():
    containers = [
        *pod_spec(deployment(lifecycle=SLEEP))["containers"],
        {"name": "php", "image": "a", "lifecycle": SLEEP},
    ]
    pod = {"containers": containers, "terminationGracePeriodSeconds": 10}
    fixes = advised(ran("nginx: master", signal="SIGQUIT"), cause="app-error", status=502, pod=pod)
    spec = pod_spec(objects(fixes[:1])[0])
    assert [each["lifecycle"] for each in spec["containers"]] == [SLEEP, sleep(9)]
    assert "wrong order" in fixes[0].advice and spec["terminationGracePeriodSeconds"] == 14


def stalled(run, failed_probe="", steps=None, **fields):
    pod = history("old", is_new=True, status="1", **steps or {})
    pod.runs["app"], run.failed_probe = run, failed_probe
    return fixes_for_a_stall(inputs_for(pod, [deployment(**fields)]))


def test_a_probe_moves_to_the_port_on_which_the_pod_listens():
    assert mended(stalled(ran("app", port=9090))[:1])["readinessProbe"]["httpGet"]["port"] == 9090
    assert "0.0.0.0" in stalled(ran("app", is_local=True))[0].advice
    assert stalled(ran("app")) == stalled(ran("app", port=None)) == []


def test_a_pod_that_has_opened_only_some_of_its_ports_is_not_probed_on_those():
    new, old = history("new", is_new=True), history("old")
    new.runs["app"], old.runs["app"], new.workload = ran("app", port=5005), ran("app", port=5005), "Deployment web"
    inputs = inputs_for(old, [deployment()])
    inputs.service.histories["new"] = new
    assert fixes_for_a_stall(inputs)
    processes = (*old.runs["app"].tree.processes, *ran("app").tree.processes)
    old.runs["app"] = ContainerRun(ProcessTree("old", "app", processes, True))
    inputs.drafts.clear()
    assert not fixes_for_a_stall(inputs)


def test_a_readiness_probe_that_changed_and_never_passes_is_put_back():
    pod = history("new", is_new=True)
    pod.runs["app"] = ran("app")
    inputs = inputs_for(pod, [deployment()])
    inputs.new = release(deployment(readinessProbe=PROBE | {"httpGet": {"path": "/redy", "port": 8080}}), service())
    assert objects(fixes_for_a_stall(inputs))[0] == deployment()


def test_a_liveness_probe_that_kills_is_held_back_or_sent_where_readiness_passes():
    live = {"httpGet": {"path": "/gone", "port": 8080}}
    slow = stalled(ran("app", port=None), "livenessProbe", {"signalled": 30}, livenessProbe=live)
    assert mended(slow)["startupProbe"] == live | {"periodSeconds": 2, "failureThreshold": 150}
    wrong = stalled(ran("app"), "livenessProbe", {"ready": 2, "signalled": 30}, livenessProbe=live)
    assert mended(wrong)["livenessProbe"] == {"httpGet": PROBE["httpGet"]}

"""The fields that both runtimes honour, observed on a real cluster.

A folder of the test's is mounted at its own path, so that a container and a host process see the same files.
"""

import json

import pytest

from releve.model.objects import condition
from releve.model.pods import is_ready
from tests.support.cluster import eventually
from tests.support.manifests import manifest
from tests.support.node import container, pod

LOOP = "while true; do sleep 0.1; done"


@pytest.fixture
def shell(tmp_path):
    def container_running(script, name="app", **fields):
        mounts = [{"name": "shared", "mountPath": str(tmp_path)}]
        command = ["sh", "-c", script]
        return container(name, "busybox:1.35", command=command, workingDir=str(tmp_path), volumeMounts=mounts, **fields)

    return container_running


@pytest.fixture
def sharing(tmp_path):
    def pod_of(main, name="app", **spec):
        return pod(name, main, volumes=[{"name": "shared", "hostPath": {"path": str(tmp_path)}}], **spec)

    return pod_of


def running(script):
    return {"exec": {"command": ["sh", "-c", script]}}


def test_command_arguments_and_variables(either):
    sources = [
        manifest("ConfigMap", "settings", data={"A": "a"}),
        manifest("Secret", "login", stringData={"word": "b"}),
    ]
    link = manifest("Service", "db", spec={"ports": [{"port": 5432}]})
    main = {
        "image": "busybox:1.35",
        "command": ["sh", "-c", 'echo "$0" $NAME $MIB $DB_SERVICE_PORT $HOSTNAME; pwd'],
        "args": ["$(A)$(B)$(C)"],
        "workingDir": "/tmp",
        "resources": {"requests": {"memory": "8Mi"}},
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "env": [
            {"name": "B", "valueFrom": {"secretKeyRef": {"name": "login", "key": "word"}}},
            {"name": "C", "value": "c"},
            {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "MIB", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory", "divisor": "1Mi"}}},
        ],
    }
    either.apply(*sources, link, pod(main=main, restartPolicy="Never", hostname="own"))
    eventually(lambda: either.get("pod app")["status"]["phase"] == "Succeeded")
    assert either("logs app").stdout == "abc app 8 5432 own\n/tmp\n"


def test_the_order_of_a_pods_life(either, shell, sharing, tmp_path):
    def serving(name):
        return f"trap 'echo {name} stops >>log; exit' TERM; echo {name} >>log; touch {name}; {LOOP}"

    has_begun = running("test -e sidecar") | {"periodSeconds": 1, "timeoutSeconds": 20, "failureThreshold": 60}
    init = [
        shell("echo init >>log", "init"),
        shell(serving("sidecar"), "side", restartPolicy="Always", startupProbe=has_begun),
    ]
    hooks = {
        "postStart": running("until test -e main; do sleep 0.1; done; echo postStart >>log"),
        "preStop": running("sleep 0.3; echo preStop >>log"),
    }
    either.start(sharing(shell(serving("main"), lifecycle=hooks), initContainers=init))
    either("delete pod app")
    steps = ["init", "sidecar", "main", "postStart", "preStop", "main stops", "sidecar stops"]
    assert (tmp_path / "log").read_text().splitlines() == steps


def test_deadlines_restarts_and_last_words(either, shell, sharing, tmp_path):
    stubborn = shell(f"trap '' TERM; touch deaf; {LOOP}")
    second_time_lucky = shell(
        "test -e tried && exit; touch tried; echo why; exit 3", terminationMessagePolicy="FallbackToLogsOnError"
    )
    either.apply(
        sharing(stubborn, "late", terminationGracePeriodSeconds=1),
        sharing(second_time_lucky, restartPolicy="OnFailure"),
    )
    eventually((tmp_path / "deaf").exists)  # a deadline set from the start could come before the container does
    either("patch pod late -p", json.dumps({"spec": {"activeDeadlineSeconds": 1}}))
    eventually(lambda: [each["status"]["phase"] for each in either.get("pods")] == ["Succeeded", "Failed"])
    assert either.container_status()["lastState"]["terminated"].items() >= {"exitCode": 3, "message": "why\n"}.items()
    assert either.container_status("late")["state"]["terminated"]["exitCode"] == 137


def test_probes_gates_and_an_http_hook(either):
    def asking(path, **fields):
        return {"httpGet": {"path": path, "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 20, **fields}

    main = {
        "image": "myapp:v1",
        "ports": [{"name": "http", "containerPort": 8080}],
        "startupProbe": {"tcpSocket": {"port": "http"}, "periodSeconds": 1, "failureThreshold": 120},
        "readinessProbe": asking("/ready", failureThreshold=1),
    }
    hook = {"preStop": {"httpGet": {"path": "/set?ready=0", "port": "http"}}}
    ignores_sigterm = {"env": [{"name": "ON_TERM", "value": "ignore"}]}
    either.apply(
        pod("sick", main | {"livenessProbe": asking("/no-such-page", failureThreshold=1)}),
        pod(
            main=main | ignores_sigterm | {"lifecycle": hook},
            readinessGates=[{"conditionType": "example.com/go"}],
            terminationGracePeriodSeconds=300,
        ),
    )
    eventually(lambda: condition(either.get("pod app"), "Ready").get("reason") == "ReadinessGatesNotReady")
    opened = {"status": {"conditions": [{"type": "example.com/go", "status": "True"}]}}
    either("patch pod app --subresource=status -p", json.dumps(opened))
    eventually(lambda: is_ready(either.get("pod app")))

    either("delete pod app --wait=false")
    eventually(lambda: not is_ready(either.get("pod app")))
    assert "running" in either.container_status()["state"]
    either("delete pod app --grace-period=1")
    eventually(lambda: either.container_status("sick")["restartCount"])


def test_host_processes_say_what_they_do_not_enforce(k_processes, shell, sharing):
    main = shell("exec sleep 600", resources={"limits": {"memory": "1Mi"}}, securityContext={"runAsUser": 1234})
    k_processes.start(sharing(main))

    def settings():
        return {each["message"].split()[0] for each in k_processes.get("events --field-selector reason=NotEnforced")}

    eventually(lambda: settings() == {"limits.memory", "securityContext", "volumeMounts"})

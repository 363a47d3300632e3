"""A real `releve up`, and the real kubectl to drive it."""

import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.images import PROGRAMS

RELEVE = [sys.executable, "-m", "releve"]
APP_ON_HOST = [
    f"--run=myapp:{tag}=env APP_VERSION={tag} {sys.executable} {PROGRAMS}/app.py" for tag in ("v1", "v2", "v3")
]


def eventually(check, timeout=60.0, every=0.1):
    """Poll until check() is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(every)
    return value


def run(argv, stdin="", check=True, timeout=180, **options):
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{shlex.join(map(str, argv))}: {done.stdout}{done.stderr}"
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def hear_ctrl_c():
    """A `preexec_fn`: if the tests run as a shell's background job, their children start with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Cluster:
    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        self.env = os.environ | {
            "RELEVE_STATE_DIR": str(folder),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
            "DOCKER_CONFIG": str(folder / "docker"),
        }

    def releve(self, *words, **options):
        return run([*RELEVE, *map(str, words)], env=self.env, **options)

    def status(self):
        return json.loads(self.releve("status", "-o", "json", check=False).stdout)

    def kubectl(self, namespace="default"):
        return Kubectl(self, namespace)

    @contextmanager
    def scratch_namespace(self):
        kubectl = self.kubectl(f"t-{secrets.token_hex(4)}")
        kubectl("create namespace", kubectl.namespace)
        try:
            yield kubectl
        finally:
            kubectl("delete namespace --wait=false", kubectl.namespace, check=False)


@contextmanager
def started(folder, *flags):
    cluster = Cluster(folder)
    try:
        cluster.releve("up", "--ingress-ports=0,0", *flags)
        yield cluster
    finally:
        cluster.releve("down", "--purge")


class Kubectl:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace, self.env = cluster, namespace, cluster.env

    def argv(self, words, *more):
        return [
            "kubectl",
            "--kubeconfig",
            str(self.cluster.kubeconfig),
            "-n",
            self.namespace,
            *shlex.split(words),
            *more,
        ]

    def __call__(self, words, *more, **options):
        return run(self.argv(words, *map(str, more)), env=self.env, **options)

    def apply(self, *objects, check=True):
        return self("apply -f -", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}), check=check)

    def get(self, words):
        """The object, or the items of a list."""
        found = json.loads(self(f"get {words} -o json").stdout)
        return found.get("items", found)

    def container_status(self, pod="app"):
        """Of its first container, also before the node has written one."""
        return self.get(f"pod {pod}")["status"].get("containerStatuses", [{"state": {}, "restartCount": 0}])[0]

    def rolled_out(self, name="web"):
        self(f"rollout status deployment/{name} --timeout=120s")

    def old_pods_gone(self):
        eventually(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.get("pods")))

    def start(self, *objects):
        """Apply, then wait for each Deployment to roll out and each Pod to be ready."""
        self.apply(*objects)
        for each in objects:
            if each["kind"] == "Deployment":
                self.rolled_out(each["metadata"]["name"])
            elif each["kind"] == "Pod":
                self("wait pod --for=condition=Ready --timeout=120s", each["metadata"]["name"])

    def sh(self, target, script, check=True):
        return self(f"exec {target} -- sh -c", script, check=check)

    @contextmanager
    def traffic(self, url, *flags, **pod_spec):
        """Send requests from a pod during the block; the dict that it yields gets programs/load.py's counts."""
        name, counts = f"load-{secrets.token_hex(2)}", {}
        container = {"name": "load", "image": "myapp:v1", "command": ["python3", "/app/load.py", url, *flags]}
        spec = {"restartPolicy": "Never", "containers": [container]} | pod_spec
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        eventually(lambda: "sending" in self("logs", name, check=False).stdout)
        yield counts
        self.sh(name, "kill 1", check=False)
        counts.update(json.loads(eventually(lambda: self("logs", name).stdout.partition("\n")[2])))
        self("delete pod --wait=false", name)

"""Kills `releve deploy` at random moments of each strategy, under load, and runs it again.

    KUBECONFIG=FILE python -m scripts.deploy_kills [--kills 50] [--jobs 3] [--chart] [STRATEGY...]

The cluster needs nginx:1.26, nginx:1.27, and myapp:v1 with tests/support/programs/load.py in /app. A third of the
releases fail a --check, so that rollbacks are killed too. Half of the second runs ship the old release instead.
After each, the cluster must be wholly as that run says, with nothing left over. No request may be lost.
"""

import argparse
import json
import math
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from types import SimpleNamespace

from tests.support.cluster import RELEVE, Kubectl, run
from tests.support.manifests import config_map, deployment, service

KILLS_IN_A_NAMESPACE = 10
NGINX = """pid /tmp/pid; error_log stderr; events {}
http { access_log off; server { listen 8080; return 200 '{"version": "%s"}'; } }"""
OTHER = {"1.26": "1.27", "1.27": "1.26"}


def release(version):
    main = {
        "image": f"nginx:{version}",
        "command": ["nginx", "-c", "/config/nginx.conf", "-g", "daemon off;"],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": 4}}},
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
    }
    volumes = {"volumes": [{"name": "config", "configMap": {"name": "web"}}]}
    return [
        config_map("web", **{"nginx.conf": NGINX % version}),
        service(ports=[{"port": 80, "targetPort": "http"}]),
        deployment(main=main, pod_spec=volumes, replicas=2),
    ]


class Campaign:
    """Some kills in one namespace."""

    def __init__(self, strategy, seed, folder, is_chart):
        cluster = SimpleNamespace(kubeconfig=os.environ["KUBECONFIG"], env=os.environ)
        self.kubectl = Kubectl(cluster, f"kills-{secrets.token_hex(3)}")
        self.strategy, self.random, self.folder, self.is_chart = strategy, Random(f"{strategy}{seed}"), folder, is_chart
        self.counts = Counter()

    def command(self, version, is_bad=False):
        folder = self.folder / version
        (folder / "templates").mkdir(parents=True, exist_ok=True)
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
        file = folder / "templates/all.yaml"
        file.write_text("\n---\n".join(json.dumps(each, indent=1) for each in release(version)))
        flags = ["--strategy", self.strategy, "--bake=1s", "-n", self.kubectl.namespace, "-o", "json"]
        flags += ["--steps=30,70"] * (self.strategy == "canary") + ["--check=test $RELEVE_STAGE != bake"] * is_bad
        return [*RELEVE, "deploy", "-f", str(folder if self.is_chart else file), *flags]

    def run(self, kills, deadline):
        self.kubectl("create namespace", self.kubectl.namespace)
        run(self.command("1.26"), timeout=600)
        with self.kubectl.traffic("http://web/", "--clients=2", "--pause=0.1", "--seconds=36000") as seen:
            began = time.monotonic()
            run(self.command(version := "1.27"), timeout=600)
            seconds = time.monotonic() - began
            while self.counts["kills"] < kills and time.monotonic() < deadline:
                version = self.trial(version, seconds)
        self.counts.update(sent=seen["sent"], lost=seen["lost"])
        print(f"{self.strategy} in {self.kubectl.namespace}: {seen}", flush=True)
        self.kubectl("delete namespace --wait=false", self.kubectl.namespace)
        return self.counts

    def trial(self, old, seconds):
        """Returns the version that runs afterwards. A deploy that ends before its moment is no kill."""
        new, is_bad, goes_back = OTHER[old], self.random.random() < 1 / 3, self.random.random() < 1 / 2
        moment = self.random.uniform(0, seconds * (1.5 if is_bad else 1))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.command(new, is_bad), start_new_session=True, **quiet) as first:
            with suppress(subprocess.TimeoutExpired):
                first.wait(moment)
                return old if first.returncode else new
            os.killpg(first.pid, signal.SIGKILL)  # with its helm, as when a pipeline's machine goes

        second = run(self.command(old) if goes_back else self.command(new, is_bad), check=False, timeout=900)
        outcome = json.loads(second.stdout or "{}").get("outcome")
        expected = old if goes_back or is_bad else new
        is_right = outcome in (["rolled-back"] if is_bad and not goes_back else ["deployed", "unchanged"])
        faults = [*[f"the outcome is {outcome}"] * (not is_right), *self.faults(expected)]
        self.counts.update(kills=1, faulty=bool(faults), **{"old" if expected == old else "new": 1})
        trial = f"{self.strategy}, {'bad' if is_bad else 'good'}, killed at {moment:.1f}s, then the "
        print(f"{trial}{'old' if goes_back else 'same'} release: {outcome}", *faults, flush=True)
        if faults:
            print(second.stderr, second.stdout, flush=True)
        return expected

    def faults(self, version):
        found = self.kubectl.get("deployments,services,configmaps,secrets,pods")
        objects = {(each["kind"], each["metadata"]["name"]): each for each in found}
        for (kind, name), obj in objects.items():
            is_helms = name.startswith("sh.helm.") and not obj["metadata"]["labels"]["status"].startswith("pending")
            if kind != "Pod" and name not in ("web", "kube-root-ca.crt") and not is_helms:
                yield f"{kind} {name} is left over"
        pods = [each for (kind, name), each in objects.items() if kind == "Pod" and name.startswith("web-")]
        images = [pod["spec"]["containers"][0]["image"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        if images != [f"nginx:{version}"] * 2:
            yield f"the pods run {images}"
        if objects["ConfigMap", "web"]["data"]["nginx.conf"] != NGINX % version:
            yield "the configuration is of the other version"
        if (selector := objects["Service", "web"]["spec"]["selector"]) != {"app": "web"}:
            yield f"the Service selects {selector}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("strategies", nargs="*", default=["rolling", "canary", "blue-green"])
    parser.add_argument("--kills", type=int, default=50, help="of each strategy")
    parser.add_argument("--jobs", type=int, default=3, help="namespaces at a time")
    parser.add_argument("--chart", action="store_true", help="ship the release as a Helm chart")
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no trial after so many")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes

    def campaign(strategy, done):
        with tempfile.TemporaryDirectory() as folder:
            kills = min(KILLS_IN_A_NAMESPACE, options.kills - done)
            return Campaign(strategy, done, Path(folder), options.chart).run(kills, deadline)

    parts = [(each, done) for done in range(0, options.kills, KILLS_IN_A_NAMESPACE) for each in options.strategies]
    totals = {each: Counter() for each in options.strategies}
    with ThreadPoolExecutor(options.jobs) as pool:
        for (strategy, _), counts in zip(parts, pool.map(lambda part: campaign(*part), parts), strict=True):
            totals[strategy].update(counts)
    for strategy, counts in totals.items():
        print(
            f"{strategy}:",
            ", ".join(f"{counts[each]} {each}" for each in ("kills", "old", "new", "faulty", "sent", "lost")),
        )
    sys.exit(any(counts["faulty"] or counts["lost"] for counts in totals.values()))


if __name__ == "__main__":
    main()

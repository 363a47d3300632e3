"""What volumes cost, on a cluster of its own: python -m scripts.measure_volumes backup|config-map

It needs root, runc, kubectl, busybox and nginx, as the container tests do.
"""

import json
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click

from tests.e2e.faults.harness import Traffic, meanwhile
from tests.support import images, usage
from tests.support.cluster import eventually, started
from tests.support.control_plane import deployment, pod, service
from tests.support.manifests import claim, manifest
from tests.support.registry import Registry

MOUNT = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
CHANGING = 10 << 20
WRITER = f"""
import os, subprocess, sys, time
total, files = map(int, sys.argv[1:])
size, block = total // files, os.urandom(1 << 20)
for n in range(files):
    os.makedirs(f"/data/{{n % 100}}", exist_ok=True)
    with open(f"/data/{{n % 100}}/{{n}}", "wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
subprocess.Popen(["python3", "/app/app.py"], stdout=subprocess.DEVNULL)
pages, last = {CHANGING} // 4096, time.monotonic()
while True:
    for page in range(pages):
        n, offset = divmod(page * (total // pages), size)
        with open(f"/data/{{n % files % 100}}/{{n % files}}", "r+b") as file:
            os.pwrite(file.fileno(), os.urandom(4096), min(offset, size - 4096))
        time.sleep(0.0002)
        if (gap := time.monotonic() - last) > 0.02:
            print(gap, flush=True)
        last = time.monotonic()
"""


@contextmanager
def new_cluster():
    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        images.publish_all(registry)
        with started(Path(folder, "state"), "--registry-mirror", registry.url) as cluster:
            yield cluster


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--megabytes", default=1024, show_default=True)
@click.option("--files", default=1, show_default=True)
def backup(megabytes, files):
    """The longest stall of a pod that keeps rewriting 10 MB of its volume, under probes and requests."""
    probe = {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 1}
    command = ["python3", "-c", WRITER, str(megabytes << 20), str(files)]
    container = MOUNT | {"image": "myapp:v1", "command": command, "readinessProbe": probe}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    with new_cluster() as cluster:
        k = cluster.kubectl()
        writer = pod(container=container, volumes=volumes, terminationGracePeriodSeconds=1)
        k.start(claim(), writer, service(type="NodePort"))

        def failed_probes():
            return sum(each["count"] for each in k.get("events") if each["reason"] == "Unhealthy")

        [published] = eventually(lambda: [each for each in cluster.status()["services"] if each["published"]])
        traffic, earlier_failures = Traffic(published["published"][0]), failed_probes()
        earlier_gaps, began = len(k("logs web").stdout.split()), time.monotonic()
        with meanwhile(lambda stop: traffic.send("POST", "kept", stop)):
            cluster.releve("backup", cluster.folder.parent / "backup", timeout=1800)
        seconds, gaps = time.monotonic() - began, k("logs web").stdout.split()[earlier_gaps:]
        click.echo(
            f"backup {seconds:.1f} s; longest stall {max(map(float, gaps), default=0):.2f} s; "
            f"{len(traffic.lost)} requests lost, {len(traffic.served)} served; "
            f"{failed_probes() - earlier_failures} probes failed"
        )


@main.command("config-map")
@click.option("--pods", default=100, show_default=True)
def config_map(pods):
    """The control process's peak memory, when many pods mount one ConfigMap of 1 MB and it then changes."""
    container = MOUNT | {"command": ["sleep", "3600"]}
    spec = {"volumes": [{"name": "data", "configMap": {"name": "large"}}], "terminationGracePeriodSeconds": 1}
    with new_cluster() as cluster:
        k = cluster.kubectl()
        k("create -f -", stdin=json.dumps(manifest("ConfigMap", "large", data={"file": "a" * 10**6})))
        k.start(deployment(replicas=pods, image="busybox:1.35", container=container, pod_spec=spec))
        k("replace -f -", stdin=json.dumps(manifest("ConfigMap", "large", data={"file": "b" * 10**6})))
        last = k.get("pods")[-1]["metadata"]["name"]
        eventually(lambda: k.sh(last, "head -c1 /data/file").stdout == "b")
        control = cluster.status()["pids"]["control"]
        peak = int(Path(f"/proc/{control}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        click.echo(f"control: {usage.megabytes(control, 'Rss'):.0f} MB resident, {peak:.0f} MB at its peak")


if __name__ == "__main__":
    main()

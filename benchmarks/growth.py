"""What ten times as much costs. The real pods need kubectl, runc, busybox, nginx and root."""

import argparse
import asyncio
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from benchmarks.clusters import releve
from benchmarks.figures import Figure, report
from benchmarks.workloads import NGINX, change
from releve.model.jobs import final_condition
from releve.model.kinds import DEPLOYMENT, JOB
from releve.model.objects import Key
from releve.sim import loop
from releve.sim.cluster import simulated
from tests.support import images, usage
from tests.support.control_plane import deployment, service
from tests.support.manifests import job
from tests.support.registry import Registry

NODES = 10
IDLE_SECONDS = 20


async def rolled_out(sim, name):
    def is_done():
        stored = sim.api.get(DEPLOYMENT, Key("default", name))
        status, replicas = stored.get("status", {}), stored["spec"]["replicas"]
        counts = (status.get(count) for count in ("replicas", "updatedReplicas", "availableReplicas"))
        return status.get("observedGeneration") == stored["metadata"]["generation"] and set(counts) == {replicas}

    await sim.until(is_done)


async def start_and_roll(count):
    """The CPU seconds and megabytes of `count` Deployments, and the CPU seconds of one rollout beside them."""
    async with simulated(nodes=NODES) as sim:
        memory, began = usage.megabytes(os.getpid(), "Rss"), time.process_time()
        await sim.apply(*(deployment(f"idle-{n}", replicas=1) for n in range(count)))
        for n in range(count):
            await rolled_out(sim, f"idle-{n}")
        seconds, memory = time.process_time() - began, usage.megabytes(os.getpid(), "Rss") - memory

        rollouts = []
        for version in range(10):
            await asyncio.sleep(5)
            began = time.process_time()
            await sim.apply(deployment(replicas=10, image=f"app:v{version}"))
            await rolled_out(sim, "web")
            rollouts.append(time.process_time() - began)
        return seconds, memory, median(rollouts[1:])


def simulate(count):
    return loop.run(start_and_roll(count))


def simulated_figures():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        none, small, large = fresh_processes.map(simulate, (0, 100, 1000))
    yield Figure("1,000 Deployments against 100, simulated: CPU, s", large[0], small[0], "<= 12")
    yield Figure("1,000 Deployments against 100, simulated: added MB", large[1], small[1], "<= 12")
    yield Figure("A rollout beside 1,000 against alone: CPU, ms", large[2] * 1000, none[2] * 1000, "<= 1.5")


async def finish_jobs(count):
    """The CPU seconds and megabytes of each of `count` Jobs, run ten at a time and left in the cluster."""
    async with simulated(nodes=NODES) as sim:
        sim.runtime.behave("task:1", exits_after=1, exit_code=0)

        async def finish(*names):
            await sim.apply(*map(job, names))
            await sim.until(lambda: all(final_condition(sim.api.get(JOB, Key("default", name))) for name in names))

        await finish("warm-up")
        memory, began = usage.megabytes(os.getpid(), "Rss"), time.process_time()
        for first in range(0, count, 10):
            await finish(*(f"task-{n}" for n in range(first, first + 10)))
        return (time.process_time() - began) / count, (usage.megabytes(os.getpid(), "Rss") - memory) / count


def simulate_jobs(count):
    return loop.run(finish_jobs(count))


def job_figures():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh_processes:
        small, large = fresh_processes.map(simulate_jobs, (100, 1000))
    yield Figure("1,000 finished Jobs against 100: CPU per Job, ms", large[0] * 1000, small[0] * 1000, "<= 1.2")
    yield Figure("1,000 finished Jobs against 100: added kB per Job", large[1] * 1000, small[1] * 1000, "<= 1.2")


def stored_version(k):
    return int(k("get --raw /api/v1/namespaces").stdout.partition('"resourceVersion":"')[2].partition('"')[0])


def file_states(folder):
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def real_figures():
    with Registry() as registry:
        registry.add("nginx:1.27", images.nginx_layers(), Env=[images.PATH], Cmd=["nginx", "-g", "daemon off;"])
        with releve("--registry-mirror", registry.url, "--nodes=3") as cluster:
            k = cluster.kubectl()
            k.start(deployment(replicas=1, image="nginx:1.27", container=NGINX), service())
            time.sleep(5)
            version, files = stored_version(k), file_states(cluster.folder / "releve.d")
            time.sleep(IDLE_SECONDS)
            changed_files = file_states(cluster.folder / "releve.d") - files
            yield Figure(f"Idle for {IDLE_SECONDS} s: writes to objects", stored_version(k) - version, 0, "<= 0")
            yield Figure(f"Idle for {IDLE_SECONDS} s: files written", len(changed_files), 0, "<= 0")

            seconds, memory = {}, {}
            for pods in (25, 250):
                change(k, "scale deployment/web --replicas=0")
                seconds[pods] = change(k, f"scale deployment/web --replicas={pods}")
                memory[pods] = sum(map(usage.megabytes, usage.own_processes(cluster)))
            yield Figure("250 real pods against 25: time to scale from 0, s", seconds[250], seconds[25], "<= 12")
            yield Figure("250 real pods against 25: Relève's memory (PSS), MB", memory[250], memory[25], "<= 12")


PARTS = {"simulated": simulated_figures, "jobs": job_figures, "real": real_figures}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    report(PARTS[parser.parse_args().part](), "Large", "Small")

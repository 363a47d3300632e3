"""Drills every scenario on Relève and on a real Kubernetes, and compares what each found with what was planted.

    python -m scripts.drill_proof run RESULTS --kubeconfig FILE     on a cluster whose node is this machine
    python -m scripts.drill_proof run RESULTS                       on drill's own cluster
    python -m scripts.drill_proof summary RESULTS --cluster-start SECONDS
    python -m scripts.drill_proof speed --cluster-start SECONDS --real FLAGS --own FLAGS -- -f RELEASE

The images need busybox, nginx, Node, the system's Python, gunicorn, uvicorn and grpcio, and are served on loopback.
Runs that RESULTS already holds are not made again. Flags after `--` go to `releve drill`.
"""

import json
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import click

from scripts.drill_proof.images import publish
from scripts.drill_proof.releases import EVERY_SCENARIO as SCENARIOS
from scripts.drill_proof.trials import drill, written
from tests.support.registry import Registry

SIDES = ("releve", "kubernetes")
KEPT = ("verdict", "reason", "sent", "lost", "causes")

results_argument = click.argument("results", type=click.Path(dir_okay=False, path_type=Path))


@click.group(help=__doc__)
def main():
    pass


@main.command()
@results_argument
@click.option("--kubeconfig", type=click.Path(exists=True, resolve_path=True))
@click.option("--runs", default=3)
@click.option("--only", multiple=True, type=click.Choice(list(SCENARIOS)))
@click.argument("flags", nargs=-1)
def run(results, kubeconfig, runs, only, flags):
    side = SIDES[bool(kubeconfig)]
    done = {(row["side"], row["scenario"], row["run"]) for row in read(results)}
    with Registry() as registry:
        publish(registry)
        if kubeconfig:
            flags = (*flags, "--kubeconfig", kubeconfig, "--load-image", f"{registry.host}/drill/myapp:1")
        for number in range(runs):
            for name in only or SCENARIOS:
                if (side, name, number) not in done:
                    row = {"side": side, "scenario": name, "run": number} | trial(name, number, registry.host, flags)
                    print(*(row.get(key) for key in ("scenario", "verdict", "causes", "after_diffs")), flush=True)
                    with results.open("a") as file:
                        print(json.dumps(row), file=file)


def trial(name, number, registry, flags):
    """On Relève, a scenario's first run also applies the diffs that were offered, and drills again."""
    scenario = SCENARIOS[name]
    with tempfile.TemporaryDirectory() as folder:
        words = [*written(scenario, registry, folder), *flags]
        began = time.monotonic()
        found = drill(words, folder)
        row = {key: found[key] for key in KEPT} | {"seconds": round(time.monotonic() - began, 1)}
        is_a_loss = scenario.planted and found["fixes"]
        row["names_it"] = scenario.named in (found["fixes"][0]["advice"] if is_a_loss else found["reason"])
        row["others"] = [loss for loss in found["losses"] if loss["cause"] != scenario.planted][:5]
        if number == 0 and "--kubeconfig" not in flags and (fixes := [fix for fix in found["fixes"] if fix["diff"]]):
            for fix in fixes:
                subprocess.run(["patch", "-s", "-p1"], input=fix["diff"], text=True, cwd=folder, check=True)
            again = drill(words, folder)
            row["diffs_for"] = sorted({fix["cause"] for fix in fixes})
            row["after_diffs"] = {key: again[key] for key in KEPT}
        return row


def read(results):
    return [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []


@main.command()
@results_argument
@click.option("--cluster-start", type=float, required=True, help="Seconds that the real cluster took to start.")
def summary(results, cluster_start):
    by_side = {side: {(r["scenario"], r["run"]): r for r in read(results) if r["side"] == side} for side in SIDES}
    for side, rows in by_side.items():
        if rows:
            summarise_side(side, list(rows.values()))
    ours, theirs = by_side.values()
    if not (pairs := [(ours[key], theirs[key]) for key in ours if key in theirs]):
        return
    differing = [f"{a['scenario']} ({a['verdict']}, {b['verdict']})" for a, b in pairs if a["verdict"] != b["verdict"]]
    print(f"Same verdict: {len(pairs) - len(differing)} of {len(pairs)} runs", *differing, sep="\n  ")
    ratios = sorted(a["seconds"] / (b["seconds"] + cluster_start) for a, b in pairs)
    print(f"Embedded time over the real cluster's start and drill: median {median(ratios):.2f}, worst {ratios[-1]:.2f}")


@main.command()
@click.option("--cluster-start", type=float, required=True, help="Seconds that the real cluster took to start.")
@click.option("--real", required=True, help="The flags that send the drill to the real cluster.")
@click.option("--own", default="", help="The flags for drill's own cluster.")
@click.option("--runs", default=3)
@click.argument("flags", nargs=-1)
def speed(cluster_start, real, own, runs, flags):
    """Times the drill of one clean release on both clusters, in turn."""

    def seconds(where):
        began = time.monotonic()
        if (found := drill([*flags, *shlex.split(where)], "."))["verdict"] != "pass":
            raise click.ClickException(f"only a drill that passes is timed: {found['reason']}")
        return time.monotonic() - began

    ratios = []
    for _ in range(runs):
        ours, theirs = seconds(own), seconds(real)
        ratios.append(ours / (cluster_start + theirs))
        print(f"Relève {ours:.1f} s, Kubernetes {cluster_start:.1f} + {theirs:.1f} s: {ratios[-1]:.2f}", flush=True)
    print(f"Median ratio: {median(ratios):.2f}")


def summarise_side(side, rows):
    def planted(row):
        return SCENARIOS[row["scenario"]].planted

    def tell(what, among, holds):
        failing = [f"{row['scenario']}: {row['reason']} {row['causes']}" for row in among if not holds(row)]
        if among:
            print(f"{side}, {what}: {len(among) - len(failing)} of {len(among)}", *failing, sep="\n  ")

    def is_mended(row):
        after = row["after_diffs"]
        return after["verdict"] != "not-verified" and not after["causes"].keys() & row["diffs_for"]

    clean = [row for row in rows if SCENARIOS[row["scenario"]].is_clean]
    faulty = [row for row in rows if row not in clean]
    tell("clean runs that pass", clean, lambda row: row["verdict"] == "pass")
    tell("faulty runs that do not pass", faulty, lambda row: row["verdict"] != "pass")
    tell(
        "faulty runs that fail, naming the workload or hook",
        faulty,
        lambda row: row["verdict"] == "fail" and row["names_it"],
    )
    tell("planted cause first", list(filter(planted, rows)), lambda row: list(row["causes"])[:1] == [planted(row)])
    tell("diffs that remove their cause", [row for row in rows if "after_diffs" in row], is_mended)
    lost, unexplained = sum(row["lost"] for row in rows), sum(row["causes"].get("unexplained", 0) for row in rows)
    print(f"{side}, unexplained: {unexplained} of {lost} lost requests ({unexplained / max(lost, 1):.1%})")
    print(f"{side}, median time: {median(row['seconds'] for row in rows):.1f} s")


main()

"""Has `drill --fix` find each faulty scenario's diff, applies it with patch, and counts the drills that then pass.

    python -m scripts.drill_proof.fixes --runs 20

It also needs HAProxy, php-fpm, Go and npm. Flags after `--` go to `releve drill`.
"""

import subprocess
import tempfile

import click

from scripts.drill_proof.images import publish
from scripts.drill_proof.releases import EVERY_SCENARIO
from scripts.drill_proof.server_images import publish_named_in
from scripts.drill_proof.servers import SERVERS
from scripts.drill_proof.trials import drill, written
from tests.support.registry import Registry

FAULTY = {name: each for name, each in EVERY_SCENARIO.items() if each.planted} | SERVERS


@click.command(help=__doc__)
@click.option("--runs", default=20)
@click.option("--only", multiple=True, type=click.Choice(list(FAULTY)))
@click.argument("flags", nargs=-1)
def main(runs, only, flags):
    scenarios, short = {name: FAULTY[name] for name in only or FAULTY}, []
    with Registry() as registry:
        publish(registry)
        publish_named_in(str([each.new.objects("") for each in scenarios.values()]), registry)
        for name, scenario in scenarios.items():
            with tempfile.TemporaryDirectory() as folder:
                words = [*written(scenario, registry.host, folder), *flags]
                short += [] if holds_with_its_diff(name, words, folder, runs) else [name]
    if short:
        raise click.ClickException(f"these fall short: {', '.join(short)}")


def holds_with_its_diff(name, words, folder, runs):
    """A scenario that fails and is given no diff has nothing to prove."""
    found = drill([*words, "--fix"], folder)
    proof = found["proved_fix"] or {"passed": False, "drills": []}
    lines = [line for fix in found["fixes"] for line in (fix["advice"], *fix["log"][-2:])]
    lines += [f"On a copy: {each}" for each in proof["drills"]]
    print(f"{name}: {found['verdict']}: {found['reason']} {found['causes']}", *lines, sep="\n  ", flush=True)
    if not proof["passed"]:
        return found["verdict"] == "fail" and not proof["drills"]
    subprocess.run(["patch", "-s", "-p1"], input=proof["diff"], text=True, cwd=folder, check=True)
    failed = [again for _ in range(runs) if (again := drill(words, folder))["verdict"] != "pass"]
    reasons = (f"{each['verdict']}: {each['reason']} {each['causes']}" for each in failed)
    print(f"  With the diff, {runs - len(failed)} of {runs} pass", *reasons, sep="\n    ", flush=True)
    return not failed


main()

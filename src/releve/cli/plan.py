"""`releve plan`."""

import gc
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import click

from releve.cli.cluster_options import MOST_NODES, Duration
from releve.cli.output import output_option, plain, print_json
from releve.model import quantity
from releve.model.manifests import read_manifests
from releve.model.types.meta import Json
from releve.tools.plan.outcome import Counts, Forecast, Plan, Step
from releve.tools.plan.settings import Settings

LONGEST_TIME = 3600
WIDEST_BAR, MOST_ROWS = 48, 24
COLOURS = {"completes": "green", "no-rollout": "blue", "stalls": "red", "refused": "red"}
MARKS = (
    ("o", "blue", "old"),
    ("#", "green", "new and available"),
    ("+", "yellow", "not available"),
    (".", None, "terminating"),
)


def _amount(_: click.Context, __: click.Parameter, text: str | None) -> Fraction | None:
    try:
        amount = quantity.parse(text) if text is not None else None
    except ValueError:
        amount = Fraction(0)
    if amount is not None and amount <= 0:
        raise click.BadParameter(f"{text!r} is not an amount above zero, such as 2, 500m or 8Gi")
    return amount


def _time(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if seconds > LONGEST_TIME:
        raise click.BadParameter("give an hour at most")
    return seconds


@click.command()
@click.option(
    "-f",
    "--filename",
    "new",
    multiple=True,
    required=True,
    metavar="PATH",
    help="The new manifests: a file, a folder or -.",
)
@click.option(
    "--from",
    "old",
    multiple=True,
    metavar="PATH",
    help="The manifests that run now. Without it, the plan is of a restart.",
)
@click.option("-n", "--namespace", default="default", help="For the objects that name none.")
@click.option(
    "--start-time",
    type=Duration(),
    default="1s",
    show_default=True,
    callback=_time,
    help="How long a container takes to pass its probes.",
)
@click.option(
    "--stop-time",
    type=Duration(),
    default="1s",
    show_default=True,
    callback=_time,
    help="How long it takes to exit once signalled.",
)
@click.option(
    "--nodes", type=click.IntRange(1, MOST_NODES), metavar="N", help="How many nodes there are. Default: enough."
)
@click.option("--node-cpu", metavar="CORES", callback=_amount, help="Each node's allocatable CPU. Default: unlimited.")
@click.option(
    "--node-memory",
    metavar="BYTES",
    callback=_amount,
    help="Each node's allocatable memory, such as 8Gi. Default: unlimited.",
)
@click.option("--never-ready", is_flag=True, help="Suppose that the new pods never become ready.")
@output_option()
def plan(new: tuple[str, ...], old: tuple[str, ...], output: str, **assumed: Any) -> None:
    """Predict a rollout, wave by wave, by running the real controllers on a virtual clock.

    Exits with 1 if a Deployment stalls or is refused.
    """
    from releve.tools.plan import run

    if "-" in new and "-" in old:
        raise click.UsageError("standard input can hold the new manifests or the old ones, not both")
    gc.set_threshold(50_000)  # a plan's objects live until it ends, and searching them for cycles takes a tenth of it
    result = run.plan(read_manifests(new), read_manifests(old) if old else None, Settings(**assumed))
    if output == "json":
        print_json({"deployments": list(map(_as_json, result.deployments)), "assumptions": result.assumptions})
    else:
        click.echo("\n".join(_lines(result)))
    sys.exit(int(result.fails))


def _as_json(forecast: Forecast) -> Json:
    steps = [{"seconds": at, **counts._asdict(), "available": counts.available} for at, counts in forecast.steps]
    return asdict(forecast) | {"steps": steps}


def _lines(result: Plan) -> Iterator[str]:
    for forecast in result.deployments:
        yield from _told(forecast)
        yield ""
    if any(len(each.steps) > 1 for each in result.deployments):
        yield "   ".join(f"{click.style(mark, fg=colour)} {meaning}" for mark, colour, meaning in MARKS) + "\n"
    yield "Assumed:"
    yield from (f"  {plain(each)}" for each in result.assumptions)
    yield "\nA plan counts pods. To learn whether requests are lost, run releve drill."


def _told(forecast: Forecast) -> Iterator[str]:
    name = forecast.name if forecast.namespace == "default" else f"{forecast.namespace}/{forecast.name}"
    headline = {
        "completes": f"completes in {_span(forecast.seconds)}",
        "stalls": f"stalls, and has not finished after {_span(forecast.seconds)}",
        "no-rollout": "no rollout",
        "refused": "refused",
    }[forecast.outcome]
    yield f"{click.style(plain(name), bold=True)}: {click.style(headline, fg=COLOURS[forecast.outcome])}"
    if forecast.changes:
        yield "  A new revision, because of:"
        yield from (f"    {plain(each)}" for each in forecast.changes)
    if forecast.outcome != "completes" or not forecast.changes:
        yield f"  Why: {plain(forecast.reason)}"
    if len(forecast.steps) > 1:
        yield ""
        yield from _waves(forecast.steps)
        yield ""
        yield f"  Most replicas     {forecast.max_replicas} ({forecast.max_pods} pods, with those that terminate)"
        yield f"  Fewest available  {forecast.min_available}"
    if len(forecast.steps) > 1 and (forecast.peak_cpu or forecast.peak_memory):
        cpu, memory = Fraction(forecast.peak_cpu, 1000), Fraction(forecast.peak_memory)
        yield f"  Peak requested    {quantity.spell(cpu)} CPU, {quantity.spell(memory, binary=True)} memory"


def _waves(steps: Sequence[Step]) -> Iterator[str]:
    pods_per_mark = -(-max(sum(_parts(step.counts)) for step in steps) // WIDEST_BAR) or 1
    scale = f"  (a mark is up to {pods_per_mark} pods)" if pods_per_mark > 1 else ""
    yield f"  {'time':>8}  {'old':>4}  {'new':>4}  available{scale}"
    hidden = range(MOST_ROWS * 2 // 3, len(steps) - MOST_ROWS // 3) if len(steps) > MOST_ROWS + 1 else range(0)
    for index, (seconds, counts) in enumerate(steps):
        if index not in hidden:
            marks = zip(MARKS, _parts(counts), strict=True)
            bar = "".join(click.style(mark * -(-pods // pods_per_mark), fg=colour) for (mark, colour, _), pods in marks)
            when = _span(seconds) if index else "before"
            yield f"  {when:>8}  {counts.old:>4}  {counts.new:>4}  {counts.available:>9}  {bar}"
        elif index == hidden.start:
            yield f"  {'...':>8}  {len(hidden)} more steps, which -o json lists"


def _parts(counts: Counts) -> tuple[int, int, int, int]:
    return counts.old_available, counts.new_available, counts.old + counts.new - counts.available, counts.terminating


def _span(seconds: float) -> str:
    return f"{round(seconds, 1):g}s" if seconds < 100 else "{}m{:02}s".format(*divmod(round(seconds), 60))

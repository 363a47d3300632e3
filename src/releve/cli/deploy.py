"""`releve deploy`."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from releve.cli.cluster_options import Duration
from releve.cli.output import output_option, plain, print_json
from releve.cli.source_options import SourceFlags, new_side_options
from releve.cli.strategy_options import strategy_of, strategy_options
from releve.failure import Failure

if TYPE_CHECKING:
    from releve.client.api import Client
    from releve.client.kubeconfig import Target
    from releve.deploy.outcome import Result
    from releve.deploy.run import Review
    from releve.deploy.settings import Settings
    from releve.release.sources.request import Sources

_VERDICTS = {"deployed": "Deployed", "unchanged": "Unchanged", "rolled-back": "Rolled back", "failed": "Failed"}
# Rules of `check`: those that deploy's own steps answer, and those that no order of steps does.
_SEEN_TO = ("config-changed-without-restart", "target-port-moved", "service-emptied")
_CERTAIN_OUTAGES = ("port-not-served", "probe-left-behind", "reference-broken")


@click.command()
@new_side_options
@click.option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
@click.option("--context", metavar="NAME", help="Default: the kubeconfig's current context.")
@click.option("-n", "--namespace", metavar="NAME", help="For objects that name none. Default: the context's.")
@strategy_options
@click.option(
    "--request", "requests", multiple=True, metavar="'METHOD /PATH'", help="In place of the default requests."
)
@click.option("--check", "checks", multiple=True, metavar="COMMAND", help="Run after each bake. It must exit 0.")
@click.option("--prometheus", default="", metavar="URL", help="Where --query is asked.")
@click.option("--query", "queries", multiple=True, metavar="EXPR", help="It must return no series, as an alert rule.")
@click.option("--timeout", type=Duration(), default="10m", show_default=True, help="For each rollout, hook or check.")
@click.option("--no-rollback", is_flag=True, help="Leave a failed release in place.")
@output_option()
def deploy(
    source: SourceFlags,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    strategy: str,
    steps: tuple[int, ...],
    requests: tuple[str, ...],
    no_rollback: bool,
    output: str,
    **judging: Any,
) -> None:
    """Ship a release to any cluster, judge it by its answers, and put the previous one back if it is bad.

    Nothing is written unless the cluster accepts every object in a dry run. Then come the pre-hooks, the workloads,
    the Services that move, and the post-hooks. For the --bake time, the new pods must answer as well as the old ones
    did, and must not crash. A chart is installed by your helm. A run that was killed is finished or undone by the next.

    Exit status: 0 deployed or unchanged, 1 failed or rolled back, 2 bad input.
    """
    import asyncio

    from releve.client.kubeconfig import load_target
    from releve.deploy.settings import Settings
    from releve.release.requests import parse_request

    def say(line: str) -> None:
        click.echo(plain(line), err=output == "json")

    asked = list(map(parse_request, requests))
    settings = Settings(rollback=not no_rollback, strategy=strategy_of(strategy, steps), requests=asked, **judging)
    _require_usable(settings)
    target = load_target(kubeconfig, context, namespace)
    sources = source.read(target.namespace).final().new
    try:
        result = asyncio.run(_run(target, sources, namespace, settings, say))
    except KeyboardInterrupt:
        say("Interrupted: what was applied stays. Run `releve deploy` again to finish it or to undo it.")
        raise
    if output == "json":
        print_json(asdict(result))
    else:
        say("\n".join(_summary(result)))
    sys.exit(0 if result.outcome in ("deployed", "unchanged") else 1)


def _require_usable(settings: "Settings") -> None:
    if not settings.timeout:
        raise click.BadParameter("it must be more than 0", param_hint="--timeout")
    if bool(settings.prometheus) != bool(settings.queries):
        raise click.UsageError("--prometheus and --query go together.")
    if not all(each.strip() for each in (*settings.checks, *settings.queries)):
        raise click.UsageError("--check and --query cannot be empty.")  # an unset variable must not pass for a test
    if settings.prometheus and not re.match(r"https?://[^/]", settings.prometheus):
        raise click.BadParameter("it must begin with http:// or https://", param_hint="--prometheus")


async def _run(
    target: "Target", sources: "Sources", namespace: str | None, settings: "Settings", say: Callable[[str], None]
) -> "Result":
    from releve.client.api import Client
    from releve.deploy.run import Deploy

    async with Client(target) as client:
        return await Deploy(client, sources, namespace, settings, say).run(lambda: _review(client, sources))


async def _review(client: "Client", sources: "Sources") -> "Review":
    """Shows what `check --from live` finds, but for what `deploy` itself sees to."""
    from releve.check.sources import check_sources
    from releve.deploy.run import Review
    from releve.release.sources.live import live_counterparts

    try:
        live = await live_counterparts(client, sources, with_hooks=False)
    except Failure:  # the dry run says why
        live = None
    findings = [each for each in check_sources(sources, live, client.target.namespace) if each.rule not in _SEEN_TO]
    outages = []
    for each in findings:
        line = f"{each.file}:{each.line}: {each.severity}: {each.object}: {each.message} [{each.rule}]"
        if each.rule in _CERTAIN_OUTAGES and each.severity == "error":
            outages.append(f"{line} Fix: {each.fix}")
        elif each.severity != "note":
            click.echo(plain(line), err=True)
    return Review([each._asdict() for each in findings], outages)


def _summary(result: "Result") -> Iterator[str]:
    if result.outcome == "deployed":
        if result.workloads:
            yield f"Watched: {', '.join(result.workloads)}"
        for each in (each for each in result.services if each["stage"] == "bake" and each["sent"]):
            counts = f"{each['failed']} of {each['sent']} failed"
            yield f"Asked {each['name']}:{each['port']} for {', '.join(each['requests'])}: {counts}"
    yield from (f"Not verified: {each}" for each in result.unverified)
    yield f"{_VERDICTS[result.outcome]}: {result.reason}"

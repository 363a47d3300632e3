"""`releve up`."""

import ipaddress
import re
import shlex
import socket
from typing import Any

import click

from releve.cli.cluster_options import cluster_options, state_dir_option
from releve.cli.output import plain
from releve.daemon import lifecycle
from releve.daemon.folder import StateFolder

LEAST_NODE_MEMORY = 16 << 20


def _address(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        with socket.socket() as trial:
            trial.bind((str(ipaddress.IPv4Address(text)), 0))
        return text
    except (ValueError, OSError):
        raise click.BadParameter("give an IPv4 address of this machine, or 0.0.0.0 for all of them") from None


def _ingress_ports(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    if found := re.fullmatch(r" *([0-9]{1,5}) *, *([0-9]{1,5}) *", text):
        http, https = map(int, found.groups())
        if max(http, https) <= 65535 and (http != https or not http):
            return [http, https]
    raise click.BadParameter("give two different ports, for HTTP and HTTPS, such as 80,443; 0 is any that is free")


def _memory(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    from releve.model.quantity import whole

    try:
        if (size := whole(text)) >= LEAST_NODE_MEMORY:
            return size
    except ValueError:
        pass
    raise click.BadParameter("give at least 16Mi, spelled as in a manifest: 512Mi, 2Gi")


@click.command()
@click.option("-f", "--filename", "paths", multiple=True, metavar="PATH", help="A file, a folder or - to apply.")
@cluster_options
@click.option(
    "--publish-address",
    metavar="IP",
    callback=_address,
    help="Where NodePort, LoadBalancer and Ingress ports listen. Default: 127.0.0.1.",
)
@click.option(
    "--ingress-ports",
    metavar="HTTP,HTTPS",
    callback=_ingress_ports,
    help="The ports that open once there is an Ingress; 0 is any that is free. Default: 8080,8443.",
)
@click.option(
    "--node-memory", metavar="SIZE", callback=_memory, help="The memory of each node; past it, pods are evicted."
)
@click.option(
    "--foreground", is_flag=True, help="Stay, and print the log. Ctrl-C stops the cluster; SIGTERM leaves it."
)
@state_dir_option
def up(paths: tuple[str, ...], flags: dict[str, Any], foreground: bool, folder: StateFolder, **more_flags: Any) -> None:
    """Start a cluster on this machine, and return once it can run pods.

    Run again, it keeps its settings and starts whatever is not running. Your own kubeconfig is never edited.
    """
    flags |= {name: value for name, value in more_flags.items() if value}
    if paths:
        from releve.cli.up_manifests import up_and_apply

        for line in up_and_apply(folder, flags, paths):
            click.echo(plain(line), err=True)
    else:
        lifecycle.up(folder, flags)
    _announce(folder)
    if foreground:
        from releve.daemon.foreground import stay_in_foreground

        stay_in_foreground(folder, lambda text: click.echo(plain(text), nl=False, err=True))


def _announce(folder: StateFolder) -> None:
    """Only the export line goes to standard output, so that `eval "$(releve up)"` works."""
    settings = folder.settings()
    click.echo(f"Relève is up: {settings}.", err=True)
    if settings.runtime == "processes":
        click.echo("Pods are commands on this host: no images, isolation, limits or cluster DNS.", err=True)
    click.echo(f"export KUBECONFIG={shlex.quote(str(folder.kubeconfig))}")

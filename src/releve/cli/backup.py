"""`releve backup`."""

from pathlib import Path

import click

from releve.cli.cluster_options import state_dir_option
from releve.cli.output import plain
from releve.daemon.backup import back_up
from releve.daemon.folder import StateFolder


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@state_dir_option
def backup(file: Path, folder: StateFolder) -> None:
    """Save the cluster's objects, claimed volumes and settings in FILE, running or not.

    The file holds the cluster's Secrets, and only you can read it. It holds no images.
    """
    if file == Path("-"):
        raise click.UsageError("a backup cannot go to standard output: name a file")
    back_up(folder, file)
    click.echo(plain(f"Saved {file}"))

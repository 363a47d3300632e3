"""`releve down`."""

import click

from releve.cli.cluster_options import state_dir_option
from releve.cli.output import plain
from releve.daemon import shutdown
from releve.daemon.folder import StateFolder


@click.command()
@click.option("--purge", is_flag=True, help="Also remove the cluster's objects, volumes, images and settings.")
@state_dir_option
def down(purge: bool, folder: StateFolder) -> None:
    """Stop the pods gracefully, then the cluster. The next `up` brings them back.

    Ctrl-C cuts the pods' grace periods short.
    """
    was_running = shutdown.down(folder, lambda line: click.echo(plain(line), err=True))
    click.echo("Relève is down." if was_running else "Relève was not running.")
    if purge:
        click.echo("Its data is removed." if shutdown.purge(folder) else plain(f"It has no data in {folder.root}."))

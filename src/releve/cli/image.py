"""`releve image`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click
from rich import filesize, progress
from rich.console import Console

from releve.cli.cluster_options import state_dir_option
from releve.cli.output import columns, output_option, plain, print_json
from releve.daemon.folder import StateFolder
from releve.daemon.images import list_images, load_images, remove_images


@click.group()
def image() -> None:
    """Load, list and remove a cluster's local images."""


@image.command()
@click.argument("archives", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--name", help="Give the image this name in place of its own.")
@state_dir_option
def load(archives: tuple[Path, ...], name: str | None, folder: StateFolder) -> None:
    """Load `docker save` or OCI archives; - is standard input.

    A loaded image is never pulled, whatever a pod's imagePullPolicy, until it is removed.
    """
    if name and len(archives) > 1:
        raise click.UsageError("--name can name only one image, so give one archive")
    for archive in archives:
        for entry in load_images(folder, archive, name, _open_with_progress):
            click.echo(f"Loaded {entry.name}")


@image.command("list")
@output_option()
@state_dir_option
def list_(output: str, folder: StateFolder) -> None:
    """List the images that were loaded or pulled."""
    images = list_images(folder)
    if output == "json":
        print_json({"images": [each._asdict() for each in images]})
    else:
        rows = [(each.name, each.digest[:19], filesize.decimal(each.size), each.source) for each in images]
        click.echo(columns(("IMAGE", "DIGEST", "SIZE", "SOURCE"), *rows))


@image.command()
@click.argument("names", nargs=-1, required=True)
@state_dir_option
def remove(names: tuple[str, ...], folder: StateFolder) -> None:
    """Remove images, and the layers that nothing else needs."""
    for entry in remove_images(folder, names):
        click.echo(f"Removed {entry.name}")


@contextmanager
def _open_with_progress(archive: Path) -> Iterator[IO[bytes]]:
    piped = archive == Path("-")
    label = progress.TextColumn("{task.description}", markup=False)
    meters = (progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
    bars = progress.Progress(
        label, *meters, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )
    with bars, sys.stdin.buffer if piped else archive.open("rb") as file:
        task = bars.add_task(plain(archive.name), total=None)
        size = 0 if piped else archive.stat().st_size
        reader = bars.wrap_file(file, total=size, task_id=task)
        if not size:
            bars.tasks[0].total = None  # a pipe has no length to measure against
        yield reader

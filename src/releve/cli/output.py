"""What every command's printing has in common."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """Text from a manifest, a log or a server, with whatever would command a terminal spelled out."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def output_option(*more_formats: str) -> Callable[[F], F]:
    formats = click.Choice(["text", "json", *more_formats])
    return click.option("-o", "--output", type=formats, default="text", help="With json, stdout holds one JSON object.")


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))


def columns(*rows: Sequence[str]) -> str:
    """Rows of cells, lined up as kubectl lines them up."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

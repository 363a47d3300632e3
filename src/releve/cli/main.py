"""The `releve` command. A subcommand's module is imported only when it is called, so that starting stays quick."""

import atexit
import gc
import io
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import click
from click.core import ParameterSource

from releve.cli.settings_file import FILE_IN_USE, config_option
from releve.failure import Failure

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

BAD_INPUT, INTERRUPTED = 2, 130

COMMANDS = {
    "demo": "Watch a release lose requests, take the fix and pass.",
    "drill": "Roll a release under load and explain every lost request.",
    "check": "Find what will break a rollout or a drain.",
    "plan": "Predict a rollout, wave by wave.",
    "deploy": "Ship a release, judge it, and roll a bad one back.",
    "up": "Start a cluster on this machine.",
    "down": "Stop the cluster.",
    "status": "Show what runs, and where to reach it.",
    "doctor": "Try what this machine can enforce.",
    "image": "Load, list and remove local images.",
    "backup": "Save the cluster's objects and volumes in one file.",
    "restore": "Bring a backup back.",
    "completion": "Print the completion script for bash, zsh or fish.",
}


@cache
def _command(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"releve.cli.{name}"), name)
    command.params.append(config_option(COMMANDS))
    return command


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """click's own would import every command, at each press of Tab."""
        from click.shell_completion import CompletionItem

        commands = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # a sign that the locale lacks must not end a deploy
        try:
            return super().invoke(ctx)
        except click.NoSuchCommand as unknown:
            if unknown.ctx is not ctx:
                raise
            raise click.NoSuchCommand(unknown.command_name, possibilities=COMMANDS, ctx=ctx) from None
        except click.BadParameter as bad:
            if bad.ctx and bad.param and bad.ctx.get_parameter_source(bad.param.name) is ParameterSource.DEFAULT_MAP:
                where = f"(set in {ctx.meta[FILE_IN_USE]})"
                raise click.BadParameter(f"{bad.message} {where}", bad.ctx, bad.param) from None
            raise
        except Failure as failure:
            _refuse(str(failure))
        except OSError as error:
            if not error.filename:
                raise
            _refuse(f"cannot use {error.filename}: {error.strerror}")
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


def _refuse(why: str) -> NoReturn:
    from releve.cli.output import plain

    click.echo(f"releve: {plain(why)}", err=True)
    sys.exit(BAD_INPUT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="releve", prog_name="releve")
def main() -> None:
    """Kubernetes' Deployment machinery on one machine, and a drill for your rollouts."""
    atexit.register(gc.freeze)  # or Python's last collection walks every module, for 40 ms

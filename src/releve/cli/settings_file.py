"""`.releve.yaml`: any long flag, under its command's name. Flags win."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from releve.failure import Failure

if TYPE_CHECKING:
    from releve.model.yaml import Node

DEFAULT_FILE = ".releve.yaml"
FILE_IN_USE = "releve.settings_file"  # a key of the context's `meta`
_PAIRS_DEPTH = 2  # under a command and its flag


def config_option(commands: Collection[str]) -> click.Option:
    def load(ctx: click.Context, _: click.Parameter, file: str | None) -> None:
        if not ctx.resilient_parsing and (file or Path(DEFAULT_FILE).exists()):
            ctx.meta[FILE_IN_USE] = file = file or DEFAULT_FILE
            ctx.default_map = _SettingsFile(file).defaults_of(ctx.command, commands)

    return click.Option(
        ["--config"],
        type=click.Path(readable=False),
        metavar="FILE",
        is_eager=True,
        expose_value=False,
        callback=load,
        help=f"Take flags from this file. Default: {DEFAULT_FILE}.",
    )


class _SettingsFile:
    def __init__(self, file: str) -> None:
        self._file = file

    def defaults_of(self, command: click.Command, commands: Collection[str]) -> dict[str, Any]:
        """Only this command's flags are checked: to know another's, it would have to be imported."""
        from yaml import CBaseLoader, compose_all

        from releve.model import yaml
        from releve.model.manifests import read_text

        try:
            text = read_text(self._file)
            documents = [each for each in yaml.documents(text) if each.content is not None]
            for written in compose_all(text, CBaseLoader):
                _require_nothing_lost(written)
        except yaml.YamlError as error:
            raise Failure(f"cannot read {self._file}:{error.line}: {error.problem}") from None
        if len(documents) > 1:
            self._refuse(documents[1], "a second document starts here; keep the settings in one")
        for document in documents:
            for name, section in self._entries(document, commands, "command", _flags_of(command)):
                if name == command.name:
                    return self._defaults(command, section)
        return {}

    def _defaults(self, command: click.Command, section: "Node") -> dict[str, Any]:
        flags, subcommands = _flags_of(command), getattr(command, "commands", {})
        defaults: dict[str, Any] = {}
        for key, node in self._entries(section, [*flags, *subcommands], f"flag of {command.name}"):
            if key in subcommands:
                defaults[key] = self._defaults(subcommands[key], node)
            elif node.content is not None:
                defaults[flags[key].name] = self._value(key, flags[key], node)
        return defaults

    def _entries(
        self, node: "Node", known: Collection[str], noun: str, misplaced: Collection[str] = ()
    ) -> list[tuple[str, "Node"]]:
        from difflib import get_close_matches

        if not isinstance(node.content, dict | None):
            self._refuse(node, f"expected `key: value` lines, where each key is a {noun}")
        entries = list((node.content or {}).items())
        for key, child in entries:
            if key not in known:
                nearest = get_close_matches(key, known, n=1, cutoff=0)
                hint = f"Did you mean '{nearest[0]}'?" if nearest else ""
                hint = "A flag goes under its command's name." if key in misplaced else hint
                self._refuse(child, f"unknown key '{key}': it is no {noun}. {hint}")
        return entries

    def _value(self, key: str, option: click.Option, node: "Node") -> str | list[str]:
        """As it would be typed, so that the flag's own checks apply."""
        if not option.multiple:
            return self._word(key, node)
        if isinstance(node.content, dict) and "=" in (option.metavar or ""):
            return list(self._pairs(key, node))
        return [self._word(key, each) for each in (node.content if isinstance(node.content, list) else [node])]

    def _pairs(self, key: str, node: "Node") -> Iterator[str]:
        for name, value in node.content.items():
            yield f"{name}={self._word(f'{key}.{name}', value)}"

    def _word(self, key: str, node: "Node") -> str:
        if node.depth or node.content is None:
            self._refuse(node, f"'{key}' takes a single value here; if that is text with a colon in it, quote it")
        return str(node.content).lower() if isinstance(node.content, bool) else str(node.content)

    def _refuse(self, node: "Node", why: str) -> NoReturn:
        raise Failure(f"{self._file}:{node.line}: {why}")


def _require_nothing_lost(written: Any, depth: int = 0) -> None:
    """Read as YAML, a second `check:` would drop the first, and `tag: 2.0` would name another image."""
    from releve.model import yaml

    seen = set()
    for key, value in written.value if written.id == "mapping" else ():
        line = key.start_mark.line + 1
        is_merge = key.value == "<<"
        if key.value in seen and not is_merge:
            raise yaml.YamlError(line, f"'{key.value}' is given twice; give it once, with a list if it takes several")
        seen.add(key.value)
        if depth == _PAIRS_DEPTH and value.id == "scalar" and not value.style:
            read = yaml.load_one(value.value.encode())
            if type(read) in (int, float) and str(read) != value.value:
                why = f"quote the value of '{key.value}': YAML reads {value.value} as the number {read}"
                raise yaml.YamlError(line, why)
        _require_nothing_lost(value, depth if is_merge else depth + 1)


def _flags_of(command: click.Command) -> dict[str, click.Option]:
    options = [each for each in command.params if isinstance(each, click.Option) and each.expose_value]
    return {name.removeprefix("--"): each for each in options for name in each.opts if name.startswith("--")}

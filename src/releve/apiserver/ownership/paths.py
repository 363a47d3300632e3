"""Sets of fields, and the FieldsV1 form in which managedFields holds them.

A path is a tuple of steps, spelled as in FieldsV1: `f:name` for a field or a map's key, `k:{"name":"app"}` for the
item of a list with those keys, and `v:"text"` for a member of a set.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from releve.model.errors import quoted
from releve.model.types.meta import Json

Path = tuple[str, ...]


def from_fields_v1(tree: Any) -> set[Path]:
    """Raises ValueError for anything that is not FieldsV1."""
    return set(_paths_in(tree, ()))


def _paths_in(tree: Any, path: Path) -> Iterator[Path]:
    if not isinstance(tree, dict):
        raise ValueError("FieldsV1 holds only objects")
    for step, below in tree.items():
        if step == ".":
            if path:
                yield path
        elif below == {}:
            yield (*path, step)
        else:
            yield from _paths_in(below, (*path, step))


def check_steps(paths: Iterable[Path]) -> None:
    """Raises ValueError unless every step can be spelled."""
    for step in {step for path in paths for step in path}:
        if step[:2] not in ("f:", "k:", "v:"):
            raise ValueError(f"unknown kind of step: {step}")
        _spelled(step)


def to_fields_v1(paths: Iterable[Path]) -> Json:
    root: Json = {}
    leaves: set[Path] = set()
    for path in sorted(paths):  # so a parent comes just before its children
        node = root
        for depth, step in enumerate(path):
            if not node and path[:depth] in leaves:
                node["."] = {}
            node = node.setdefault(step, {})
        leaves.add(path)
    return root


def spelled(path: Path) -> str:
    """As conflicts name it: `.spec.containers[name="app"].image`."""
    return "".join(map(_spelled, path))


def _spelled(step: str) -> str:
    if step.startswith("f:"):
        return f".{step[2:]}"
    if step.startswith("v:"):
        return f"[={step[2:]}]"
    keys = msgspec.json.decode(step[2:], type=dict[str, str | int | bool | None])
    return f"[{','.join(f'{name}={quoted(value)}' for name, value in keys.items())}]"

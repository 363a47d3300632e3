"""Comparing, merging and pruning objects part by part. Nothing given is changed."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from releve.apiserver.ownership.paths import Path, spelled
from releve.apiserver.ownership.shapes import ATOMIC, Items, Shape, Struct


@dataclass
class Difference:
    changed: set[Path] = field(default_factory=set)  # added or modified
    removed: set[Path] = field(default_factory=set)


def compare(shape: Shape, old: Any, new: Any) -> Difference:
    difference = Difference()
    _compare(shape, old, new, (), difference)
    return difference


def _compare(shape: Shape, old: Any, new: Any, path: Path, difference: Difference) -> None:
    before, after = shape.parts(old), shape.parts(new)
    if not (before or after) and old != new:
        difference.changed.add(path)
    for step, part in after.items():
        if step not in before:
            _collect(shape.of_part(step), part, (*path, step), difference.changed)
        elif part != before[step]:
            _compare(shape.of_part(step), before[step], part, (*path, step), difference)
    for step in before.keys() - after.keys():
        _collect(shape.of_part(step), before[step], (*path, step), difference.removed)


def _collect(shape: Shape, value: Any, path: Path, paths: set[Path]) -> None:
    paths.add(path)
    if shape is not ATOMIC:
        for step, part in shape.parts(value).items():
            _collect(shape.of_part(step), part, (*path, step), paths)


def claimed(shape: Shape, config: Any, path: Path = ()) -> Iterator[Path]:
    """What an applied configuration has an opinion on. Raises ValueError if its list items cannot be told apart."""
    parts = shape.parts(config)
    if isinstance(shape, Items):
        _require_distinct(shape, config or (), path)
    for step, part in parts.items():
        below = shape.of_part(step)
        if below is ATOMIC or not isinstance(shape, Struct) or part is None or part == {}:
            yield (*path, step)
        yield from claimed(below, part, (*path, step))


def _require_distinct(shape: Items, items: Iterable[Any], path: Path) -> None:
    for step, count in Counter(map(shape.step, items)).items():
        if step == "k:{}":
            why = f"associative list with keys has an element that omits all key fields {list(shape.key_defaults)}"
            raise ValueError(f"{spelled(path)}: {why}")
        if count > 1:
            raise ValueError(f"{spelled(path)}: duplicate entries for key {spelled((step,))}")


def merge(shape: Shape, live: Any, config: Any) -> Any:
    if shape is ATOMIC or not live:
        return config
    if isinstance(shape, Items):
        return _merge_items(shape, live, shape.parts(config))
    parts = (config or {}).items()
    return live | {name: merge(shape.of_part(f"f:{name}"), live.get(name), part) for name, part in parts}


def _merge_items(shape: Items, live: list[Any], applied: dict[str, Any]) -> list[Any]:
    """The applied items in their order. Each of the others stays just after the live items that came before it."""
    present, waiting = shape.parts(live), deque((shape.step(item), item) for item in live)
    shared = deque(step for step in applied if step in present)
    merged = []
    for step, item in applied.items():
        while waiting and not (shared and waiting[0][0] == shared[0]):
            passed_step, passed = waiting.popleft()
            if passed_step not in applied:
                merged.append(passed)
        merged.append(merge(shape.of_items, present.get(step), item))
        if step in present:
            shared.popleft()
    return merged + [item for step, item in waiting if step not in applied]


def with_parents(shape: Shape, paths: Iterable[Path]) -> set[Path]:
    """The paths, and each struct field on the way to one: who owns a part of a probe keeps the probe alive."""
    result = set()
    for path in paths:
        result.add(path)
        inner = shape
        for depth, step in enumerate(path, 1):
            if isinstance(inner, Struct):
                result.add(path[:depth])
            inner = inner.of_part(step)
    return result


def without(shape: Shape, value: Any, unwanted: set[Path], path: Path = ()) -> Any:
    if shape is ATOMIC or not value:
        return value
    if isinstance(shape, Items):
        items = (((*path, shape.step(item)), item) for item in value)
        return [without(shape.of_items, item, unwanted, at) for at, item in items if at not in unwanted]
    fields = (((*path, f"f:{name}"), name, part) for name, part in value.items())
    return {name: without(shape.of_part(at[-1]), part, unwanted, at) for at, name, part in fields if at not in unwanted}

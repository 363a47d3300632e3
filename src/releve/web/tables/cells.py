"""Columns, and the cells that many kinds share."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from releve.model.errors import ApiError
from releve.model.objects import moment_of
from releve.model.selectors import Selector
from releve.model.types.meta import Fields

NONE, UNSET = "<none>", "<unset>"

Cell = Callable[[Fields], object]

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_YEAR = 365 * _DAY
_UNIT_NAMES = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
_PRECISIONS = (  # below this many seconds, show these units
    (2 * _MINUTE, (1,)),
    (10 * _MINUTE, (_MINUTE, 1)),
    (3 * _HOUR, (_MINUTE,)),
    (8 * _HOUR, (_HOUR, _MINUTE)),
    (2 * _DAY, (_HOUR,)),
    (8 * _DAY, (_DAY, _HOUR)),
    (2 * _YEAR, (_DAY,)),
    (8 * _YEAR, (_YEAR, _DAY)),
)


@dataclass(frozen=True)
class Column:
    name: str
    cell: Cell
    type: str = "string"
    priority: int = 0


Columns = Sequence[Column]


def wide(*columns: Column) -> Columns:
    """The same columns, shown only with `-o wide`."""
    return [replace(column, priority=1) for column in columns]


def at(obj: Fields, path: str, default: Any = "") -> Any:
    """The value at a dotted path. Kinds that are only stored may lack any field."""
    value: Any = obj
    for name in path.split("."):
        if (value := value.get(name)) is None:
            return default
    return value


def field(path: str, default: object = "") -> Cell:
    return lambda obj: at(obj, path, default)


def count(name: str, path: str) -> Column:
    return Column(name, field(path, 0), "integer")


def size(*paths: str) -> Cell:
    return lambda obj: sum(len(at(obj, path, ())) for path in paths)


def duration(seconds: float) -> str:
    """As kubectl spells it: the longer, the coarser."""
    if seconds <= -2:
        return "<invalid>"
    left, parts = max(int(seconds), 0), list[str]()
    for unit in next((units for limit, units in _PRECISIONS if left < limit), (_YEAR,)):
        amount, left = divmod(left, unit)
        if amount or not parts:
            parts.append(f"{amount}{_UNIT_NAMES[unit]}")
    return "".join(parts)


def since(stamp: str, default: str = "<unknown>") -> str:
    return duration(time.time() - moment_of(stamp)) if stamp else default


def joined(words: Iterable[str], default: str = NONE) -> str:
    return ",".join(words) or default


def first_three(words: Sequence[str], default: str) -> str:
    return joined(words[:3], default) + (f" + {len(words) - 3} more..." if len(words) > 3 else "")


def labels(path: str) -> Cell:
    return lambda obj: joined(f"{key}={value}" for key, value in sorted(at(obj, path, {}).items()))


def selector(path: str) -> Cell:
    def cell(obj: Fields) -> str:
        try:
            return str(Selector.of(at(obj, path, {}))) or NONE
        except (ApiError, KeyError, ValueError):
            return "<error>"

    return cell


NAME = Column("Name", field("metadata.name"))
AGE = Column("Age", lambda obj: since(at(obj, "metadata.creationTimestamp")))

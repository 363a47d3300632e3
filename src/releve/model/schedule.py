"""A CronJob's schedule and time zone.

Kubernetes' dialect is not cronsim's: it has `?` and `@daily`, and lacks `L`, `#`, seconds and 7 for Sunday. So each
field is read here, and cronsim is given plain lists of numbers to find in the calendar.
"""

import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple, Protocol

from msgspec import Struct

_MACROS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@hourly": "0 * * * *",
}
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"([0-9]{{1,12}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"
_ZONE_PART = re.compile(r"(?!-|\.\.?$)[A-Za-z0-9._+-]{1,14}")


class Schedule(Protocol):
    def next_after(self, moment: float) -> float | None: ...

    def latest(self, after: float, until: float) -> float | None:
        """The last run that is later than `after` and no later than `until`."""


class _Interval(Struct, frozen=True):
    seconds: int

    def next_after(self, moment: float) -> float:
        return moment + self.seconds

    def latest(self, after: float, until: float) -> float | None:
        periods = (until - after) // self.seconds
        return after + periods * self.seconds if periods > 0 else None


class _Calendar(Struct, frozen=True):
    expression: str
    zone: tzinfo

    def next_after(self, moment: float) -> float | None:
        from cronsim import CronSim, CronSimError

        try:
            runs = (each.timestamp() for each in CronSim(self.expression, datetime.fromtimestamp(moment, self.zone)))
        except CronSimError:  # 31 February
            return None
        return next((each for each in runs if each > moment), None)  # within a repeated hour, some are past

    def latest(self, after: float, until: float) -> float | None:
        """By bisection, so that years of missed runs cost no more than a day's."""
        found, high = None, int(until)
        while after < high:
            middle = (after + high) // 2 if found else after
            if (run := self.next_after(middle)) is not None and run <= until:
                found = after = run
            else:
                high = int(middle)
        return found


class _Field(NamedTuple):
    low: int
    high: int
    names: str = ""

    def values(self, text: str) -> list[int]:
        return sorted({value for term in text.split(",") if term for value in self._range(term)})

    def _range(self, term: str) -> range:
        span, *steps = term.split("/")
        first, *lasts = span.split("-")
        if len(lasts) > 1 or len(steps) > 1:
            raise ValueError(f"too many {'slashes' if len(steps) > 1 else 'hyphens'}: {term}")
        if first in ("*", "?"):
            start, end = self.low, self.high
        else:
            start = self._value(first)
            end = self._value(lasts[0]) if lasts else self.high if steps else start
        if start < self.low:
            raise ValueError(f"beginning of range ({start}) below minimum ({self.low}): {term}")
        if end > self.high:
            raise ValueError(f"end of range ({end}) above maximum ({self.high}): {term}")
        if start > end:
            raise ValueError(f"beginning of range ({start}) beyond end of range ({end}): {term}")
        if (step := _number(steps[0]) if steps else 1) == 0:
            raise ValueError(f"step of range should be a positive number: {term}")
        return range(start, end + 1, step)

    def _value(self, text: str) -> int:
        names = self.names.split()
        return self.low + names.index(text.lower()) if text.lower() in names else _number(text)


_FIELDS = (
    _Field(0, 59),
    _Field(0, 23),
    _Field(1, 31),
    _Field(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field(0, 6, "sun mon tue wed thu fri sat"),
)


def _number(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", text):
        raise ValueError(f'failed to parse int from {text}: strconv.Atoi: parsing "{text}": invalid syntax')
    return int(text)


def parse_schedule(text: str, zone: tzinfo = UTC) -> Schedule:
    """Raises ValueError, in Kubernetes' words."""
    if text.startswith("@every "):
        return _Interval(max(1, _seconds(text.removeprefix("@every "))))
    if text.startswith("@") and text not in _MACROS:
        raise ValueError(f"unrecognized descriptor: {text}")
    fields = _MACROS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        raise ValueError(f"expected exactly 5 fields, found {len(fields)}: [{' '.join(fields)}]")
    values = [each.values(field) for each, field in zip(_FIELDS, fields, strict=True)]
    minutes, hours, days, months, weekdays = (",".join(map(str, each)) for each in values)
    # cronsim runs a listed hour once on a day that repeats or skips it. Only `*` follows the hours as they pass.
    hours = "*" if len(values[1]) == 24 else hours
    # A run needs either its day or its weekday, unless one of the two is a bare `*`.
    days, weekdays = ("*" if _is_any(fields[2]) else days), ("*" if _is_any(fields[4]) else weekdays)
    return _Calendar(f"{minutes} {hours} {days} {months} {weekdays}", zone)


def _is_any(field: str) -> bool:
    return any(re.fullmatch(r"[*?][^/]*(/1)?", term) for term in field.split(","))


def _seconds(duration: str) -> int:
    if not re.fullmatch(f"(?:{_DURATION_PART})+", duration):
        raise ValueError(f'failed to parse duration @every {duration}: time: invalid duration "{duration}"')
    return int(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION_PART, duration)))


def time_zone(name: str | None) -> tzinfo:
    """UTC if there is no name. Raises ValueError, in Kubernetes' words."""
    if name is None:
        return UTC
    if not name:
        raise ValueError("timeZone must be nil or non-empty string")
    if name.lower() == "local":
        raise ValueError("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones")
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        if all(map(_ZONE_PART.fullmatch, name.split("/"))):
            return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    raise ValueError(f"unknown time zone {name}")

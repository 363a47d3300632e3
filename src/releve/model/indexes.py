"""Sets of an Indexed Job's completion indexes, written as `0-2,5`."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from msgspec import Struct

_INTERVAL = re.compile("([0-9]{1,10})(?:-([0-9]{1,10}))?")


class Indexes(Struct, frozen=True):
    """Held as intervals, so that the cost follows the text and not the number of completions."""

    intervals: tuple[range, ...] = ()  # in order, and none touches the next

    @classmethod
    def parse(cls, text: str, completions: int) -> "Indexes":
        """Malformed parts are skipped, and so are the indexes that a scale-down has removed."""
        matches = filter(None, map(_INTERVAL.fullmatch, text.split(",")))
        return cls._merged(range(int(each[1]), min(int(each[2] or each[1]) + 1, completions)) for each in matches)

    @classmethod
    def of(cls, indexes: Iterable[int]) -> "Indexes":
        return cls._merged(range(each, each + 1) for each in indexes)

    @classmethod
    def _merged(cls, intervals: Iterable[range]) -> "Indexes":
        merged: list[range] = []
        for each in sorted(filter(None, intervals), key=lambda each: each.start):
            if merged and each.start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
            else:
                merged.append(each)
        return cls(tuple(merged))

    def __or__(self, other: "Indexes") -> "Indexes":
        return self._merged((*self.intervals, *other.intervals))

    def __len__(self) -> int:
        return sum(map(len, self.intervals))

    def __contains__(self, index: int) -> bool:
        position = bisect_right(self.intervals, index, key=lambda each: each.start)
        return position > 0 and index in self.intervals[position - 1]

    def __str__(self) -> str:
        return ",".join(
            f"{each[0]}-{each[-1]}" if len(each) > 2 else ",".join(map(str, each)) for each in self.intervals
        )

    def count_shared(self, other: "Indexes") -> int:
        return len(self) + len(other) - len(self | other)

    def missing_below(self, limit: int) -> Iterator[int]:
        start = 0
        for each in (*self.intervals, range(limit, limit)):
            yield from range(start, min(each.start, limit))
            start = each.stop

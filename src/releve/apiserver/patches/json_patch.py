"""JSON Patch (RFC 6902), as Kubernetes reads it: `replace` may add a key, and an index may count from the end."""

import re
from typing import Any

import msgspec

from releve.model.errors import ApiError, bad_request, quoted, too_large
from releve.model.limits import MAX_DEPTH
from releve.model.objects import clone
from releve.model.types.meta import Json

MOST_OPERATIONS = 10_000
MOST_BYTES_COPIED = 3 * 1024 * 1024

_INDEX = re.compile(r"-?[0-9]{1,9}")


class _Refused(Exception):
    pass


def json_patch(original: Json, operations: Any) -> Any:
    if not (isinstance(operations, list) and all(isinstance(each, dict) for each in operations)):
        raise bad_request("a JSON patch must be a list of operations")
    if len(operations) > MOST_OPERATIONS:
        raise too_large(f"The allowed maximum operations in a JSON patch is {MOST_OPERATIONS}, got {len(operations)}")
    document = _Document(clone(original))
    for number, operation in enumerate(clone(operations), 1):
        try:
            document.perform(operation)
        except _Refused as why:
            what = f"operation {number} ({quoted(operation.get('op'))[:20]} on {quoted(operation.get('path'))[:200]})"
            raise ApiError(422, "Invalid", f"the JSON patch cannot be applied: {what}: {why}") from None
    return document.value_at("")


class _Document:
    def __init__(self, value: Json) -> None:
        self._holder = {"": value}  # so that the root has a parent, like everything else
        self._bytes_copied = 0

    def perform(self, operation: Json) -> None:
        path = operation.get("path")
        match operation.get("op"):
            case "add":
                self._add(path, operation.get("value"))
            case "remove":
                self._remove(path)
            case "replace":
                if isinstance(self._locate(path)[0], list):
                    self._remove(path)
                self._add(path, operation.get("value"))
            case "move":
                self._add(path, self._counted_copy(self._remove(operation.get("from"))))
            case "copy":
                self._add(path, self._counted_copy(self.value_at(operation.get("from"))))
            case "test":
                if not _equal(self.value_at(path), operation.get("value")):
                    raise _Refused("test failed")
            case _:
                raise _Refused("unknown operation")

    def value_at(self, path: Any) -> Any:
        parent, step = self._locate(path)
        return parent.get(step) if isinstance(parent, dict) else parent[_index(step, len(parent))]

    def _add(self, path: Any, value: Any) -> None:
        parent, step = self._locate(path)
        if path.count("/") + _depth(value) > MAX_DEPTH:
            raise _Refused(f"the result would be nested more than {MAX_DEPTH} levels deep")
        if isinstance(parent, dict):
            parent[step] = value
        else:
            parent.insert(len(parent) if step == "-" else _index(step, len(parent) + 1), value)

    def _remove(self, path: Any) -> Any:
        parent, step = self._locate(path)
        return parent.pop(_existing(parent, step))

    def _counted_copy(self, value: Any) -> Any:
        encoded = msgspec.json.encode(value)
        self._bytes_copied += len(encoded)
        if self._bytes_copied > MOST_BYTES_COPIED:
            raise _Refused(f"the patch copies or moves more than {MOST_BYTES_COPIED} bytes")
        return msgspec.json.decode(encoded)

    def _locate(self, path: Any) -> tuple[Any, str]:
        """The object or list that holds what a path names, and the last step."""
        if not isinstance(path, str) or path[:1] not in ("", "/"):
            raise _Refused('a path must be text that starts with "/"')
        *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in path.split("/"))
        parent: Any = self._holder
        for step in steps:
            parent = parent[_existing(parent, step)]
            if not isinstance(parent, dict | list):
                raise _Refused(f"{quoted(step[:200])} is neither an object nor a list")
        return parent, last


def _existing(parent: Any, step: str) -> str | int:
    if isinstance(parent, list):
        return _index(step, len(parent))
    if step not in parent:
        raise _Refused(f"there is no {quoted(step[:200])}")
    return step


def _index(step: str, length: int) -> int:
    if not (_INDEX.fullmatch(step) and -length <= int(step) < length):
        raise _Refused(f"the list has no index {quoted(step[:20])}")
    return int(step) % length


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _equal(one: Any, other: Any) -> bool:
    """Unlike in Python, true is not 1."""
    return bool(one == other) and msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")

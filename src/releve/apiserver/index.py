"""Objects in memory, found by name, namespace, label or owner."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, TypeVar

from releve.model.kinds import Kind
from releve.model.objects import Key
from releve.model.selectors import Selector
from releve.model.types.meta import Json

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)

_NOTHING: Json = {}


class Index:
    """Dicts stand in for sets here, so that every order follows from the writes and never from a hash."""

    def __init__(self) -> None:
        self._objects: dict[Kind[Any], dict[str, dict[str, Json]]] = defaultdict(dict)
        self._labelled: dict[tuple[Kind[Any], str, str, str], dict[str, None]] = {}
        self._owned: dict[str, dict[tuple[Kind[Any], Key], None]] = {}

    def get(self, kind: Kind[Any], key: Key) -> Json | None:
        return self._objects[kind].get(key.namespace, _NOTHING).get(key.name)

    def select(self, kind: Kind[Any], namespace: str | None = None, selector: Selector | None = None) -> list[Json]:
        if namespace is None:
            return [obj for each in self._objects[kind] for obj in self.select(kind, each, selector)]
        by_name = self._objects[kind].get(namespace, _NOTHING)
        if selector is None:
            return list(by_name.values())
        labelled = (self._labelled.get((kind, namespace, *label), _NOTHING) for label in selector.equalities.items())
        candidates = (by_name[name] for name in min(labelled, key=len, default=by_name))
        return [obj for obj in candidates if selector.matches(obj["metadata"].get("labels"))]

    def dependents(self, owner_uid: str) -> list[Json]:
        return [self._objects[kind][key.namespace][key.name] for kind, key in self._owned.get(owner_uid, ())]

    def put(self, kind: Kind[Any], key: Key, obj: Json | None) -> None:
        """Store an object under its key or, given None, forget what is there."""
        by_name = self._objects[kind].setdefault(key.namespace, {})
        before = by_name.get(key.name)
        if obj:
            by_name[key.name] = obj
        else:
            del by_name[key.name]
            if not by_name:
                del self._objects[kind][key.namespace]
        old, new = before["metadata"] if before else _NOTHING, obj["metadata"] if obj else _NOTHING
        if old.get("labels") != new.get("labels"):
            _move(self._labelled, key.name, _labels(kind, key, old), _labels(kind, key, new))
        if old.get("ownerReferences") != new.get("ownerReferences"):
            _move(self._owned, (kind, key), _owners(old), _owners(new))


def _labels(kind: Kind[Any], key: Key, metadata: Json) -> Iterator[tuple[Kind[Any], str, str, str]]:
    return ((kind, key.namespace, name, value) for name, value in metadata.get("labels", _NOTHING).items())


def _owners(metadata: Json) -> Iterator[str]:
    return iter(dict.fromkeys(owner["uid"] for owner in metadata.get("ownerReferences", ())))


def _move(groups: dict[K, dict[V, None]], member: V, leaving: Iterator[K], joining: Iterator[K]) -> None:
    for group in leaving:
        del groups[group][member]
        if not groups[group]:
            del groups[group]
    for group in joining:
        groups.setdefault(group, {})[member] = None

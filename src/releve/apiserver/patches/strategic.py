"""Strategic merge patch: a merge patch in which some lists merge by a key, steered by `$` directives."""

from collections import deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from releve.model.errors import bad_request, quoted
from releve.model.schema import Field, Message
from releve.model.types.meta import Json

DIRECTIVE, RETAIN_KEYS = "$patch", "$retainKeys"
SET_ORDER, DELETE_FROM = "$setElementOrder/", "$deleteFromPrimitiveList/"

Identify = Callable[[Any], Hashable]

_UNDECLARED = Field("", 0, "Opaque")


def strategic_patch(original: Json, patch: Json, message: Message | None) -> Json:
    if DIRECTIVE in patch:
        if _directive(patch) == "delete":
            return {}
        return dict(_as_value({name: value for name, value in patch.items() if name != DIRECTIVE}))
    merged, fields = _retained(original, patch), message.fields if message else {}
    for name, value in patch.items():
        if name == RETAIN_KEYS or name.startswith((SET_ORDER, DELETE_FROM)):
            continue
        if value is None or (_is_deletion(value) and type(merged.get(name)) is not dict):
            merged.pop(name, None)
        else:
            merged[name] = _merged(merged.get(name), value, fields.get(name, _UNDECLARED))
    for name, unwanted in _lists_under(DELETE_FROM, patch):
        if isinstance(merged.get(name), list):
            gone = {_identity("", item) for item in unwanted}
            merged[name] = [item for item in merged[name] if _identity("", item) not in gone]
    for name, order in _lists_under(SET_ORDER, patch):
        if isinstance(merged.get(name), list):
            identify = partial(_identity, fields.get(name, _UNDECLARED).merge_key)
            _require_agreement(name, patch.get(name) or [], order, identify)
            before = _former_order(original.get(name), patch.get(name) or [], identify)
            merged[name] = _ordered(merged[name], order, before, identify)
    return merged


def _merged(original: Any, patch: Any, field: Field) -> Any:
    if isinstance(original, dict) and isinstance(patch, dict) and field.patch_strategy != "replace":
        return strategic_patch(original, patch, None if field.map else field.message)
    if isinstance(original, list) and isinstance(patch, list) and "merge" in field.patch_strategy:
        return _merged_list(original, patch, field)
    return _as_value(patch)


def _merged_list(original: list[Any], patch: list[Any], field: Field) -> list[Any]:
    identify = partial(_identity, field.merge_key)
    items = [item for item in patch if not _has_directive(item)]
    directives = [(_directive(item), item) for item in patch if _has_directive(item)]
    if any(directive == "replace" for directive, _ in directives):
        return list(_as_value(items))
    deleted = {identify(item) for _, item in directives}
    kept = [item for item in original if identify(item) not in deleted]
    merged, places = list(kept), _places(kept, identify)
    for item in items:
        place = places.setdefault(identify(item), len(merged))
        if place == len(merged):
            merged.append(_as_value(item))
        elif field.merge_key:
            merged[place] = strategic_patch(merged[place], item, field.message)
    return _ordered(merged, items, kept, identify)


def _ordered(items: list[Any], wanted: list[Any], before: list[Any], identify: Identify) -> list[Any]:
    """The items that the patch names, in its order. Each of the others stays ahead of those it was ahead of."""
    rank, was = _places(wanted, identify), _places(before, identify)
    named = sorted((item for item in items if identify(item) in rank), key=lambda item: rank[identify(item)])
    unnamed = (item for item in items if identify(item) not in rank)
    others = deque(sorted(unnamed, key=lambda item: was.get(identify(item), len(before))))
    ordered = []
    for item in named:
        while others and was.get(identify(others[0]), len(before)) < was.get(identify(item), -1):
            ordered.append(others.popleft())
        ordered.append(item)
    return [*ordered, *others]


def _former_order(original: Any, patch: list[Any], identify: Identify) -> list[Any]:
    """As Kubernetes has it: each deletion frees a place at the end, and a new item counts as having been there."""
    if not isinstance(original, list):
        return []
    deleted, present = {identify(item) for item in patch if _is_deletion(item)}, set(map(identify, original))
    added = [item for item in patch if not _has_directive(item) and identify(item) not in present]
    return [*(item for item in original if identify(item) not in deleted), *added][: len(original)]


def _places(items: list[Any], identify: Identify) -> dict[Hashable, int]:
    """Where each identity first appears."""
    return {identify(item): place for place, item in reversed(list(enumerate(items)))}


def _identity(merge_key: str, item: Any) -> Hashable:
    if merge_key and not (isinstance(item, dict) and item.get(merge_key) is not None):
        raise bad_request(f"map: {quoted(item)[:200]} does not contain declared merge key: {merge_key}")
    identity: Hashable = item[merge_key] if merge_key else item
    if isinstance(identity, dict | list):
        raise bad_request(f"invalid patch format: {quoted(identity)[:200]} cannot identify an item of a list")
    return identity


def _require_agreement(name: str, patch: list[Any], order: list[Any], identify: Identify) -> None:
    remaining = map(identify, order)
    if order and not all(identify(item) in remaining for item in patch if not _has_directive(item)):
        raise bad_request(f"the order in the patch's list {name} doesn't match the order in its setElementOrder list")


def _retained(original: Json, patch: Json) -> Json:
    if RETAIN_KEYS not in patch:
        return dict(original)
    if not (isinstance(patch[RETAIN_KEYS], list) and all(isinstance(name, str) for name in patch[RETAIN_KEYS])):
        raise bad_request("invalid patch format of retainKeys")
    retained = set(patch[RETAIN_KEYS])
    if any(value is not None and name[:1] != "$" and name not in retained for name, value in patch.items()):
        raise bad_request("invalid patch format of retainKeys")
    return {name: value for name, value in original.items() if name in retained}


def _lists_under(prefix: str, patch: Json) -> list[tuple[str, list[Any]]]:
    found = [(name.removeprefix(prefix), value) for name, value in patch.items() if name.startswith(prefix)]
    if not all(isinstance(value, list) for _, value in found):
        raise bad_request(f"invalid patch format of {prefix[1:-1]}")
    return found


def _as_value(patch: Any) -> Any:
    """A part of a patch that has nothing to merge with: its nulls and its directives go."""
    if isinstance(patch, list):
        return [_as_value(item) for item in patch if not _has_directive(item)]
    if not isinstance(patch, dict):
        return patch
    return {
        name: _as_value(value)
        for name, value in patch.items()
        if not (
            value is None or _is_deletion(value) or name.startswith((DIRECTIVE, RETAIN_KEYS, SET_ORDER, DELETE_FROM))
        )
    }


def _has_directive(value: Any) -> bool:
    return isinstance(value, dict) and DIRECTIVE in value


def _is_deletion(value: Any) -> bool:
    return isinstance(value, dict) and value.get(DIRECTIVE) == "delete"


def _directive(patch: Json) -> str:
    if patch[DIRECTIVE] not in ("replace", "delete"):
        raise bad_request(f"unknown patch type: {quoted(patch[DIRECTIVE])[:200]}")
    return str(patch[DIRECTIVE])

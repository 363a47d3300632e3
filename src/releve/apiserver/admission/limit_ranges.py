"""A namespace's LimitRanges: default requests and limits, then bounds on them."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from releve.apiserver.admission.namespaces import refusal
from releve.apiserver.store import Store
from releve.model import pods, quantity
from releve.model.errors import invalid
from releve.model.kinds import LIMIT_RANGE, POD, Kind
from releve.model.types.meta import Json
from releve.model.validation.objects import validate


def apply(store: Store, kind: Kind[Any], obj: Json) -> None:
    """Fill in a new pod's resources, in place, and refuse a pod or a claim that is out of bounds."""
    ranges = store.all_latest(LIMIT_RANGE, obj["metadata"]["namespace"])
    items = [item for each in ranges for item in each["spec"].get("limits") or ()]
    if kind is POD and (filled := _fill_defaults(obj, items)):
        note = {"kubernetes.io/limit-ranger": f"LimitRanger plugin set: {'; '.join(filled)}"}
        obj["metadata"]["annotations"] = obj["metadata"].get("annotations", {}) | note
        # A default limit can be below a request, even in a pod whose template is valid.
        if errors := [error for error in validate(POD, obj) if ".resources" in error.path]:
            raise invalid(POD, obj["metadata"].get("name", obj["metadata"].get("generateName", "")), errors)
    breaches = (why for item in items for each in _bounded(item, kind, obj) for why in _breaches(item, each))
    if reasons := list(dict.fromkeys(breaches)):
        raise refusal(kind, obj, reasons[0] if len(reasons) == 1 else f"[{', '.join(reasons)}]")


def _fill_defaults(pod: Json, items: list[Json]) -> list[str]:
    filled = []
    for item in (each for each in items if each["type"] == "Container"):
        for group, called in (("containers", "container"), ("initContainers", "init container")):
            for container in pod["spec"].get(group) or ():
                resources = container.setdefault("resources", {})
                for field, source in (("requests", "defaultRequest"), ("limits", "default")):
                    own = resources.get(field, {})
                    if missing := sorted(item.get(source, {}).keys() - own.keys()):
                        resources[field] = item[source] | own
                        filled.append(f"{', '.join(missing)} {field[:-1]} for {called} {container['name']}")
    return filled


def _bounded(item: Json, kind: Kind[Any], obj: Json) -> list[Any]:
    """The requests and limits that an item of this type speaks of."""
    if item["type"] == "Container" and kind is POD:
        return [container.get("resources", {}) for container in pods.all_containers(obj["spec"])]
    if item["type"] != kind.name:
        return []
    if kind is POD:
        return [{"requests": _spelled(pods.requests(obj["spec"])), "limits": _spelled(pods.limits(obj["spec"]))}]
    return [obj["spec"].get("resources", {})]


def _spelled(amounts: Mapping[str, Fraction]) -> dict[str, str]:
    return {name: quantity.spell(amount, binary=name != "cpu") for name, amount in amounts.items()}


def _breaches(item: Json, resources: Json) -> Iterator[str]:
    request, limit, scope = resources.get("requests", {}), resources.get("limits", {}), item["type"]
    for name, least in item.get("min", {}).items():
        rule = f"minimum {name} usage per {scope} is {least}"
        beyond = _first_beyond(least, -1, request=request.get(name), limit=limit.get(name))
        if name not in request or beyond:
            yield f"{rule}, but {beyond}" if name in request else f"{rule}.  No request is specified"
    for name, most in item.get("max", {}).items():
        rule = f"maximum {name} usage per {scope} is {most}"
        beyond = _first_beyond(most, 1, limit=limit.get(name), request=request.get(name))
        if name not in limit and scope != "PersistentVolumeClaim":
            yield f"{rule}.  No limit is specified"
        elif beyond:
            yield f"{rule}, but {beyond}"
    for name, most in item.get("maxLimitRequestRatio", {}).items():
        rule = f"{name} max limit to request ratio per {scope} is {most}"
        asked, allowed = (quantity.parse(each.get(name, "0")) for each in (request, limit))
        if not (asked and allowed):
            missing = "limit" if asked else "request"
            yield f"{rule}, but no {missing} is specified or {missing} is 0"
        elif allowed / asked > quantity.parse(most):
            yield f"{rule}, but provided ratio is {float(allowed / asked):f}"


def _first_beyond(bound: str, direction: int, **amounts: str | None) -> str:
    for called, amount in amounts.items():
        if amount and (quantity.parse(amount) - quantity.parse(bound)) * direction > 0:
            return f"{called} is {amount}"
    return ""

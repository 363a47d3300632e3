"""Requests and limits, and the quotas and limit ranges that bound them."""

from collections.abc import Callable
from itertools import combinations

from releve.model import names, quantity
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import NOT_NEGATIVE, Errors, immutable, items, named

_OF_CONTAINERS = ("cpu", "memory", "ephemeral-storage")
_COUNTED = (
    *("pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps"),
    *("persistentvolumeclaims", "services.nodeports", "services.loadbalancers"),
)
_BY_SIDE = [f"{side}.{name}" for side in ("requests", "limits") for name in _OF_CONTAINERS]
_OF_QUOTAS = (*_OF_CONTAINERS, *_BY_SIDE, *_COUNTED, "requests.storage")
_OF_SCOPED_QUOTAS = ("pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_OPPOSITE_SCOPES = ({"BestEffort", "NotBestEffort"}, {"Terminating", "NotTerminating"})
_SCOPES = {"PriorityClass", "CrossNamespacePodAffinity", "VolumeAttributesClass"}.union(*_OPPOSITE_SCOPES)

# Of each pair of a limit range's bounds, the first may not exceed the second: the field blamed, and the complaint.
_BOUNDS = ("min", "defaultRequest", "default", "max")
_OUT_OF_ORDER = {
    ("min", "defaultRequest"): ("defaultRequest", "min value {} is greater than default request value {}"),
    ("min", "default"): ("default", "min value {} is greater than default value {}"),
    ("min", "max"): ("min", "min value {} is greater than max value {}"),
    ("defaultRequest", "default"): (
        "defaultRequest",
        "default request value {} is greater than default limit value {}",
    ),
    ("defaultRequest", "max"): ("defaultRequest", "default request value {} is greater than max value {}"),
    ("default", "max"): ("default", "default value {} is greater than max value {}"),
}


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def _check_name(name: str, path: str) -> Errors:
    if complaints := list(named(names.qualified_name, name, path)):
        yield from complaints
    elif "/" not in name and name not in (*_OF_QUOTAS, "storage") and "hugepages-" not in name:
        yield FieldError.invalid(path, name, "must be a standard resource type or fully qualified")


def _check_container_name(name: str, path: str) -> Errors:
    if name in _OF_CONTAINERS:
        return
    yield from _check_name(name, path)
    if "/" not in name and not name.startswith("hugepages-"):
        yield FieldError.invalid(path, name, "must be a standard resource for containers")
    elif _is_extended(name) and (name.startswith("requests.") or names.qualified_name(f"requests.{name}")):
        yield FieldError.invalid(path, name, "doesn't follow extended resource name standard")


def _check_quota_name(name: str, path: str) -> Errors:
    yield from _check_name(name, path)
    if "/" not in name and name not in _OF_QUOTAS and "hugepages-" not in name:
        yield FieldError.invalid(path, name, "must be a standard resource for quota")


def _check_amounts(amounts: Fields, check_name: Callable[[str, str], Errors], path: str) -> Errors:
    for name, text in amounts.items():
        at = f"{path}[{name}]"
        yield from check_name(name, at)
        if text.startswith("-"):
            yield FieldError.invalid(at, text, NOT_NEGATIVE)
        if (name in _COUNTED or _is_extended(name)) and quantity.parse(text).denominator != 1:
            yield FieldError.invalid(at, text, "must be an integer")


def check_resources(resources: Fields, pod_spec: Fields, path: str) -> Errors:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    yield from _check_amounts(limits, _check_container_name, f"{path}.limits")
    yield from _check_amounts(requests, _check_container_name, f"{path}.requests")
    for name, request in requests.items():
        limit = limits.get(name)
        if _is_extended(name) or name.startswith("hugepages-"):
            if limit is None:
                yield FieldError.required(f"{path}.limits", "Limit must be set for non overcommitable resources")
            elif quantity.parse(request) != quantity.parse(limit):
                yield FieldError.invalid(f"{path}.requests", request, f"must be equal to {name} limit of {limit}")
        elif limit not in (None, request) and quantity.parse(request) > quantity.parse(limit):
            yield FieldError.invalid(
                f"{path}.requests", request, f"must be less than or equal to {name} limit of {limit}"
            )
    if not (stated := limits.keys() | requests.keys()) <= {"cpu", "memory"}:
        yield from _check_huge_pages(resources, stated, path)
    if claims := items(resources, "claims", path):
        declared = {claim["name"] for claim in pod_spec.get("resourceClaims", ())}
        yield from (FieldError.not_found(at, claim["name"]) for claim, at in claims if claim["name"] not in declared)


def _check_huge_pages(resources: Fields, stated: set[str], path: str) -> Errors:
    for name in sorted(name for name in stated if name.startswith("hugepages-")):
        try:
            page = quantity.parse(name.removeprefix("hugepages-"))
        except ValueError:
            page = None
        for side in ("limits", "requests"):
            if (amount := resources.get(side, {}).get(name)) and (not page or quantity.parse(amount) % page):
                why = f"{amount} is not positive integer multiple of {name}"
                yield FieldError.invalid(f"{path}.{side}[{name}]", amount, why)
        if stated.isdisjoint(("cpu", "memory")):
            yield FieldError.forbidden(path, "HugePages require cpu or memory")


def check_quota(quota: Fields) -> Errors:
    spec = quota.get("spec", {})
    hard, scopes = spec.get("hard", {}), spec.get("scopes", [])
    yield from _check_amounts(hard, _check_quota_name, "spec.hard")
    for scope in dict.fromkeys(scopes):
        if scope not in _SCOPES:
            yield FieldError.invalid("spec.scopes", scopes, "unsupported scope")
        elif any(name in _OF_QUOTAS and name not in _countable_in(scope) for name in hard):
            yield FieldError.invalid("spec.scopes", scopes, "unsupported scope applied to resource")
    if any(pair <= set(scopes) for pair in _OPPOSITE_SCOPES):
        yield FieldError.invalid("spec.scopes", scopes, "conflicting scopes")


def _countable_in(scope: str) -> tuple[str, ...]:
    narrower = {"BestEffort": ("pods",), "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage")}
    return narrower.get(scope, _OF_SCOPED_QUOTAS)


def check_quota_update(quota: Fields, old: Fields) -> Errors:
    scopes, before = (sorted(each.get("spec", {}).get("scopes", ())) for each in (quota, old))
    yield from immutable(scopes, before, "spec.scopes")


def check_limit_range(limit_range: Fields) -> Errors:
    seen = set()
    for item, path in items(limit_range.get("spec", {}), "limits", "spec"):
        type = item["type"]
        if "/" not in type and type not in ("Pod", "Container", "PersistentVolumeClaim"):
            yield FieldError.invalid(f"{path}.type", type, "must be a standard limit type or fully qualified")
        if type in seen:
            yield FieldError.duplicate(f"{path}.type", type)
        seen.add(type)
        if type == "Pod":
            for bound in sorted(item.keys() & {"default", "defaultRequest"}):
                yield FieldError.forbidden(f"{path}.{bound}", "may not be specified when `type` is 'Pod'")
        if type == "PersistentVolumeClaim" and not any("storage" in item.get(bound, ()) for bound in ("min", "max")):
            why = "either minimum or maximum storage value is required, but neither was provided"
            yield FieldError.required(f"{path}.limits", why)
        yield from _check_bounds(item, path)


def _check_bounds(item: Fields, path: str) -> Errors:
    check_name = _check_container_name if item["type"] in ("Pod", "Container") else _check_name
    for bound in (*_BOUNDS, "maxLimitRequestRatio"):
        for name in item.get(bound, ()):
            yield from check_name(name, f"{path}.{bound}[{name}]")
    for lower, upper in combinations(_BOUNDS, 2):
        for name, low in item.get(lower, {}).items():
            if (high := item.get(upper, {}).get(name)) and quantity.parse(low) > quantity.parse(high):
                blamed, why = _OUT_OF_ORDER[lower, upper]
                yield FieldError.invalid(f"{path}.{blamed}[{name}]", item[blamed][name], why.format(low, high))
    for name, ratio in item.get("maxLimitRequestRatio", {}).items():
        if quantity.parse(ratio) < 1:
            yield FieldError.invalid(f"{path}.maxLimitRequestRatio[{name}]", ratio, f"ratio {ratio} is less than 1")

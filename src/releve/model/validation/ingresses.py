"""The paths of an Ingress, where most refusals arise. Its hosts, backends and TLS are not checked."""

from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, items, one_of


def check_ingress(ingress: Fields) -> Errors:
    spec = ingress["spec"]
    if "rules" not in spec and "defaultBackend" not in spec:
        yield FieldError.invalid("spec", None, "either `defaultBackend` or `rules` must be specified")
    for rule, rule_path in items(spec, "rules", "spec"):
        for route, at in items(rule.get("http", {}), "paths", f"{rule_path}.http"):
            yield from _check_route(route, at)


def _check_route(route: Fields, path: str) -> Errors:
    if (type := route.get("pathType")) is None:
        yield FieldError.required(f"{path}.pathType", "pathType must be specified")
        return
    yield from one_of(("Exact", "ImplementationSpecific", "Prefix"), route, "pathType", path)
    if type in ("Exact", "Prefix") and not route.get("path", "").startswith("/"):
        yield FieldError.invalid(f"{path}.path", route.get("path", ""), "must be an absolute path")

"""A container's variables, and the downward API, which volumes share with them."""

import re
from collections.abc import Sequence

from releve.model import names, quantity
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, items, named, optional_name, required_name

FIELDS_AS_FILES = ("metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid")
_FIELDS_AS_VARIABLES = (
    *("metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
_POD_FIELDS = {*FIELDS_AS_FILES, *_FIELDS_AS_VARIABLES, "spec.restartPolicy", "spec.schedulerName", "status.phase"}
_RESOURCES = [f"{side}.{name}" for side in ("limits", "requests") for name in ("cpu", "ephemeral-storage", "memory")]
_BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
_ONE_AT_A_TIME = "may not have more than one field specified at a time"


def check_environment(container: Fields, path: str) -> Errors:
    for variable, at in items(container, "env", path):
        yield from required_name(names.variable_name, variable["name"], f"{at}.name")
        if "valueFrom" in variable:
            yield from _check_source(variable, f"{at}.valueFrom")
    for source, at in items(container, "envFrom", path):
        yield from optional_name(names.variable_name, source, "prefix", at)
        references = [name for name in ("configMapRef", "secretRef") if name in source]
        for name in references:
            yield from required_name(names.subdomain_prefix, source[name].get("name"), f"{at}.{name}.name")
        if len(references) != 1:
            why = _ONE_AT_A_TIME if references else "must specify one of: `configMapRef` or `secretRef`"
            yield FieldError.invalid(f"{path}.envFrom", "", why)


def _check_source(variable: Fields, path: str) -> Errors:
    source = variable["valueFrom"]
    if "fieldRef" in source:
        yield from check_field_reference(source["fieldRef"], _FIELDS_AS_VARIABLES, f"{path}.fieldRef")
    if "resourceFieldRef" in source:
        yield from check_resource_reference(source["resourceFieldRef"], f"{path}.resourceFieldRef")
    for name in ("configMapKeyRef", "secretKeyRef"):
        if name in source:
            yield from named(names.dns_subdomain, source[name].get("name", ""), f"{path}.{name}.name")
            yield from required_name(names.config_key, source[name]["key"], f"{path}.{name}.key")
    if not source:
        why = "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        yield FieldError.invalid(path, "", why)
    elif "value" in variable:
        yield FieldError.invalid(path, "", "may not be specified when `value` is not empty")
    elif len(source) > 1:
        yield FieldError.invalid(path, "", _ONE_AT_A_TIME)


def check_field_reference(reference: Fields, allowed: Sequence[str], path: str) -> Errors:
    field, at = reference["fieldPath"], f"{path}.fieldPath"
    subscript = re.fullmatch(r"(.+?)\['(.*)'\]", field[:1024])
    if not field:
        yield FieldError.required(at)
    elif reference["apiVersion"] != "v1":
        yield FieldError.invalid(
            at, field, f"error converting fieldPath: unsupported pod version: {reference['apiVersion']}"
        )
    elif subscript and subscript[1] in ("metadata.labels", "metadata.annotations"):
        yield from named(names.qualified_name, subscript[2] if "labels" in subscript[1] else subscript[2].lower(), path)
    elif subscript:
        yield FieldError.invalid(
            at, field, f"error converting fieldPath: field label does not support subscript: {field}"
        )
    elif field not in _POD_FIELDS and field != "spec.host":
        yield FieldError.invalid(at, field, f"error converting fieldPath: field label not supported: {field}")
    elif field.replace("spec.host", "spec.nodeName") not in allowed:
        yield FieldError.not_supported(at, field, allowed)


def check_resource_reference(reference: Fields, path: str) -> Errors:
    resource, divisor = reference["resource"], reference.get("divisor", "0")
    if not resource:
        yield FieldError.required(f"{path}.resource")
    elif resource not in _RESOURCES and not resource.startswith(("limits.hugepages-", "requests.hugepages-")):
        yield FieldError.not_supported(f"{path}.resource", resource, _RESOURCES)
    elif quantity.parse(divisor):
        name = resource.partition(".")[2]
        if name == "cpu" and divisor not in ("1m", "1"):
            why = "only divisor's values 1m and 1 are supported with the cpu resource"
            yield FieldError.invalid(f"{path}.divisor", resource, why)
        elif name != "cpu" and divisor not in _BYTE_DIVISORS:
            noun = {"memory": "memory", "ephemeral-storage": "local ephemeral storage"}.get(name, "hugepages")
            why = f"only divisor's values {', '.join(_BYTE_DIVISORS)} are supported with the {noun} resource"
            yield FieldError.invalid(f"{path}.divisor", resource, why)

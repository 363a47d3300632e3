"""Probes and lifecycle hooks."""

import re

from releve.model import names
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, not_negative, one_of, port, required

PROBES = ("livenessProbe", "readinessProbe", "startupProbe")

_COUNTS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")
_HEADER = "[-A-Za-z0-9]+"


def check_probes_and_hooks(container: Fields, grace_seconds: int, path: str) -> Errors:
    for hook in ("postStart", "preStop"):
        if (handler := container.get("lifecycle", {}).get(hook)) is not None:
            yield from _check_handler(handler, f"{path}.lifecycle.{hook}")
            if handler.keys() == {"sleep"} and not 0 <= (seconds := handler["sleep"]["seconds"]) <= grace_seconds:
                why = f"must be non-negative and less than terminationGracePeriodSeconds ({grace_seconds})"
                yield FieldError.invalid(f"{path}.lifecycle.{hook}.sleep", seconds, why)
    for name in PROBES:
        if name in container:
            yield from _check_probe(name, container[name], f"{path}.{name}")


def _check_probe(name: str, probe: Fields, path: str) -> Errors:
    yield from _check_handler(probe, path)
    yield from not_negative(probe, path, *_COUNTS)
    if (grace := probe.get("terminationGracePeriodSeconds")) is not None:
        if grace <= 0:
            yield FieldError.invalid(f"{path}.terminationGracePeriodSeconds", grace, "must be greater than 0")
        if name == "readinessProbe":
            yield FieldError.invalid(
                f"{path}.terminationGracePeriodSeconds", grace, "must not be set for readinessProbes"
            )
    if name != "readinessProbe" and probe["successThreshold"] != 1:
        yield FieldError.invalid(f"{path}.successThreshold", probe["successThreshold"], "must be 1")


def _check_handler(handler: Fields, path: str) -> Errors:
    actions = [action for action in ("exec", "httpGet", "tcpSocket", "grpc", "sleep") if action in handler]
    match actions:
        case []:
            yield FieldError.required(path, "must specify a handler type")
        case ["exec", *_]:
            yield from required(handler["exec"], f"{path}.exec", "command")
        case ["httpGet", *_]:
            yield from _check_http(handler["httpGet"], f"{path}.httpGet")
        case ["tcpSocket" | "grpc" as action, *_]:
            yield from port(handler[action]["port"], f"{path}.{action}.port")
    for extra in actions[1:]:
        yield FieldError.forbidden(f"{path}.{extra}", "may not specify more than 1 handler type")


def _check_http(request: Fields, path: str) -> Errors:
    yield from port(request["port"], f"{path}.port")
    yield from one_of(("HTTP", "HTTPS"), request, "scheme", path)
    for header in request.get("httpHeaders", ()):
        if not re.fullmatch(_HEADER, header["name"]):
            rule = "a valid HTTP header must consist of alphanumeric characters or '-'"
            yield FieldError.invalid(
                f"{path}.httpHeaders", header["name"], names.explained(rule, _HEADER, "X-Header-Name")
            )

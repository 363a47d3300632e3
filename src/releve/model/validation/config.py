"""ConfigMaps and Secrets. No error repeats a value."""

import base64
import json

from releve.model import names
from releve.model.errors import FieldError
from releve.model.types.meta import Fields
from releve.model.validation.basics import Errors, immutable, named

MAX_DATA_BYTES = 2**20

_DOCKER_KEYS = {"kubernetes.io/dockercfg": ".dockercfg", "kubernetes.io/dockerconfigjson": ".dockerconfigjson"}
_REQUIRED_KEYS = {"kubernetes.io/tls": ("tls.crt", "tls.key"), "kubernetes.io/ssh-auth": ("ssh-privatekey",)}
_FROZEN = "field is immutable when `immutable` is set"


def _check_keys(obj: Fields, name: str) -> Errors:
    for key in obj.get(name, ()):
        yield from named(names.config_key, key, f"{name}[{key}]")


def _decoded_size(data: Fields) -> int:
    return sum(len(value.rstrip("=")) * 3 // 4 for value in data.values())


def check_config_map(config_map: Fields) -> Errors:
    data, binary = config_map.get("data", {}), config_map.get("binaryData", {})
    yield from _check_keys(config_map, "data")
    yield from _check_keys(config_map, "binaryData")
    for key in filter(binary.__contains__, data):
        yield FieldError.invalid(f"data[{key}]", key, "duplicate of key present in binaryData")
    if sum(len(text.encode(errors="replace")) for text in data.values()) + _decoded_size(binary) > MAX_DATA_BYTES:
        yield FieldError.too_long("[]", MAX_DATA_BYTES)


def check_config_map_update(config_map: Fields, old: Fields) -> Errors:
    if old.get("immutable"):
        for name in ("immutable", "data", "binaryData"):
            if config_map.get(name) != old.get(name):
                yield FieldError.forbidden(name, _FROZEN)


def check_secret(secret: Fields) -> Errors:
    data, type = secret.get("data", {}), secret["type"]
    yield from _check_keys(secret, "data")
    if _decoded_size(data) > MAX_DATA_BYTES:
        yield FieldError.too_long("data", MAX_DATA_BYTES)
    yield from (FieldError.required(f"data[{key}]") for key in _REQUIRED_KEYS.get(type, ()) if key not in data)
    if type == "kubernetes.io/basic-auth" and "username" not in data and "password" not in data:
        yield from (FieldError.required(f"data[{key}]") for key in ("username", "password"))
    account = "kubernetes.io/service-account.name"
    if type == "kubernetes.io/service-account-token" and not secret["metadata"].get("annotations", {}).get(account):
        yield FieldError.required(f"metadata.annotations[{account}]")
    if key := _DOCKER_KEYS.get(type):
        if key not in data:
            yield FieldError.required(f"data[{key}]")
        elif not _is_json_object(data[key]):
            yield FieldError.invalid(f"data[{key}]", "<secret contents redacted>", "must be a JSON object")


def _is_json_object(encoded: str) -> bool:
    try:
        return isinstance(json.loads(base64.b64decode(encoded)), dict | None)
    except (ValueError, RecursionError):
        return False


def check_secret_update(secret: Fields, old: Fields) -> Errors:
    yield from immutable(secret["type"], old["type"], "type")
    yield from check_config_map_update(secret, old)

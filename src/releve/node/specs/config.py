"""The contents of ConfigMaps and Secrets."""

from base64 import b64decode
from typing import Any

from releve.model.kinds import CONFIG_MAP, SECRET, Kind
from releve.model.types.meta import Fields
from releve.node.specs.inputs import Inputs, Unmet


def values_of(inputs: Inputs, kind: Kind[Any], reference: Fields) -> dict[str, str]:
    """What variables can be made from. A ConfigMap's binary data is not among it."""
    data = _referred_to(inputs, kind, reference).get("data", {})
    return {key: b64decode(value).decode(errors="replace") for key, value in data.items()} if kind is SECRET else data


def contents_of(inputs: Inputs, kind: Kind[Any], reference: Fields) -> dict[str, bytes]:
    """What files can be made from."""
    found = _referred_to(inputs, kind, reference)
    text, encoded = ("data", "binaryData") if kind is CONFIG_MAP else ("stringData", "data")
    contents = {key: value.encode() for key, value in found.get(text, {}).items()}
    return contents | {key: b64decode(value) for key, value in found.get(encoded, {}).items()}


def _referred_to(inputs: Inputs, kind: Kind[Any], reference: Fields) -> Fields:
    name = reference.get("name") or reference.get("secretName", "")
    found: Fields | None = inputs.find(kind, name)
    if found is None and not reference.get("optional"):
        raise Unmet(f'{kind.name.lower()} "{name}" not found')
    return found or {}

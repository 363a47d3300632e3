"""The downward API: what a pod may learn about itself."""

import json
import math
import re

from releve.model import quantity
from releve.model.kinds import NODE
from releve.model.objects import Key
from releve.model.pods import all_containers
from releve.model.types.meta import Fields
from releve.node.specs.inputs import Inputs, Unmet

_FIELD_PATH = re.compile(r"(\w+)\.(\w+)(?:\['(.*)'\])?")


def downward_value(inputs: Inputs, source: Fields, container: str = "") -> str:
    if "fieldRef" in source:
        return _field(inputs, source["fieldRef"]["fieldPath"])
    if "resourceFieldRef" in source:
        return _resource(inputs, source["resourceFieldRef"], container)
    raise Unmet(f"Relève cannot read a value from {', '.join(source)}")


def _field(inputs: Inputs, path: str) -> str:
    if not (parts := _FIELD_PATH.fullmatch(path)):
        raise Unmet(f"unsupported fieldPath: {path}")
    section, name, key = parts.groups()
    if section == "status":
        return inputs.pod_ip if name.startswith("pod") else inputs.machine.address
    pod: Fields = inputs.pod
    value = pod[section].get(name, {})
    if isinstance(value, str):
        return value
    if key is not None:
        return str(value.get(key, ""))
    return "\n".join(f"{key}={json.dumps(value[key], ensure_ascii=False)}" for key in sorted(value))


def _resource(inputs: Inputs, reference: Fields, own_container: str) -> str:
    spec, name = inputs.pod["spec"], reference.get("containerName", own_container)
    containers: dict[str, Fields] = {each["name"]: each for each in all_containers(spec)}
    if name not in containers:
        raise Unmet(f"container {name} not found")
    which, _, resource = reference["resource"].partition(".")
    amount = quantity.parse(containers[name].get("resources", {}).get(which, {}).get(resource, "0"))
    if not amount and which == "limits" and (node := inputs.api.get(NODE, Key("", spec["nodeName"]))):
        amount = quantity.parse(node.get("status", {}).get("allocatable", {}).get(resource, "0"))
    return str(math.ceil(amount / (quantity.parse(reference.get("divisor", "0")) or 1)))

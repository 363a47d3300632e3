"""Finds the placeholders of a template that is valid YAML even before it is rendered."""

import re

from releve.model.yaml import Node

# No value of these fields can hold a brace. A ConfigMap, an annotation or an argument may hold a template of its own.
_NAMING_FIELD = re.compile(r"(.*\.template)?\.metadata\.(name|namespace|labels\..*)|\.spec\..*ontainers\.\d+\.image")


def placeholder_in(node: Node, path: str = "") -> Node | None:
    if not node.depth:
        return node if "{{" in str(node.content) and _NAMING_FIELD.fullmatch(path) else None
    children = node.content.items() if isinstance(node.content, dict) else enumerate(node.content)
    return next((found for step, child in children if (found := placeholder_in(child, f"{path}.{step}"))), None)

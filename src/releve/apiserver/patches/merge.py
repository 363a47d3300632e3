"""JSON Merge Patch (RFC 7386)."""

from typing import Any


def merge_patch(original: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(original) if isinstance(original, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged

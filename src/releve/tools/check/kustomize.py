"""Files that kustomize completes, or merges into others, are not what the API will be sent."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from releve.model.manifests import Manifest
from releve.model.yaml import load_one
from releve.tools.check.findings import Finding
from releve.tools.check.subjects import report, value_at

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCH_FIELDS = ("patches", "patchesStrategicMerge")
_COMPLETING_FIELDS = (*_PATCH_FIELDS, "patchesJson6902", "commonLabels", "labels", "replacements", "vars", "components")


class Kustomizations:
    def __init__(self) -> None:
        self._in = cache(_kustomization_in)

    def patches_with(self, manifest: Manifest) -> bool:
        return self._names(manifest, _PATCH_FIELDS, given=_PATCH_FIELDS)

    def may_complete(self, manifest: Manifest) -> bool:
        return self._names(manifest, ("resources",), given=_COMPLETING_FIELDS)

    def _names(self, manifest: Manifest, fields: tuple[str, ...], given: tuple[str, ...]) -> bool:
        """Whether a kustomization that has one of the `given` fields lists the manifest's file in one of `fields`."""
        file = Path(manifest.file).absolute()
        for folder in file.parents:
            kustomization = self._in(folder)
            if any(kustomization.get(field) for field in given):
                lists = (listed for field in fields if isinstance(listed := kustomization.get(field), list))
                paths = (value_at(entry, ("path",)) or entry for listed in lists for entry in listed)
                if any(isinstance(path, str) and folder / path == file for path in paths):
                    return True
        return False


def _kustomization_in(folder: Path) -> dict[str, object]:
    for name in _FILE_NAMES:
        try:
            content = load_one((folder / name).read_bytes())
        except (OSError, ValueError):
            continue
        return content if isinstance(content, dict) else {}
    return {}


def passed_over(manifest: Manifest) -> Iterator[Finding]:
    message = "This is not checked: it is an input of kustomize, and not a whole object until it is built."
    return report(manifest, "kustomize-input", (), message, "Run `kubectl kustomize FOLDER | releve check -`.")

"""A copy in memory of one side of a release, which takes a drill's diffs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from releve.drill.fixes.chart_values import chart_change
from releve.drill.fixes.overlay_patches import overlay_change
from releve.drill.fixes.patches import Patch, Patches, shows_a_secret
from releve.drill.fixes.proof import Change, Rewrite
from releve.model.manifests import Manifest, parse_manifests
from releve.release.redaction import Redactor
from releve.release.sources.request import Sources

_WITHHELD = "Its diff would show a Secret: make the changes that the advice gives."


class Copy:
    def __init__(self, sources: Sources, is_upgrade: bool = False) -> None:
        self._sources, self._is_upgrade = sources, is_upgrade
        self._originals = defaultdict[tuple[str, str], list[Manifest]](list)  # by file and text
        for manifest in sources.manifests:
            self._originals[manifest.file, manifest.text].append(manifest)
        self._texts = {key: key[1] for key in self._originals}

    def apply(self, patches: Iterable[Patch]) -> None:
        """Each holds all of the earlier ones to its file."""
        latest = {(each.file, each.original): each.text for each in patches}
        self._texts = {key: latest.get((key[0], text), text) for key, text in self._texts.items()}

    @property
    def manifests(self) -> list[Manifest]:
        return [each for key in self._originals for each in self._manifests(key)]

    def _manifests(self, key: tuple[str, str]) -> list[Manifest]:
        if self._texts[key] == key[1]:
            return self._originals[key]
        return [
            replace(each, origin=self._originals[key][0].origin) for each in parse_manifests(self._texts[key], key[0])
        ]

    def changes(self, redact: Redactor) -> Iterator[Change]:
        """In the terms of what the user keeps: a file, an overlay or a chart."""
        by_input = defaultdict[str, list[tuple[str, str]]](list)
        for key in (key for key, text in self._texts.items() if text != key[1]):
            origin = self._originals[key][0].origin
            by_input[origin.input if origin else key[0]].append(key)
        for name, keys in by_input.items():
            change = self._change(name, keys, redact)
            # A plain file's diff, which has no note, was checked as it was made.
            quoted = change.example + (change.diff if change.note else "")
            yield Change(f"{name}: {_WITHHELD}") if shows_a_secret(quoted, redact) else change

    def _change(self, name: str, keys: list[tuple[str, str]], redact: Redactor) -> Change:
        first = self._originals[keys[0]][0]
        diff = "".join(Patches(redact).whole(self._originals[key][0], self._texts[key]).diff for key in keys)
        if not diff:
            return Change(f"{name}: {_WITHHELD}")
        if not first.origin and Path(name).is_file():
            return Change(diff=diff)
        pairs = [pair for key in keys for pair in zip(self._originals[key], self._manifests(key), strict=False)]
        rewrites = [Rewrite(before, after.object) for before, after in pairs if before.object != after.object]
        is_whole = len(pairs) == sum(len(self._manifests(key)) for key in keys)  # no object was added
        for chart in (each for each in self._sources.charts if str(each.path) == name):
            return chart_change(chart, rewrites, diff, is_whole, self._is_upgrade)
        for overlay in (each for each in self._sources.overlays if str(each.folder) == name and is_whole):
            if change := overlay_change(overlay, rewrites):
                return change
        return Change(f"Carry this over to {first.file}: no file holds the text that it is against.", example=diff)

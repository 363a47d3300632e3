"""A release as it was at a commit. It is read from a copy: the work tree and the index are not touched."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from releve.failure import Failure
from releve.model.manifests import Manifest
from releve.release.sources.helm import dependencies_of, local_folder
from releve.release.sources.paths import read_paths
from releve.release.sources.programs import output_of
from releve.release.sources.request import Request, Sources

_SUBMODULE = re.compile(r"(?:^|(?<=\0))160000 (\w+) \d\t([^\0]+)")  # in `git ls-files --stage -z`


def read_commit(ref: str, request: Request, now: Sources, old_values: Sequence[str]) -> Sources:
    """`now` is what the same paths hold in the work tree. File names come back as PATH@REF.

    `old_values` were named for the old side, so they are used even if the commit lacks them.
    """
    if "-" in request.paths:
        raise Failure(f"cannot read standard input at git:{ref}: name a file or a folder")
    with TemporaryDirectory(prefix="releve-") as scratch:
        commit = _Commit(ref, Path(request.paths[0]), Path(scratch).resolve())
        try:
            return commit.read(request, now, old_values)
        except Failure as failure:
            raise Failure(f"at git:{ref}: {str(failure).replace(str(commit.copy), str(commit.root))}") from None


class _Commit:
    def __init__(self, ref: str, inside: Path, scratch: Path) -> None:
        self._ref, self._notes, self._index = ref, list[str](), scratch / "index"
        self._unread: list[Path] = []  # submodules
        self.root, self.copy = inside if inside.is_dir() else inside.parent, scratch / "tree"
        self.root = Path(self._git("rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
        self._check_out(Path(), ref)

    def _check_out(self, repository: Path, ref: str) -> None:
        """Not by `git archive`, which leaves out what is marked export-ignore. Any file may be a base or be linked."""
        private = {"GIT_INDEX_FILE": str(self._index), "GIT_LFS_SKIP_SMUDGE": "1"}
        git = partial(self._git, "-C", str(self.root / repository), **private)
        git("-c", "core.splitIndex=false", "read-tree", "--no-recurse-submodules", "--end-of-options", ref)
        git("checkout-index", "--all", f"--prefix={self.copy / repository}/")
        for commit, name in _SUBMODULE.findall(git("ls-files", "--stage", "-z")):
            submodule = repository / name
            with suppress(Failure):
                if (self.root / submodule / ".git").exists():
                    self._check_out(submodule, commit)
                    continue
            shutil.rmtree(self.copy / submodule, ignore_errors=True)
            self._unread.append(self.root / submodule)

    def read(self, request: Request, now: Sources, old_values: Sequence[str]) -> Sources:
        if outside := [path for path in request.paths if not self._is_inside(path)]:
            raise Failure(f"{outside[0]} is outside the repository {self.root}")
        for submodule in self._unread:
            if any(submodule.is_relative_to(Path(path).resolve()) for path in request.paths):
                name = os.path.relpath(submodule)
                self._notes.append(f"Submodule {name} lacks its commit of git:{self._ref}, and is left out.")
        inputs = [*request.values.files, *(str(path) for overlay in now.overlays for path in overlay.inputs)]
        self._add_missing([*old_values, *self._ignored(inputs)])
        for chart in now.charts:
            self._add_dependencies(chart.path)
        if not (paths := list(self._present(request.paths))):
            raise Failure(f"there is no {', '.join(request.paths)}; for a first release, leave out --from")
        values = replace(request.values, files=list(self._present(request.values.files)))
        then = read_paths(replace(request, paths=paths, values=values))

        def spelled(path: str) -> str:
            original = path.replace(str(self.copy), str(self.root), 1)
            return original if Path(request.paths[0]).is_absolute() else os.path.relpath(original)

        def renamed(manifest: Manifest) -> Manifest:
            origin = manifest.origin and replace(manifest.origin, input=spelled(manifest.origin.input))
            return replace(manifest, file=f"{spelled(manifest.file)}@{self._ref}", origin=origin)

        alternatives = list(map(spelled, then.alternatives))
        return Sources(list(map(renamed, then.manifests)), alternatives=alternatives, notes=self._notes)

    def _git(self, *words: str, **environment: str) -> str:
        return output_of(["git", "-C", str(self.root), *words], f"read git:{self._ref}", environment)

    def _is_inside(self, path: str | Path) -> bool:
        return "://" not in str(path) and Path(path).resolve().is_relative_to(self.root)

    def _copy_of(self, path: str | Path) -> Path:
        return self.copy / Path(path).resolve().relative_to(self.root)

    def _present(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            if not self._is_inside(path):
                yield path
            elif self._copy_of(path).exists():
                yield str(self._copy_of(path))
            else:
                self._notes.append(f"{path} is not at git:{self._ref}: the old side goes without it.")

    def _ignored(self, files: Sequence[str]) -> list[str]:
        """Passwords for a chart or a secretGenerator are kept out of git, yet the old side needs them too."""
        inside = [f":(literal){Path(file).resolve()}" for file in files if self._is_inside(file)]
        listed = self._git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", *inside) if inside else ""
        return [str(self.root / name) for name in listed.split("\0") if name]

    def _add_missing(self, files: Iterable[str]) -> None:
        for file in map(Path, filter(self._is_inside, files)):
            if not self._copy_of(file).exists():
                self._copy_in(file)
                self._notes.append(f"{os.path.relpath(file)} is not at git:{self._ref}: it is taken as it is now.")

    def _add_dependencies(self, chart: Path) -> None:
        """A chart's charts/ folder is seldom committed. An archive of the locked version is as good as a download."""
        copy = self._copy_of(chart)

        def is_there(dependency: dict[str, str]) -> bool:
            name = dependency.get("name")
            return (copy / f"charts/{name}").is_dir() or any(copy.glob(f"charts/{name}-*.tgz"))

        for each in dependencies_of(copy, "Chart.lock") or dependencies_of(copy):
            archive = chart / f"charts/{each.get('name')}-{each.get('version')}.tgz"
            if not is_there(each) and not local_folder(chart, each) and archive.is_file():
                self._copy_in(archive)
        if not all(map(is_there, dependencies_of(copy))):
            output_of(["helm", "dependency", "build", str(copy)], f"get the dependencies of the chart {chart}")

    def _copy_in(self, file: Path) -> None:
        copy = self._copy_of(file)
        if copy.resolve().is_relative_to(self.copy):  # a link in the commit must not lead the write elsewhere
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

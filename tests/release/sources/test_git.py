import shutil
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.cluster import run

pytestmark = needs.programs("git", "helm", "kubectl")


def commit():
    run(["git", "init", "--quiet"])
    run(["git", "add", "--all"])
    run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--no-gpg-sign", "-qm", "Release"])


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_an_overlay_is_built_with_its_base_as_it_was_and_nothing_is_touched(project, monkeypatch):
    project.write(".gitattributes", "overlay export-ignore\n")
    commit()
    project.edit("overlay/base/app.yaml", "GracePeriodSeconds: 20", "GracePeriodSeconds: 25")
    before = contents()
    with monkeypatch.context() as inside:
        inside.chdir("overlay/prod")
        (change,) = project.changes("-f . --from git:HEAD")["web"]
    assert "terminationGracePeriodSeconds" in change and contents() == before


def test_a_submodule_is_read_at_the_commit_that_was_recorded_or_is_named(project, monkeypatch):
    with monkeypatch.context() as inside:
        inside.chdir("overlay/base")
        commit()
    commit()
    project.edit("overlay/base/app.yaml", "GracePeriodSeconds: 20", "GracePeriodSeconds: 25")
    with monkeypatch.context() as inside:
        inside.chdir("overlay/base")
        commit()
    (change,) = project.changes("-f overlay/prod --from git:HEAD")["web"]
    assert "terminationGracePeriodSeconds" in change
    shutil.rmtree("overlay/base/.git")
    assert "Submodule overlay/base" in project.releve("check overlay/base chart --from git:HEAD").stderr
    assert "Submodule" not in project.releve("check chart --from git:HEAD").stderr


def test_values_are_the_commits_unless_git_ignores_them(project):
    project.write("prod.yaml", "tag: v1\n")
    project.write(".gitignore", "private.yaml\n")
    commit()
    project.write("private.yaml", "app: private\n")
    project.write("prod.yaml", "tag: v2\n")
    (change,) = project.changes("-f chart --values prod.yaml --values private.yaml --from git:HEAD")["shop"]
    assert "image" in change


def test_a_values_file_that_was_added_since_is_not_the_old_sides(project):
    commit()
    project.write("added.yaml", "app: other\n")
    assert "selector-changed" in {
        each["rule"] for each in project.findings("chart --values added.yaml --from git:HEAD")
    }
    assert project.findings("chart --values added.yaml --from git:HEAD --from-values added.yaml") == []


def test_a_local_subchart_is_the_commits_though_its_archive_is_not_committed(project):
    dependency = "{name: shop, version: 0.1.0, repository: 'file://../chart'}"
    project.write("umbrella/Chart.yaml", f"{{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{dependency}]}}")
    commit()
    project.edit("chart/values.yaml", "v1", "v2")
    run(["helm", "dependency", "build", "umbrella"])
    (change,) = project.changes("-f umbrella --from git:HEAD")["all"]
    assert "image" in change


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("chart --from git:absent", "absent"),
        ("chart --from git:", "names no commit"),
        ("added --from git:HEAD", "at git:HEAD: there is no added"),
        ("chart --from git:HEAD --from chart", "give no other --from"),
    ],
)
def test_what_the_commit_cannot_give_is_refused(project, words, said):
    commit()
    shutil.copytree("chart", "added")
    assert said in project.refusal(f"check {words}")

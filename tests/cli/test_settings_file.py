import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from tests.support import needs

pytestmark = pytest.mark.usefixtures("in_a_folder")

CARELESS = Path(__file__).parents[2] / "examples/careless.yaml"
CHART = Path(__file__).parents[1] / "release/sources/cases/chart"
SETTINGS = f"check:\n  filename: {CARELESS}\n  fail-on: warning\n  output: json\ndrill:\n  rate: 50\n"


def releve(words, settings, file=".releve.yaml"):
    Path(file).write_bytes(settings if isinstance(settings, bytes) else settings.encode())
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "saved",
    [
        SETTINGS,
        SETTINGS.replace("\n", "\r\n").encode("utf-8-sig"),
        SETTINGS.encode("utf-16"),
        "# Ours\n---\n" + SETTINGS.replace("\n", "  # why\n\n") + "plan:\n---\n",
    ],
    ids=["clean", "BOM and CRLF", "UTF-16", "comments"],
)
def test_however_it_is_saved_it_gives_the_flags(saved):
    done = releve("check", saved)
    assert done.exit_code == 1 and json.loads(done.stdout)["findings"]


def test_flags_and_arguments_win():
    assert releve("check --fail-on error", SETTINGS).exit_code == 0
    Path("other.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    assert json.loads(releve("check other.yaml", SETTINGS).stdout)["findings"] == []


def test_a_named_file_takes_the_place_of_the_usual_one():
    Path(".releve.yaml").write_text("nonsense")
    assert releve("check --config ci.yaml", SETTINGS, "ci.yaml").exit_code == 1
    assert "cannot read absent.yaml" in releve("check --config absent.yaml", SETTINGS).stderr


@needs.programs("helm")
@pytest.mark.parametrize("values", ["tag=v2,replicas=8", "[tag=v2, replicas=8]", "{tag: v2, replicas: 8}"])
def test_a_repeatable_flag_takes_one_value_a_list_or_pairs(values):
    done = releve("plan -o json", f"plan:\n  filename: {CHART}\n  set: {values}\n  never-ready: no\n  nodes: 2\n")
    assert json.loads(done.stdout)["deployments"][0]["max_replicas"] == 10


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            "check:\n  fail_on: note",
            ".releve.yaml:2: unknown key 'fail_on': it is no flag of check. Did you mean 'fail-on'?",
        ),
        ("check: {}\ndril: {}", ".releve.yaml:2: unknown key 'dril': it is no command. Did you mean 'drill'?"),
        ("namespace: shop", "A flag goes under its command's name"),
        ("check: {fail-on: sometimes}", "(set in .releve.yaml)"),
        ("check: {namespace: [a, b]}", "'namespace' takes a single value"),
        ("check: {set: {tag: 1.10}}", "quote the value of 'tag'"),
        ("check: {set: {tag: 2.0}}", "quote the value of 'tag'"),
        ("check: {set: {tag: 0123456}}", "quote the value of 'tag'"),
        ("check:\n  values: a.yaml\n  values: b.yaml", ".releve.yaml:3: 'values' is given twice"),
        ("check: {}\ncheck: {}", ".releve.yaml:2: 'check' is given twice"),
        ("- check", "expected `key: value` lines"),
        ("check:\n\tfail-on: note", ".releve.yaml:2: a tab"),
        ("check: {}\n---\nplan: {}", "a second document"),
    ],
)
def test_a_mistake_is_named(settings, said):
    done = releve(f"check {CARELESS}", settings)
    assert (done.exit_code, done.stdout) == (2, "") and said in done.stderr

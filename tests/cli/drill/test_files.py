"""What CI reads after a drill that has no verdict."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from releve.cli.main import main
from tests.support.cluster import RELEVE, eventually

FILES = ["--junit=drill.xml", "--summary=drill.md"]


@pytest.fixture(autouse=True)
def after_a_pass(in_a_folder):
    Path("drill.xml").write_text('<testsuite tests="1" errors="0"/>')
    Path("drill.md").write_text("pass")


def error_in_both():
    why = ElementTree.parse("drill.xml").find("*/error").text
    assert why in Path("drill.md").read_text()
    return why


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--no-such-flag", "No such option"),
        ("--rate fast", "--rate"),
        ("--allow-egress-to db.example.com", "not a host name"),
        ("--config absent.yaml", "absent.yaml"),
        ("-f absent.yaml", "cannot read absent.yaml"),
        ("-f a.yaml --allow-egress --allow-egress-to data", "give one"),
    ],
)
def test_bad_input_replaces_an_earlier_pass(flags, why):
    assert CliRunner().invoke(main, ["drill", *flags.split(), *FILES]).exit_code == 2
    assert why in error_in_both()


def test_a_flag_that_lacks_its_value_does_too():
    assert CliRunner().invoke(main, ["drill", *FILES, "--rate"]).exit_code == 2
    assert "--rate" in error_in_both()


@pytest.mark.parametrize("flag", ["--rate=fast", "--no-such-flag"])
def test_the_files_may_be_named_in_the_settings_file(flag):
    Path(".releve.yaml").write_text("drill: {junit: drill.xml, summary: drill.md}")
    assert CliRunner().invoke(main, ["drill", flag]).exit_code == 2
    assert flag.partition("=")[0] in error_in_both()


def test_a_drill_that_is_killed_leaves_no_earlier_pass():
    with subprocess.Popen([*RELEVE, "drill", "-f", "-", *FILES], stdin=subprocess.PIPE) as waiting:
        eventually(lambda: "no verdict" in Path("drill.md").read_text())
        waiting.kill()
    assert "stopped before it had a verdict" in error_in_both()

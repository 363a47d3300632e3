import json
import subprocess
from pathlib import Path

import pytest
import yaml

from releve.drill.fixes.patches import Patches
from releve.model.manifests import read_manifests
from releve.model.objects import clone
from releve.release.commands import with_exec
from releve.release.redaction import Redactor
from tests.support import needs
from tests.support.drill import deployment, service, sleep
from tests.support.manifests import main_of, pod_spec_of

pytestmark = pytest.mark.usefixtures("in_a_folder")

BLOCK = """\
# Café ☕, and 🍰
kind: Service
apiVersion: v1
metadata: {name: web}
spec:
  selector: {app: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: &labels {app: web}
spec:
  replicas: 1  # for now
  strategy:
  template:
    metadata:
      labels: *labels
    spec:
      containers:
      - name: app
        lifecycle:
          preStop:
            exec:
              command: [sleep, "1"]
        args:
        - |
          cd /app
          python3 app.py

# The end
"""
PLAIN = deployment(lifecycle={"preStop": {"exec": {"command": ["sleep", "1"]}}}, args=["cd /app\npython3 app.py\n"])
LISTED = {"apiVersion": "v1", "kind": "List", "items": [service(), deployment("other"), PLAIN], "note": "🍰"}
FILES = {
    "block": BLOCK,
    "crlf": BLOCK.replace("\n", "\r\n"),
    "no final newline": yaml.safe_dump(PLAIN).rstrip(),
    "four spaces": yaml.safe_dump(PLAIN, indent=4),
    "flow": yaml.safe_dump(PLAIN, default_flow_style=True, width=1000),
    "wrapped flow": yaml.safe_dump(PLAIN, default_flow_style=True, width=40),
    "json": json.dumps(PLAIN, indent=2),
    "json with tabs, in a list": json.dumps(LISTED, indent="\t"),
    "one line of json after a byte-order mark": "\ufeff" + json.dumps(PLAIN),
}


def hand_over(obj):
    words = main_of(obj)["args"]
    words[0] = with_exec(words[0])


EDITS = [
    lambda obj: main_of(obj).update(lifecycle=sleep(3), startupProbe={"tcpSocket": {"port": "on"}}),
    lambda obj: pod_spec_of(obj).update(terminationGracePeriodSeconds=40),
    lambda obj: obj["spec"].update(replicas=3, strategy={"rollingUpdate": {"maxSurge": "25%"}}),
    lambda obj: obj["spec"]["template"]["metadata"]["labels"].update(tier="front"),
    hand_over,
]
LIST_EDITS = [
    lambda obj: pod_spec_of(obj)["containers"].append({"name": "proxy", "args": ["-v"]}),
    lambda obj: main_of(obj)["args"].append("more"),
    lambda obj: main_of(obj).update(args=["other"]),
    lambda obj: pod_spec_of(obj).update(initContainers=[pod_spec_of(obj)["containers"].pop()]),
]


def last_manifest(text, name="my web.yaml"):
    Path(name).write_bytes(text.encode())
    return read_manifests(name)[-1]


@needs.programs("patch")
@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_patch_takes_each_diff_in_turn_and_the_file_then_says_what_was_meant(text):
    manifest, patches = last_manifest(text), Patches()
    others, expected = [each.object for each in read_manifests(manifest.file)[:-1]], clone(manifest.object)
    for edit in (*EDITS, *LIST_EDITS):
        edit(expected)
        subprocess.run(
            ["patch", "-s", "-p1", "--binary"], input=patches.change(manifest, edit).diff.encode(), check=True
        )
        assert [each.object for each in read_manifests(manifest.file)] == [*others, expected]


@pytest.mark.parametrize("words", [["sh", "-c", "sleep 3; quit"], ["nginx", "quit"], list("abcdefg")])
def test_a_list_that_is_not_indented_under_its_key_takes_any_other(words):
    before, after = (deployment(command=each) for each in (["nginx", "-c", "conf", "-s", "quit"], words))
    manifest = last_manifest(yaml.safe_dump(before))
    patch = Patches().change(manifest, lambda obj: main_of(obj).update(command=words))
    assert patch.text == yaml.safe_dump(after)


def test_only_the_lines_that_change_are_touched():
    manifest, patches = last_manifest(BLOCK), Patches()
    changed = [line for edit in EDITS[1:] for line in patches.change(manifest, edit).diff.splitlines()[2:]]
    assert [line for line in changed if line[0] in "+-"] == [
        "+      terminationGracePeriodSeconds: 40",
        "-  replicas: 1  # for now",
        "+  replicas: 3  # for now",
        "+    rollingUpdate:",
        "+      maxSurge: 25%",
        "-      labels: *labels",
        "+      labels: {app: web, tier: front}",
        "-          python3 app.py",
        "+          exec python3 app.py",
    ]


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_json_stays_laid_out_as_json(indent):
    expected = clone(PLAIN)
    EDITS[0](expected)
    patch = Patches().change(last_manifest(json.dumps(PLAIN, indent=indent)), EDITS[0])
    assert patch.text == json.dumps(expected, indent=indent)


def test_an_edit_that_an_anchor_would_spread_is_not_offered():
    assert Patches().change(last_manifest(BLOCK), lambda obj: obj["metadata"]["labels"].update(app="other")).diff == ""


def test_a_diff_never_quotes_a_secret():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "hunter2"}}
    manifest = last_manifest(json.dumps({"apiVersion": "v1", "kind": "List", "items": [secret, PLAIN]}))
    assert "hunter2" in Patches().change(manifest, EDITS[1]).diff
    assert Patches(Redactor([secret])).change(manifest, EDITS[1]).diff == ""


@pytest.mark.parametrize(
    ("script", "mended"),
    [
        ("node app.js", "exec node app.js"),
        ("./migrate && node app.js 2>&1", "./migrate && exec node app.js 2>&1"),
        ("python -c 'a; b'; echo stopped; exit $?", "exec python -c 'a; b'; echo stopped; exit $?"),
        ("cd /app; exec node app.js", ""),
        ("node app.js | tee log", ""),
        ("node app.js & wait", ""),
        ("while true; do node app.js; done", ""),
        ("MODE=x node app.js", "MODE=x exec node app.js"),
    ],
)
def test_exec_is_added_only_where_it_plainly_belongs(script, mended):
    assert with_exec(script) == mended

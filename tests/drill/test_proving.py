"""`--fix`, with a stand-in for the drill that finds one fault at a time."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from releve.drill.evidence.timeline import Timeline
from releve.drill.fixes.inputs import Fix
from releve.drill.fixes.patches import Patches
from releve.drill.outcome import Outcome
from releve.drill.proving import prove
from releve.model.objects import clone
from releve.model.workloads import pod_spec
from releve.release.sources.helm import Values
from releve.release.sources.paths import read_paths
from releve.release.sources.request import Request
from tests.support import needs
from tests.support.drill import deployment, history, service, sleep, text_of

pytestmark = pytest.mark.usefixtures("in_a_folder")

EXAMPLE = Path(__file__).parents[2] / "examples/shop"


def sleeps(obj):
    pod_spec(obj)["containers"][0]["lifecycle"] = sleep(5)


def outlasts(obj):
    pod_spec(obj)["containers"][-1].update(lifecycle=sleep(9), env=[{"name": "A", "value": "1"}, {"name": "B"}])


def waits(obj):
    pod_spec(obj)["terminationGracePeriodSeconds"] = 60


def grows(obj):
    obj["spec"]["replicas"] += 1


def web_in(manifests):
    return next(
        each for each in manifests if each.object["kind"] == "Deployment" and "web" in each.object["metadata"]["name"]
    )


def proved(request, *edits):
    def drill(manifests, old):
        outcome = Outcome("rollout", "", Timeline(histories={"old": history("old", deleted=1)}))
        for edit in edits:
            edit(edited := clone(web_in(manifests).object))
            if edited != web_in(manifests).object:
                outcome.unfinished = "a fault"
                outcome.fixes = [Fix("routed-after-stop", edit.__name__, Patches().change(web_in(manifests), edit))]
                break
        return outcome

    sources = read_paths(request)
    return prove(drill(sources.manifests, None), sources, None, drill, print)


def apply(proof):
    subprocess.run(["patch", "-s", "-p1"], input=proof.to_json()["diff"], text=True, check=True)


@needs.programs("patch")
def test_the_diffs_of_every_round_become_one_and_no_file_is_edited():
    Path("web.yaml").write_text(text := text_of(deployment(), service()))
    proof = proved(Request(["web.yaml"]), sleeps, waits)
    assert proof.passed and len(proof.drills) == 2 and Path("web.yaml").read_text() == text
    apply(proof)
    expected = deployment(lifecycle=sleep(5), pod={"terminationGracePeriodSeconds": 60})
    assert web_in(read_paths(Request(["web.yaml"])).manifests).object == expected


def test_after_three_drills_it_says_that_none_passed_and_offers_no_diff():
    Path("web.yaml").write_text(text_of(deployment()))
    found = proved(Request(["web.yaml"]), grows).to_json()
    assert (found["passed"], len(found["drills"]), found["diff"], found["advice"]) == (False, 3, "", ["grows"])


@needs.programs("patch", "kustomize")
@pytest.mark.parametrize("patches", ["", "patches:\n  - path: scale.yaml  # for the evenings\n"])
def test_an_overlay_gets_a_patch_file_with_which_it_builds_what_was_drilled(patches):
    web = deployment()
    pod_spec(web)["containers"].append({"name": "php", "image": "php", "env": [{"name": "A", "value": "1"}]})
    files = {
        "base/kustomization.yaml": "resources: [web.yaml]\nnameSuffix: -a\n",
        "base/web.yaml": yaml.safe_dump(web),
        "prod/kustomization.yaml": f"resources: [../base]\n{patches}namePrefix: prod-\nnamespace: prod\n",
        "prod/scale.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    outlasts(expected := web_in(read_paths(Request(["prod"])).manifests).object)
    apply(proved(Request(["prod"]), outlasts))
    assert web_in(read_paths(Request(["prod"])).manifests).object == expected
    assert Path("prod/rollout-fix.yaml").exists() and Path("base/web.yaml").read_text() == files["base/web.yaml"]


@needs.programs("helm")
@pytest.mark.parametrize("before", [0, 1])
def test_a_chart_is_given_the_value_that_governs_the_field(before):
    shutil.copytree(EXAMPLE, "shop")
    [change] = proved(Request(["shop"], Values(sets=[f"web.preStopSeconds={before}"])), sleeps).changes
    assert yaml.safe_load(change.example) == {"web": {"preStopSeconds": 5}} and not change.diff
    assert "shop/templates/web.yaml:" in change.note and "by the value web.preStopSeconds" in change.note


@needs.programs("helm")
def test_a_chart_with_no_such_value_has_its_template_named():
    shutil.copytree(EXAMPLE, "shop")
    [change] = proved(Request(["shop"]), waits).changes
    assert "shop/templates/web.yaml:" in change.note and "no value governs it" in change.note
    assert "+      terminationGracePeriodSeconds: 60" in change.example

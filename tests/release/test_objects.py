import pytest

from releve.model.kinds import CLAIM, CONFIG_MAP, SECRET, SERVICE
from releve.release.hooks import Hook, hook_of
from releve.release.references import references
from tests.support.drill import deployment, release, service
from tests.support.manifests import manifest


def annotated(name="thing", **annotations):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}}


def test_objects_of_one_name_in_two_groups_are_two_objects_and_the_last_definition_wins():
    read = release(service(), manifest("Service", "web", apiVersion="serving.knative.dev/v1"), service(type="NodePort"))
    assert len(list(read)) == 2 and [each.object["spec"]["type"] for each in read.of_kind(SERVICE)] == ["NodePort"]


def test_a_job_is_valid_without_the_selector_that_the_api_generates():
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": "busybox:1.35"}]}}
    [job] = release(manifest("Job", spec={"template": template}))
    assert job.object["spec"] == {"template": template} and job.place == "web.yaml:2"


@pytest.mark.parametrize(
    ("annotations", "hook"),
    [
        (
            {"helm.sh/hook": "pre-upgrade, post-install", "helm.sh/hook-weight": "-5"},
            Hook({"pre-upgrade", "post-install"}, -5, {"before-hook-creation"}),
        ),
        (
            {"argocd.argoproj.io/hook": "PreSync", "argocd.argoproj.io/hook-delete-policy": "HookSucceeded"},
            Hook({"pre-install", "pre-upgrade"}, 0, {"hook-succeeded"}),
        ),
        ({"helm.sh/hook": "test-success", "helm.sh/hook-weight": "x"}, Hook({"test"}, 0, {"before-hook-creation"})),
        ({"argocd.argoproj.io/hook": "Sync"}, None),
        ({}, None),
    ],
)
def test_hooks_are_read_in_helms_words(annotations, hook):
    assert hook_of(annotated(**annotations)) == hook


def test_hooks_run_by_weight_and_then_by_name():
    weights = {"c": "1", "b": "10", "a": "1"}
    hooks = (annotated(name, **{"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": weights[name]}) for name in "cba")
    read = release(*hooks, service())
    assert [each.key.name for each in read.hooks("pre-upgrade")] == ["a", "c", "b"] and not read.hooks("test")


def test_references_are_found_in_variables_and_volumes():
    volumes = [
        {"secret": {"secretName": "c", "optional": True}},
        {"projected": {"sources": [{"configMap": {"name": "d", "items": [{"key": "k"}]}}]}},
        {"persistentVolumeClaim": {"claimName": "e"}},
    ]
    workload = deployment(envFrom=[{"configMapRef": {"name": "a"}}], pod={"volumes": volumes})
    assert list(references(workload)) == [
        (CONFIG_MAP, "a", (), False),
        (SECRET, "c", (), True),
        (CONFIG_MAP, "d", ("k",), False),
        (CLAIM, "e", (), False),
    ]

"""Custom kinds over HTTP: discovery, OpenAPI and printer columns, with the real kubectl, across a restart."""

import json

import pytest

from releve.web.tables.json_path import find
from tests.support import needs
from tests.support.cluster import started
from tests.support.definitions import ANYTHING, INTEGER, STRING, definition, fields, version
from tests.support.manifests import manifest

OBJECT = {
    "metadata": {"labels": {"a.b/c": "x"}},
    "conditions": [{"type": "Ready", "status": "True", "age": 3}, {"type": "Synced", "status": "False"}],
}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (r".metadata.labels.a\.b/c", ["x"]),
        (".metadata.labels['a.b/c']", ["x"]),
        (".conditions[-1].type", ["Synced"]),
        (".conditions[-1:].type", ["Synced"]),
        (".conditions[:1].type", ["Ready"]),
        ("..type", ["Ready", "Synced"]),
        (".conditions[*].type", ["Ready", "Synced"]),
        ('.conditions[?(@.type=="Ready")].status', ["True"]),
        (".conditions[?(@.type != 'Ready')].status", ["False"]),
        (".conditions[?(@.age > 2)].type", ["Ready"]),
        (".conditions[?(@.type > 2)].type", []),
        (".conditions[2]", []),
        (".conditions.type", []),
        (".conditions[", []),
    ],
)
def test_printer_columns_read_kubectls_json_path(path, found):
    assert find(path, OBJECT) == found


@needs.programs("kubectl")
def test_kubectl_finds_explains_prints_and_scales_a_custom_kind_after_a_restart(tmp_path):
    schema = fields(spec=fields(size=INTEGER | {"description": "How many."}, colour=STRING), status=ANYTHING)
    more = {
        "subresources": {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
        "selectableFields": [{"jsonPath": ".spec.colour"}],
    }
    names = {"kind": "Widget", "plural": "widgets", "shortNames": ["wd"], "categories": ["toys"]}
    with started(tmp_path, "--runtime=processes") as cluster:
        kubectl = cluster.kubectl()
        kubectl.apply(definition(version("v1beta1", schema), version("v1", schema, **more), names=names))
        kubectl("wait crd/widgets.example.com --for=condition=Established")
        colours = ("red", "blue")
        kubectl.apply(
            *(manifest("Widget", each, apiVersion="example.com/v1beta1", spec={"colour": each}) for each in colours)
        )
        cluster.releve("down")
        cluster.releve("up")

        kubectl("scale wd/red --replicas=3")
        assert kubectl("get toys --field-selector=spec.colour=red").stdout.split() == ["NAME", "SIZE", "red", "3"]
        assert "How many." in kubectl("explain widget.spec.size").stdout
        assert json.loads(kubectl("get --raw /apis/example.com").stdout)["preferredVersion"]["version"] == "v1"
        kubectl("delete crd widgets.example.com")
        assert "NotFound" in kubectl("get --raw /apis/example.com/v1/widgets", check=False).stderr

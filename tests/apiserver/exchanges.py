"""Requests whose answers must be Kubernetes' own. scripts/record_api.py records those; test_likeness.py compares.

Each scenario runs in an empty namespace of its own, whose name stands for NAMESPACE.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from releve.apiserver.requests import PatchType
from tests.support.manifests import config_map, deployment, manifest

RECORDING = Path(__file__).with_name("answers.json.gz")
NAMESPACE = "own-namespace"
DRY = {"dryRun": "All"}
WEB, SETTINGS, OWN = deployment(), config_map(a="1"), manifest("Namespace", NAMESPACE)

_VARYING = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "time", "lastTransitionTime")
_CONTROLLERS = ("kube-controller-manager", "kube-scheduler", "kube-apiserver")


class Request(NamedTuple):
    method: str
    subject: dict  # gives the kind and the name
    body: object = None
    parameters: dict | None = None
    subresource: str = ""
    patch_type: PatchType | None = None
    wording: bool = True  # whether a refusal's message is compared


def post(obj, wording=True, **parameters):
    return Request("POST", obj, obj, {"fieldManager": "creator", **parameters}, wording=wording)


def put(obj, body=None, subresource="", wording=True, **parameters):
    return Request("PUT", obj, body or obj, {"fieldManager": "putter", **parameters}, subresource, None, wording)


def get(obj, subresource=""):
    return Request("GET", obj, subresource=subresource)


def delete(obj, wording=True, **options):
    return Request("DELETE", obj, options, wording=wording)


def _patcher(patch_type):
    def patch(obj, body, by="patcher", subresource="", wording=True, **parameters):
        return Request("PATCH", obj, body, {"fieldManager": by, **parameters}, subresource, patch_type, wording)

    return patch


json_patch, merge, strategic, _apply = map(_patcher, PatchType)


def apply(obj, by, **options):
    return _apply(obj, obj, by, **options)


def in_namespace(value, namespace):
    return json.loads(json.dumps(value).replace(NAMESPACE, namespace))


def comparable(request, answer, warnings, namespace):
    """An answer without what varies from run to run, or what controllers write."""
    text = json.dumps([answer, warnings]).replace(namespace, NAMESPACE)
    text = re.sub(r"\b10\.96\.\d+\.\d+\b", "<cluster IP>", text)
    text = re.sub(r'([nN]odePort": )(?!300[0-7]\d)3\d{4}', r'\1"<allocated>"', text)
    answer, warnings = json.loads(text)
    if answer.get("status") == "Failure":
        causes = sorted({json.dumps(each, sort_keys=True) for each in answer.get("details", {}).get("causes", ())})
        wording = {"message": answer["message"], "causes": causes} if request.wording else {}
        return {"code": answer["code"], "reason": answer.get("reason"), **wording}
    _drop_what_controllers_write(request, answer)
    return {"object": _masked(answer), "warnings": [each for each in warnings if "Relève" not in each]}


def _drop_what_controllers_write(request, obj):
    metadata = obj["metadata"]
    kept_by_a_controller = {"POST": ["ResourceQuota"]}.get(request.method, ["Deployment", "PodDisruptionBudget"])
    if obj["kind"] in (*kept_by_a_controller, "CustomResourceDefinition"):
        obj.pop("status", None)
    if obj["kind"] == "Deployment":
        metadata.get("annotations", {}).pop("deployment.kubernetes.io/revision", None)
        metadata["annotations"] = metadata.get("annotations") or None
    managers = (each for each in metadata.get("managedFields", ()) if each["manager"] not in _CONTROLLERS)
    metadata["managedFields"] = sorted(managers, key=lambda each: (each["manager"], each["operation"], len(each)))


def _masked(value):
    if isinstance(value, dict):
        return {
            name: "<varies>" if name in _VARYING else _masked(each) for name, each in value.items() if name != "time"
        }
    return [_masked(each) for each in value] if isinstance(value, list) else value

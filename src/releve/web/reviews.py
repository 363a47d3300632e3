"""`kubectl auth`. There is one user, who holds the kubeconfig's token and may do everything."""

from typing import Any

from aiohttp import web

from releve.model.errors import bad_request
from releve.model.kinds import Kind
from releve.model.types.meta import Json
from releve.web.bodies import read_object
from releve.web.call import Call
from releve.web.responses import json_response

_EVERYTHING = ["*"]


def _kind(group: str, name: str) -> Kind[Any]:
    return Kind(f"{group}.k8s.io/v1", name, f"{name.lower()}s", namespaced=False)


ANSWERS: dict[Kind[Any], Json] = {
    _kind("authentication", "SelfSubjectReview"): {
        "userInfo": {"username": "admin", "groups": ["system:masters", "system:authenticated"]}
    },
    _kind("authorization", "SelfSubjectAccessReview"): {"allowed": True},
    _kind("authorization", "SelfSubjectRulesReview"): {
        "resourceRules": [{"verbs": _EVERYTHING, "apiGroups": _EVERYTHING, "resources": _EVERYTHING}],
        "nonResourceRules": [{"verbs": _EVERYTHING, "nonResourceURLs": _EVERYTHING}],
        "incomplete": False,
    },
}


async def review(call: Call) -> web.Response:
    body = await read_object(call.request)
    if not isinstance(body, dict):
        raise bad_request(f"the body of the request must be a {call.kind.name}")
    head = {"kind": call.kind.name, "apiVersion": call.kind.api_version, "metadata": {}}
    spec = {"spec": body["spec"]} if "spec" in body else {}
    return json_response(head | spec | {"status": ANSWERS[call.kind]}, 201)

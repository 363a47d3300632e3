"""Manifests for the tests of `releve deploy`."""

import os

from tests.support import manifests
from tests.support.images import PROGRAMS
from tests.support.manifests import deployment, env, service

FROM_SETTINGS = [{"configMapRef": {"name": "settings"}}]


def app(name="web", image="myapp:v1", variables=None, main=None, pod_spec=None, replicas=1, **spec):
    served = {
        "image": image,
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 1},
        **({"env": env(**variables)} if variables else {}),
    }
    if "DEPLOY_TESTS_KUBECONFIG" in os.environ:  # its images need only have Python
        served["command"] = ["python3", "-c", (PROGRAMS / "app.py").read_text()]
    pod_spec = {"terminationGracePeriodSeconds": 1, **(pod_spec or {})}
    return deployment(name, main=served | (main or {}), pod_spec=pod_spec, replicas=replicas, **spec)


def web_service(target="http", **spec):
    return service(port={"targetPort": target}, **spec)


def job(name, script, annotations=None):
    main = {"name": "job", "command": ["sh", "-c", script]}
    return manifests.job(name, "busybox:1.35", main=main, metadata={"annotations": annotations or {}}, backoffLimit=0)


def labelled(workload, **labels):
    workload["spec"]["template"]["metadata"]["labels"] |= labels
    return workload

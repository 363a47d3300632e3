"""A real container reaches the API with what it is given."""

from tests.support.manifests import manifest

CALLS = """
import os, ssl, http.client
folder = "/var/run/secrets/kubernetes.io/serviceaccount/"
token, namespace = (open(folder + name).read() for name in ("token", "namespace"))
trust = ssl.create_default_context(cafile=folder + "ca.crt")
for host, plural in ((os.environ["KUBERNETES_SERVICE_HOST"], "pods"), ("kubernetes.default.svc", "secrets")):
    api = http.client.HTTPSConnection(host, os.environ["KUBERNETES_SERVICE_PORT"], context=trust, timeout=30)
    api.request("GET", f"/api/v1/namespaces/{namespace}/{plural}", headers={"Authorization": "Bearer " + token})
    print(api.getresponse().status)
"""


def test_a_pod_that_is_not_root_calls_the_api_with_its_accounts_rights(k):
    k(f"create rolebinding view --clusterrole=view --serviceaccount={k.namespace}:default")
    app = {"name": "app", "image": "myapp:v1", "securityContext": {"runAsUser": 1000}}
    k.start(manifest("Pod", "app", spec={"containers": [app]}))
    assert k("exec app -- python3 -c", CALLS).stdout.split() == ["200", "403"]

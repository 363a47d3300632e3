"""A running cluster's API and Services, with nothing but Python."""

import json
import ssl
import urllib.request

from releve.daemon.access import Access
from releve.daemon.folder import StateFolder

WEB = """
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: http}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: myapp:v1
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 1}
"""


def call(cluster, path, body=None, method=None, token=None):
    folder = StateFolder(cluster.folder)
    access = Access.of(folder)
    headers = {"Authorization": f"Bearer {token or access.token}", "Content-Type": "application/json"}
    request = urllib.request.Request(access.server + path, body and json.dumps(body).encode(), headers, method=method)
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=folder.authority))
    with urllib.request.build_opener(urllib.request.ProxyHandler({}), secure).open(request, timeout=60) as response:
        return json.load(response)


def names(cluster, path):
    return {each["metadata"]["name"] for each in call(cluster, path)["items"]}


def served(cluster):
    """The answer of the only Service of a cluster of host processes, or None while it has no ready pod."""
    for service in cluster.status()["services"]:
        if service["ready_pods"]:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://{service['address']}/", timeout=30) as response:
                return json.load(response)
    return None

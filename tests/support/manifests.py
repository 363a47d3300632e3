"""The least manifest of each kind. A part's own support module adds what all its tests need, such as a probe."""

from releve.model.kinds import KINDS

_API_VERSIONS = {kind.name: kind.api_version for kind in reversed(KINDS)}


def manifest(kind, name="thing", metadata=None, **fields):
    """A custom kind gives its `apiVersion` among the fields."""
    head = {"apiVersion": fields.pop("apiVersion", None) or _API_VERSIONS[kind], "kind": kind}
    return head | {"metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name="settings", metadata=None, **data):
    return manifest("ConfigMap", name, metadata, data=data)


def env(**variables):
    return [{"name": name, "value": str(value)} for name, value in variables.items()]


def container(name="app", **fields):
    return {"name": name, "image": "myapp:v1", **fields}


def pod(name="app", metadata=None, main=None, **spec):
    """`main` adds to its only container."""
    return manifest("Pod", name, metadata, spec={"containers": [container(**main or {})], **spec})


def deployment(name="web", metadata=None, main=None, pod_spec=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(main=main, **pod_spec or {})["spec"]}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return manifest("Deployment", name, metadata, spec=spec)


def rolling(surge, unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def job(name="task", image="task:1", pod_spec=None, main=None, metadata=None, **spec):
    pod_spec = pod(main={"image": image, **(main or {})}, **{"restartPolicy": "Never", **(pod_spec or {})})["spec"]
    return manifest("Job", name, metadata, spec={"template": {"spec": pod_spec}, **spec})


def cron_job(name="report", schedule="* * * * *", template=None, **spec):
    spec = {"schedule": schedule, "jobTemplate": {"spec": (template or job())["spec"]}, **spec}
    return manifest("CronJob", name, spec=spec)


def service(name="web", port=None, **spec):
    """`port` adds to its only port."""
    return manifest("Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80, **(port or {})}], **spec})


def budget(name="web", **spec):
    return manifest("PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": name}}, **spec})


def claim(name="data", size="1Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    return manifest("PersistentVolumeClaim", name, spec=spec)


def within(namespace, obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def name_of(obj):
    return obj["metadata"]["name"]


def pod_spec_of(workload):
    return workload["spec"]["template"]["spec"]


def main_of(workload):
    return pod_spec_of(workload)["containers"][0]

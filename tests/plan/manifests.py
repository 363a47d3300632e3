"""What the tests of plans are made from."""

from tests.support.manifests import deployment

APART = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
ANTI_AFFINITY = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}}
SIZED = {"resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}


def probe(**fields):
    return {"httpGet": {"port": 80}, "periodSeconds": 1} | fields


def web(image="web:1", main=None, pod=None, name="web", replicas=3, **spec):
    main = {"image": image, "readinessProbe": probe()} | (main or {})
    return deployment(name, main=main, pod_spec=pod, replicas=replicas, **spec)


def summary(forecast):
    return forecast["outcome"], forecast["max_replicas"], forecast["min_available"]

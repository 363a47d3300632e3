"""The requests of each scenario. After changing one, record Kubernetes' answers again with scripts/record_api.py."""

from tests.apiserver.custom_scenarios import CUSTOM_SCENARIOS
from tests.apiserver.exchanges import (
    DRY,
    OWN,
    SETTINGS,
    WEB,
    apply,
    delete,
    get,
    merge,
    post,
    put,
    strategic,
)
from tests.apiserver.patch_scenarios import PATCH_SCENARIOS
from tests.apiserver.warning_scenarios import WARNING_SCENARIOS
from tests.support.manifests import claim, config_map, container, deployment, manifest, pod, service


def idle_pod(name="app", metadata=None, main=None, **spec):
    """No scheduler takes it and nothing is mounted in it, so it stays as it was made."""
    return pod(name, metadata, main, schedulerName="nobody", automountServiceAccountToken=False, **spec)


def sized(name, **resources):
    return idle_pod(name, main={"resources": resources})


def writes():
    first = {"annotations": {"deployment.kubernetes.io/revision": "1"}}  # or a replacement would remove it
    yield post(deployment(metadata=first))
    yield post(WEB)
    yield get(deployment("absent"))
    yield put(deployment("absent"))
    yield put(deployment(metadata=first))
    yield put(deployment(metadata=first, minReadySeconds=3))
    yield put(WEB, deployment("other"))
    yield put(deployment(metadata={"resourceVersion": "1"}))
    yield put(deployment(metadata={"uid": "x"}), wording=False)
    yield from (merge(WEB, {"metadata": {name: {"a": "b"}}}) for name in ("labels", "annotations"))
    yield merge(WEB, {"metadata": {"generation": 9}, "status": {"replicas": 7}})
    yield merge(WEB, {"spec": None})
    yield merge(WEB, {"metadata": {"name": "x"}})
    yield merge(WEB, {"metadata": {"namespace": "x"}})
    yield post(config_map(metadata={"namespace": "default"}))
    yield put(SETTINGS, {**SETTINGS, "apiVersion": "v2"}, wording=False)
    yield post(SETTINGS, **DRY)
    yield get(SETTINGS)
    yield post(SETTINGS, dryRun="Some", wording=False)
    for validation in ("Strict", "Warn", "Ignore"):
        yield post(deployment("typo", replica=1), fieldValidation=validation, **DRY)
        yield strategic(WEB, {"spec": {"replica": 1}}, fieldValidation=validation, wording=False)
    secret = manifest("Secret", "login", data={"a": "YQ==", "b": "Yg=="}, stringData={"b": "é"})
    yield post(secret)
    yield merge(secret, {"stringData": {"c": "3"}})
    yield apply(secret, "alice")
    yield apply(secret, "alice")
    budget = manifest("PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"a": "b"}}})
    yield post(budget)
    yield put(budget, wording=False)
    yield strategic(budget, {"spec": {"selector": {"matchLabels": {"c": "d"}}}})
    yield merge(OWN, {"metadata": {"labels": None}, "spec": {"finalizers": []}})
    yield put(service())


def exported_objects():
    """They carry the uid and the resourceVersion that they had in another cluster."""

    def exported(**metadata):
        return manifest("ConfigMap", "exported", metadata, data={"a": "b"})

    yield apply(exported(uid="x"), "a")
    yield post(exported(uid="x", generation=4, creationTimestamp="2020-01-01T00:00:00Z"))
    yield merge(exported(), {"metadata": {"uid": "x"}})
    yield merge(exported(), {"metadata": {"uid": "x", "resourceVersion": "1"}})
    yield apply(exported(uid="x"), "a")
    yield merge(exported(), {"metadata": {"resourceVersion": "0"}, "data": {"b": "1"}})
    yield put(exported(resourceVersion="0"))


def scaling():
    idle = deployment(paused=True)
    scale = manifest("Scale", "web", apiVersion="autoscaling/v1", spec={"replicas": 3})
    yield apply(idle, "alice")
    yield get(WEB, "scale")
    yield merge(WEB, {"spec": {"replicas": 2}}, "hpa", "scale")
    yield get(WEB)
    yield apply(idle, "alice")
    yield put(WEB, scale, "scale")
    yield merge(WEB, {"spec": {"replicas": -1}}, subresource="scale")
    yield apply(idle, "alice", force="true")
    yield get(deployment("absent"), "scale")


def deletions():
    held = config_map("held", {"finalizers": ["example.com/a"]})
    yield post(SETTINGS)
    yield delete(SETTINGS, preconditions={"uid": "x"}, wording=False)
    yield delete(SETTINGS, preconditions={"resourceVersion": "1"}, wording=False)
    yield delete(SETTINGS, dryRun=["All"])
    yield delete(SETTINGS, propagationPolicy="Odd", wording=False)
    yield delete(SETTINGS)
    yield delete(SETTINGS)
    yield post(held)
    yield delete(held)
    yield delete(held)
    yield merge(held, {"metadata": {"finalizers": ["example.com/b"]}})
    yield merge(held, {"metadata": {"deletionTimestamp": None}})
    yield merge(held, {"metadata": {"finalizers": None}})
    yield get(held)
    yield post(WEB)
    yield from (delete(WEB, propagationPolicy=each, dryRun=["All"]) for each in ("Foreground", "Orphan"))
    yield delete(manifest("Namespace", "default"))
    yield post(idle_pod())
    yield delete(idle_pod())
    yield get(idle_pod())
    yield post(service())
    yield delete(service())
    yield merge(WEB, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}, wording=False)


def services():
    def ports(*numbers, **fields):
        return [{"name": f"p{number}", "port": number, **fields} for number in numbers]

    outside = {"type": "ExternalName", "externalName": "example.com"}
    balanced = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    yield post(service())
    yield put(service(type="NodePort", ports=ports(80)))
    yield put(service(ports=ports(80, 81), **balanced))
    yield merge(service(), {"spec": {"type": "NodePort"}})
    yield merge(service(), {"spec": {"type": "ClusterIP"}})
    yield merge(service(), {"spec": {"clusterIP": "None"}}, wording=False)
    yield merge(service(), {"spec": outside})
    yield post(service("alias", **outside))
    yield put(service("alias"))
    yield post(service("fixed", type="NodePort", clusterIP="10.96.0.77", ports=ports(80, nodePort=30007)))
    yield put(service("fixed", type="NodePort", ports=ports(80)))
    yield post(service("fixed", clusterIP="10.96.0.77"), wording=False)
    worded_differently = ({"clusterIP": "192.168.0.1"}, {"clusterIPs": ["None"]})
    for spec in (
        *({"clusterIP": "10.96.0.77"}, {"clusterIP": "nonsense"}, {"clusterIP": "None"}, *worded_differently),
        *({"clusterIP": "None", "selector": None}, {"clusterIP": "None", "type": "NodePort"}, outside),
        *({"type": "NodePort", "ports": ports(80, nodePort=number)} for number in (30007, 80, 70000)),
        *({"ipFamilyPolicy": policy} for policy in ("PreferDualStack", "RequireDualStack")),
        *({"ipFamilies": ["IPv6"]}, {"ports": ports(80, nodePort=30008)}),
        {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False},
    ):
        yield post(service("other", **spec), wording=spec not in worded_differently)
        yield delete(service("other"))


def pods():
    account = manifest("ServiceAccount", "puller", imagePullSecrets=[{"name": "login"}])
    yield post(idle_pod())
    yield strategic(idle_pod(), {"spec": {"containers": [{"name": "app", "image": "myapp:v2"}]}})
    yield post(idle_pod("a", serviceAccountName="puller"))
    yield post(account)
    yield post(idle_pod("a", serviceAccountName="puller"))
    yield from (post(idle_pod("b", priorityClassName=name), **DRY) for name in ("absent", "system-node-critical"))
    yield post(idle_pod("b", priority=5))
    yield post(idle_pod("b", schedulingGates=[{"name": "wait"}]))
    yield post(idle_pod("c", tolerations=[{"operator": "Exists"}]))
    yield post(sized("d", limits={"cpu": 1, "memory": "1Gi"}))
    yield merge(idle_pod(), {"status": {"message": "hello"}, "spec": {"hostname": "ignored"}}, subresource="status")
    yield post(claim())


def limit_ranges():
    each = {"default": {"cpu": "500m", "memory": "64Mi"}, "defaultRequest": {"cpu": "250m"}, "min": {"cpu": "100m"}}
    limits = [{"type": "Container", **each, "max": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}}]
    yield post(
        manifest("LimitRange", "limits", spec={"limits": [*limits, {"type": "Pod", "max": {"memory": "100Mi"}}]})
    )
    yield post(idle_pod())
    yield post(sized("a", requests={"cpu": "50m"}))
    yield post(sized("a", limits={"cpu": 2}))
    yield post(sized("a", requests={"cpu": "600m"}))
    yield post(sized("a", limits={"memory": "200Mi"}), wording=False)
    yield post(idle_pod("b", initContainers=[container("first")]))


def quotas():
    hard = {"pods": "2", "requests.cpu": "1", "limits.memory": "1Gi", "services.nodeports": "1", "count/secrets": "0"}
    quota = manifest("ResourceQuota", "room", spec={"hard": hard})
    half = {"requests": {"cpu": "500m"}, "limits": {"memory": "512Mi"}}
    yield post(sized("a", **half))
    yield post(quota)
    yield post(idle_pod())
    yield post(sized("b", limits={"cpu": 1, "memory": "1Gi"}))
    yield post(sized("b", **half))
    yield post(sized("c", **half))
    yield post(manifest("Secret", "s"))
    yield post(service(type="NodePort"))
    yield post(service("b"))
    yield merge(service("b"), {"spec": {"type": "NodePort"}})
    yield get(quota)
    yield post(manifest("ResourceQuota", "a", spec={"hard": {"pods": "0"}, "scopes": ["BestEffort"]}))


def pod_security():
    def label(**labels):
        return merge(OWN, {"metadata": {"labels": {f"pod-security.kubernetes.io/{k}": v for k, v in labels.items()}}})

    yield post(idle_pod("a", hostPID=True))
    yield post(idle_pod("b", hostPID=True))
    yield label(enforce="odd")
    yield label(enforce="baseline")
    yield post(idle_pod(hostPID=True))
    yield post(deployment(pod_spec={"hostPID": True}))
    yield label(warn="restricted")
    yield post(idle_pod())
    yield post(deployment("plain"))
    yield label(enforce="restricted")
    yield post(idle_pod("c"))


def network_policies():
    def policy(**spec):
        return post(manifest("NetworkPolicy", "web", spec=spec), **DRY)

    yield from (policy(), policy(egress=[{}]), policy(egress=[]), policy(policyTypes=["Both"]))
    ports = {"port": 0}, {"port": "a_b"}, {"protocol": "ICMP"}, {"endPort": 2}, {"port": "a", "endPort": 2}
    yield from (
        policy(ingress=[{"ports": [each]}]) for each in (*ports, {"port": 3, "endPort": 2}, {"port": 1, "endPort": 2})
    )
    blocks = (
        {},
        {"cidr": "10.0.0.0"},
        *({"cidr": "10.0.0.0/8", "except": [each]} for each in ("10.0.0.0/8", "11.0.0.0/24", "::/64")),
    )
    peers = {}, {"podSelector": {}, "ipBlock": {"cidr": "10.0.0.0/8"}}, *({"ipBlock": each} for each in blocks)
    yield from (policy(egress=[{"to": [each]}]) for each in peers)


_WRITTEN = (writes, exported_objects, scaling, deletions, services, pods, limit_ranges, quotas, pod_security)
SCENARIOS = (
    {each.__name__: list(each()) for each in (*_WRITTEN, network_policies, *CUSTOM_SCENARIOS)}
    | PATCH_SCENARIOS
    | WARNING_SCENARIOS
)

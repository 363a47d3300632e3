"""Objects that Kubernetes accepts with a warning, and near ones that it accepts without."""

from tests.apiserver.exchanges import DRY, merge, post
from tests.support.manifests import claim, container, deployment, env, manifest, pod, service

TWICE = {"env": env(A=1) + env(A=2)}
OLD_LABEL = "beta.kubernetes.io/os"


def ports(*changes):
    return {"ports": [{"containerPort": 80, **change} for change in changes]}


def about_templates():
    term = {"matchExpressions": [{"key": "failure-domain.beta.kubernetes.io/zone", "operator": "Exists"}]}
    near = {"topologyKey": "zone"}
    field = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    for main in (
        TWICE,
        {"env": env(A=1) + env(A=1)},
        {"env": env(A=1) + env(A="$(A):2")},
        {"env": env(A=1) + env(B="$(A)") + env(A=2)},
        {"env": [*env(A=1), {"name": "A", **field}]},
        {"resources": {"limits": {"memory": "100m", "cpu": "100m"}, "requests": {"ephemeral-storage": "0.1Gi"}}},
        ports({}, {}),
        ports({}, {}, {}),
        ports({}, {"protocol": "UDP"}),
        ports({"name": "a"}, {"name": "b"}),
    ):
        yield post(deployment(main=main), **DRY)
    for spec in (
        {"containers": [container("a", **ports({})), container("b", **ports({}))]},
        {"containers": [container(name, **ports({"name": "x", "containerPort": ord(name)})) for name in "ab"]},
        {"initContainers": [container("first", **TWICE, **ports({}))], "containers": [container(**ports({}))]},
        {"serviceAccount": "a"},
        {"imagePullSecrets": [{"name": "a"}, {"name": "a"}]},
        {"hostAliases": [{"ip": "10.0.0.1", "hostnames": [name]} for name in "ab"]},
        {"terminationGracePeriodSeconds": -1},
        *(
            {"nodeSelector": {label: "a"}}
            for label in (OLD_LABEL, "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type")
        ),
        *(
            {"nodeSelector": {label: "a"}}
            for label in ("failure-domain.beta.kubernetes.io/region", "node-role.kubernetes.io/master")
        ),
        {
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            }
        },
        {
            "affinity": {
                "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
            }
        },
        {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near]}}},
        {
            "affinity": {
                "podAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": near}]
                }
            }
        },
        {"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": OLD_LABEL, "whenUnsatisfiable": "DoNotSchedule"}]},
    ):
        yield post(deployment(pod_spec=spec), **DRY)
    yield post(deployment("a.b"), **DRY)
    unscheduled = {"schedulerName": "nobody", "automountServiceAccountToken": False}
    yield post(pod("a.b", main=TWICE, **unscheduled))
    yield merge(pod("a.b"), {"metadata": {"labels": {"a": "b"}}})
    yield merge(pod("a.b"), {"spec": {"activeDeadlineSeconds": 9}})
    yield post({**deployment("a.b", main=TWICE), "kind": "ReplicaSet"}, **DRY)
    yield post(deployment(main=TWICE))
    yield merge(deployment(), {"metadata": {"labels": {"a": "b"}}})
    yield merge(deployment(), {"spec": {"minReadySeconds": 1}})


def about_other_kinds():
    for spec in (
        {"clusterIP": "None", "sessionAffinity": "ClientIP"},
        {"clusterIP": "None", "externalIPs": ["192.0.2.1"], "loadBalancerIP": "192.0.2.2"},
        {"type": "ExternalName", "externalName": "example.com", "externalIPs": ["192.0.2.1"]},
        {"externalName": "example.com"},
    ):
        yield post(service(**spec), **DRY)
    for size in ("1.1Gi", "1.5Gi"):
        yield post(claim(size=size), **DRY)
    yield post(manifest("PodDisruptionBudget", "web", {"finalizers": ["mine"]}), **DRY)


WARNING_SCENARIOS = {each.__name__: list(each()) for each in (about_templates, about_other_kinds)}

"""The requests of each scenario. After changing one, record Kubernetes' answers again with scripts/record_api.py."""

import json
from random import Random

from tests.apiserver.exchanges import NAMESPACE, apply, delete, get, json_patch, merge, post, put, strategic
from tests.support.apiserver import config_map, container, deployment, env, manifest, pod, service

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
DRY = {"dryRun": "All"}
WEB, SETTINGS, OWN = deployment(), config_map(a="1"), manifest("v1", "Namespace", NAMESPACE)


def idle_pod(name="app", metadata=None, main=None, **spec):
    """No scheduler takes it and nothing is mounted in it, so it stays as it was made."""
    return pod(name, metadata, main, schedulerName="nobody", automountServiceAccountToken=False, **spec)


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def in_main(**fields):
    return in_pod(containers=[{"name": "app", **fields}])


def sized(name, **resources):
    return idle_pod(name, main={"resources": resources})


def writes():
    first = {"annotations": {"deployment.kubernetes.io/revision": "1"}}  # or a replacement would remove it
    yield from (post(deployment(metadata=first)), post(WEB), get(deployment("absent")), put(deployment("absent")))
    yield put(deployment(metadata=first))
    yield from (put(deployment(metadata=first, minReadySeconds=3)), put(WEB, deployment("other")))
    yield from (
        put(deployment(metadata={"resourceVersion": "1"})),
        put(deployment(metadata={"uid": "x"}), wording=False),
    )
    yield from (merge(WEB, {"metadata": {name: {"a": "b"}}}) for name in ("labels", "annotations"))
    yield from (merge(WEB, {"metadata": {"generation": 9}, "status": {"replicas": 7}}), merge(WEB, {"spec": None}))
    yield from (merge(WEB, {"metadata": {"name": "x"}}), merge(WEB, {"metadata": {"namespace": "x"}}))
    yield from (
        post(config_map(metadata={"namespace": "default"})),
        put(SETTINGS, {**SETTINGS, "apiVersion": "v2"}, wording=False),
    )
    yield from (post(SETTINGS, **DRY), get(SETTINGS), post(SETTINGS, dryRun="Some", wording=False))
    for validation in ("Strict", "Warn", "Ignore"):
        yield post(deployment("typo", replica=1), fieldValidation=validation, **DRY)
        yield strategic(WEB, {"spec": {"replica": 1}}, fieldValidation=validation, wording=False)
    secret = manifest("v1", "Secret", "login", data={"a": "YQ==", "b": "Yg=="}, stringData={"b": "é"})
    yield from (post(secret), merge(secret, {"stringData": {"c": "3"}}), apply(secret, "alice"), apply(secret, "alice"))
    budget = manifest("policy/v1", "PodDisruptionBudget", "web", spec={"selector": {"matchLabels": {"a": "b"}}})
    yield from (
        post(budget),
        put(budget, wording=False),
        strategic(budget, {"spec": {"selector": {"matchLabels": {"c": "d"}}}}),
    )
    yield from (merge(OWN, {"metadata": {"labels": None}, "spec": {"finalizers": []}}), put(service()))


def scaling():
    idle = deployment(paused=True)
    scale = manifest("autoscaling/v1", "Scale", "web", spec={"replicas": 3})
    yield from (
        apply(idle, "alice"),
        get(WEB, "scale"),
        merge(WEB, {"spec": {"replicas": 2}}, "hpa", "scale"),
        get(WEB),
    )
    yield from (
        apply(idle, "alice"),
        put(WEB, scale, "scale"),
        merge(WEB, {"spec": {"replicas": -1}}, subresource="scale"),
    )
    yield from (apply(idle, "alice", force="true"), get(deployment("absent"), "scale"))


def deletions():
    held = config_map("held", {"finalizers": ["example.com/a"]})
    yield from (post(SETTINGS), delete(SETTINGS, preconditions={"uid": "x"}, wording=False))
    yield from (
        delete(SETTINGS, preconditions={"resourceVersion": "1"}, wording=False),
        delete(SETTINGS, dryRun=["All"]),
    )
    yield from (delete(SETTINGS, propagationPolicy="Odd", wording=False), delete(SETTINGS), delete(SETTINGS))
    yield from (post(held), delete(held), delete(held), merge(held, {"metadata": {"finalizers": ["example.com/b"]}}))
    yield from (
        merge(held, {"metadata": {"deletionTimestamp": None}}),
        merge(held, {"metadata": {"finalizers": None}}),
        get(held),
    )
    yield from (post(WEB), *(delete(WEB, propagationPolicy=each, dryRun=["All"]) for each in ("Foreground", "Orphan")))
    yield from (delete(manifest("v1", "Namespace", "default")), post(idle_pod()), delete(idle_pod()), get(idle_pod()))
    yield from (
        post(service()),
        delete(service()),
        merge(WEB, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}, wording=False),
    )


def json_patches():
    patches = [
        [{"op": "replace", "path": "/data/absent", "value": "x"}],
        [{"op": "add", "path": "/metadata/finalizers/-", "value": "a.b/c~"}],
        *([{"op": "add", "path": f"/metadata/finalizers/{at}", "value": "a.b/z"}] for at in (0, 2, 3, -1, -3, -4, "x")),
        *([{"op": "remove", "path": f"/metadata/finalizers/{at}"}] for at in (0, 2, -1, -3, "-")),
        *([{"op": "replace", "path": f"/metadata/finalizers/{at}", "value": "a.b/z"}] for at in (1, 2, -1)),
        *([{"op": "test", "path": f"/data/{name}", "value": value}] for name in "az" for value in ("1", 1, None)),
        *(
            [{"op": op, "from": source, "path": "/data/b"}]
            for op in ("move", "copy")
            for source in ("/data/a", "/data/z")
        ),
        [{"op": "remove", "path": "/data/absent"}],
        [{"op": "add", "path": "/metadata/labels/a", "value": "b"}],
        [
            {"op": "add", "path": "/metadata/labels", "value": {}},
            {"op": "add", "path": "/metadata/labels/a.b~1c", "value": ""},
        ],
        *(
            [{"op": "add", "path": "/data/a", "value": 1}],
            [{"op": "odd", "path": "/data"}],
            [{"op": "remove"}],
            [],
            {},
            [1],
        ),
    ]
    yield post(config_map(metadata={"finalizers": ["a.b/x", "a.b/y"]}, a="1"))
    yield from (json_patch(SETTINGS, patch, wording=False, **DRY) for patch in patches)
    yield merge(SETTINGS, {"metadata": {"finalizers": None}})


def strategic_patches():
    volumes = [{"name": "v", "emptyDir": {}}]
    main = {
        "env": env(A=1, B=2),
        "args": ["x"],
        "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}],
    }
    patches = [
        in_pod(containers=[container("second")]),
        in_pod(containers=[container("only"), {"$patch": "replace"}]),
        in_pod(containers=[{"name": "app", "$patch": "delete"}, container("new", env=None)]),
        *(in_main(env=None), in_main(env=[]), in_main(args=["y"]), in_main(env=[{"name": "A", "value": None}])),
        in_main(ports=[{"containerPort": 53, "name": "dns"}]),
        in_main(ports=[{"containerPort": 53, "$patch": "delete"}]),
        in_main(volumeMounts=[{"mountPath": "/a", "$patch": "delete"}, {"mountPath": "/b", "name": "v"}]),
        in_pod(volumes=[{"name": "v", "$retainKeys": ["name", "secret"], "secret": {"secretName": "s"}}]),
        in_pod(nodeSelector={"$patch": "replace", "c": "d"}),
        *(
            in_pod(nodeSelector={"$patch": "delete"}),
            in_pod(affinity={"$patch": "delete"}),
            in_pod(nodeSelector={"a": None}),
        ),
        {"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}},
        {"spec": {"strategy": {"$retainKeys": ["rollingUpdate"], "type": "Recreate"}}},
        {"spec": {"strategy": {"type": "Recreate"}}},
        {"metadata": {"finalizers": ["a.b/z", "a.b/x"]}},
        {"metadata": {"$deleteFromPrimitiveList/finalizers": ["a.b/x"]}},
        {"metadata": {"$setElementOrder/finalizers": ["a.b/y", "a.b/z", "a.b/x"], "finalizers": ["a.b/z"]}},
        *({"spec": {"replicas": "two"}}, {"spec": []}, [], {}),
    ]
    yield post(
        deployment("web", {"finalizers": ["a.b/x", "a.b/y"]}, main, {"volumes": volumes, "nodeSelector": {"a": "b"}})
    )
    yield from (strategic(WEB, patch, wording=False, **DRY) for patch in patches)
    yield merge(WEB, {"metadata": {"finalizers": None}})


def random_list_orders():
    random = Random(1)
    yield post(deployment(main={"env": env(A=0, B=0, C=0, D=0, E=0)}))
    for _ in range(150):
        names = random.sample("ABCDEFGH", random.randint(1, 5))
        deleted = [
            {"name": name, "$patch": "delete"} for name in "ABCDE" if name not in names and random.random() < 0.15
        ]
        patch = {"env": env(**{name: 1 for name in names if name > "E" or random.random() < 0.6}) + deleted}
        if random.random() < 0.5:
            patch["$setElementOrder/env"] = [{"name": name} for name in names]
        yield strategic(WEB, in_main(**patch), **DRY)


def applies():
    def variables(**values):
        return deployment(main={"env": env(**values)})

    yield from (
        apply(variables(S=1, A=1), "alice"),
        apply(variables(S=2, B=2), "bob"),
        apply(variables(S=1, B=2), "bob"),
    )
    yield from (
        apply(variables(S=3, B=3, A=3), "carol"),
        apply(variables(S=3), "carol", force="true"),
        apply(WEB, "alice"),
    )
    yield from (strategic(WEB, in_main(image="myapp:v2"), "kubectl-set"), apply(WEB, "alice"), apply(WEB, ""))
    yield from (
        apply(WEB, "alice", force="true"),
        merge(WEB, {}, force="true"),
        apply(deployment(strategy={"type": "Recreate"}), "d"),
    )
    yield from (
        apply(deployment(metadata={"resourceVersion": "1"}), "alice"),
        apply(deployment(metadata={"managedFields": [{}]}), "a"),
    )
    yield from (merge(WEB, {"metadata": {"managedFields": [{}]}}), merge(WEB, {"spec": {"minReadySeconds": 1}}))
    yield from (
        post(SETTINGS),
        merge(SETTINGS, {"metadata": {"managedFields": [{}]}}),
        apply(config_map(a="2"), "alice"),
    )
    yield from (
        apply(config_map("empty"), "alice"),
        apply(config_map("empty", a="1"), "alice"),
        apply(config_map("empty"), "alice"),
    )
    yield from (
        apply(service(), "alice"),
        apply(service(ports=[{"port": 81}], type="NodePort"), "alice"),
        apply(service(), "alice"),
    )


def many_managers():
    yield post(SETTINGS)
    yield from (merge(SETTINGS, {"data": {f"key{number}": ""}}, f"manager{number:02}") for number in range(12))
    yield merge(SETTINGS, {"metadata": {"managedFields": [{"manager": "odd", "fieldsV1": {"f:data": 1}}]}})


def from_client_side_apply():
    recorded = config_map(a="1", b="1", c="1")
    yield post(config_map(metadata={"annotations": {LAST_APPLIED: json.dumps(recorded)}}, **recorded["data"]))
    yield merge(SETTINGS, {"data": {"b": "edited"}})
    yield from (apply(config_map(a="2", b="2"), by) for by in ("helm", "kubectl"))
    yield apply(config_map(metadata={"namespace": NAMESPACE}, a="2"), "kubectl")


def _random_configuration(random):
    def maybe(**options):
        return {name: random.choice(values) for name, values in options.items() if random.random() < 0.4}

    probes = [{"httpGet": {"port": 80}}, {"httpGet": {"port": 81, "path": "/up"}, "periodSeconds": 2}]
    main = maybe(
        env=[env(**{name: random.choice("01") for name in random.sample("ABCDE", random.randint(1, 3))})],
        args=[["a"], ["a", "b"]],
        readinessProbe=probes,
        ports=[[{"containerPort": 80}], [{"containerPort": 81, "name": "b"}, {"containerPort": 80, "protocol": "TCP"}]],
        resources=[{}, {"limits": {"cpu": "1"}}, {"limits": {"cpu": "2", "memory": "1Gi"}}],
    )
    pod_spec = maybe(
        nodeSelector=[{"a": "1"}, {"b": "1"}], securityContext=[{}, {"runAsUser": 5}], initContainers=[[container("i")]]
    )
    spec = maybe(minReadySeconds=[0, 1, 2], strategy=[{"rollingUpdate": {"maxSurge": 1}}, {"type": "RollingUpdate"}])
    return deployment("web", maybe(labels=[{"a": "1"}, {"a": "2", "b": "1"}]), main, pod_spec, paused=True, **spec)


def random_applies(seed):
    random = Random(seed)
    yield random.choice([post, lambda obj: apply(obj, "alice")])(_random_configuration(random))
    for _ in range(14):
        configuration, by = _random_configuration(random), random.choice(["alice", "bob", "carol"])
        if random.random() < 0.2:
            yield random.choice([strategic, merge])(WEB, configuration, by)
        else:
            yield apply(configuration, by, force=random.choice(["true", "false"]), wording=False)


def services():
    def ports(*numbers, **fields):
        return [{"name": f"p{number}", "port": number, **fields} for number in numbers]

    outside = {"type": "ExternalName", "externalName": "example.com"}
    balanced = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    yield from (
        post(service()),
        put(service(type="NodePort", ports=ports(80))),
        put(service(ports=ports(80, 81), **balanced)),
    )
    yield from (merge(service(), {"spec": {"type": "NodePort"}}), merge(service(), {"spec": {"type": "ClusterIP"}}))
    yield from (merge(service(), {"spec": {"clusterIP": "None"}}, wording=False), merge(service(), {"spec": outside}))
    yield from (post(service("alias", **outside)), put(service("alias")))
    yield post(service("fixed", type="NodePort", clusterIP="10.96.0.77", ports=ports(80, nodePort=30007)))
    yield from (
        put(service("fixed", type="NodePort", ports=ports(80))),
        post(service("fixed", clusterIP="10.96.0.77"), wording=False),
    )
    worded_differently = ({"clusterIP": "192.168.0.1"}, {"clusterIPs": ["None"]})
    for spec in (
        *({"clusterIP": "10.96.0.77"}, {"clusterIP": "nonsense"}, {"clusterIP": "None"}, *worded_differently),
        *({"clusterIP": "None", "selector": None}, {"clusterIP": "None", "type": "NodePort"}, outside),
        *({"type": "NodePort", "ports": ports(80, nodePort=number)} for number in (30007, 80, 70000)),
        *({"ipFamilyPolicy": policy} for policy in ("PreferDualStack", "RequireDualStack")),
        *({"ipFamilies": ["IPv6"]}, {"ports": ports(80, nodePort=30008)}),
        {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False},
    ):
        yield from (post(service("other", **spec), wording=spec not in worded_differently), delete(service("other")))


def pods():
    account = manifest("v1", "ServiceAccount", "puller", imagePullSecrets=[{"name": "login"}])
    yield from (
        post(idle_pod()),
        strategic(idle_pod(), {"spec": {"containers": [{"name": "app", "image": "myapp:v2"}]}}),
    )
    yield from (
        post(idle_pod("a", serviceAccountName="puller")),
        post(account),
        post(idle_pod("a", serviceAccountName="puller")),
    )
    yield from (post(idle_pod("b", priorityClassName=name), **DRY) for name in ("absent", "system-node-critical"))
    yield from (post(idle_pod("b", priority=5)), post(idle_pod("b", schedulingGates=[{"name": "wait"}])))
    yield from (
        post(idle_pod("c", tolerations=[{"operator": "Exists"}])),
        post(sized("d", limits={"cpu": 1, "memory": "1Gi"})),
    )
    yield merge(idle_pod(), {"status": {"message": "hello"}, "spec": {"hostname": "ignored"}}, subresource="status")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    yield post(manifest("v1", "PersistentVolumeClaim", "data", spec=claim))


def limit_ranges():
    each = {"default": {"cpu": "500m", "memory": "64Mi"}, "defaultRequest": {"cpu": "250m"}, "min": {"cpu": "100m"}}
    limits = [{"type": "Container", **each, "max": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}}]
    yield post(
        manifest("v1", "LimitRange", "limits", spec={"limits": [*limits, {"type": "Pod", "max": {"memory": "100Mi"}}]})
    )
    yield from (post(idle_pod()), post(sized("a", requests={"cpu": "50m"})), post(sized("a", limits={"cpu": 2})))
    yield from (post(sized("a", requests={"cpu": "600m"})), post(sized("a", limits={"memory": "200Mi"}), wording=False))
    yield post(idle_pod("b", initContainers=[container("first")]))


def quotas():
    hard = {"pods": "2", "requests.cpu": "1", "limits.memory": "1Gi", "services.nodeports": "1", "count/secrets": "0"}
    quota = manifest("v1", "ResourceQuota", "room", spec={"hard": hard})
    half = {"requests": {"cpu": "500m"}, "limits": {"memory": "512Mi"}}
    yield from (
        post(sized("a", **half)),
        post(quota),
        post(idle_pod()),
        post(sized("b", limits={"cpu": 1, "memory": "1Gi"})),
    )
    yield from (post(sized("b", **half)), post(sized("c", **half)), post(manifest("v1", "Secret", "s")))
    yield from (post(service(type="NodePort")), post(service("b")), merge(service("b"), {"spec": {"type": "NodePort"}}))
    yield from (
        get(quota),
        post(manifest("v1", "ResourceQuota", "a", spec={"hard": {"pods": "0"}, "scopes": ["BestEffort"]})),
    )


def pod_security():
    def label(**labels):
        return merge(OWN, {"metadata": {"labels": {f"pod-security.kubernetes.io/{k}": v for k, v in labels.items()}}})

    yield from (
        post(idle_pod("a", hostPID=True)),
        post(idle_pod("b", hostPID=True)),
        label(enforce="odd"),
        label(enforce="baseline"),
    )
    yield from (post(idle_pod(hostPID=True)), post(deployment(pod_spec={"hostPID": True})), label(warn="restricted"))
    yield from (post(idle_pod()), post(deployment("plain")), label(enforce="restricted"), post(idle_pod("c")))


_WRITTEN = (writes, scaling, deletions, json_patches, strategic_patches, random_list_orders, applies)
_WRITTEN += (many_managers, from_client_side_apply, services, pods, limit_ranges, quotas, pod_security)
SCENARIOS = {each.__name__: list(each()) for each in _WRITTEN}
SCENARIOS |= {f"random_applies_{seed}": list(random_applies(seed)) for seed in range(20)}

"""Scenarios of the four types of patch."""

import json
from random import Random

from tests.apiserver.exchanges import (
    DRY,
    NAMESPACE,
    SETTINGS,
    WEB,
    apply,
    json_patch,
    merge,
    post,
    strategic,
)
from tests.support.manifests import config_map, container, deployment, env, service

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def in_main(**fields):
    return in_pod(containers=[{"name": "app", **fields}])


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

    yield apply(variables(S=1, A=1), "alice")
    yield apply(variables(S=2, B=2), "bob")
    yield apply(variables(S=1, B=2), "bob")
    yield apply(variables(S=3, B=3, A=3), "carol")
    yield apply(variables(S=3), "carol", force="true")
    yield apply(WEB, "alice")
    yield strategic(WEB, in_main(image="myapp:v2"), "kubectl-set")
    yield apply(WEB, "alice")
    yield apply(WEB, "")
    yield apply(WEB, "alice", force="true")
    yield merge(WEB, {}, force="true")
    yield apply(deployment(strategy={"type": "Recreate"}), "d")
    yield apply(deployment(metadata={"resourceVersion": "1"}), "alice")
    yield apply(deployment(metadata={"managedFields": [{}]}), "a")
    yield merge(WEB, {"metadata": {"managedFields": [{}]}})
    yield merge(WEB, {"spec": {"minReadySeconds": 1}})
    yield post(SETTINGS)
    yield merge(SETTINGS, {"metadata": {"managedFields": [{}]}})
    yield apply(config_map(a="2"), "alice")
    yield apply(config_map("empty"), "alice")
    yield apply(config_map("empty", a="1"), "alice")
    yield apply(config_map("empty"), "alice")
    yield apply(service(), "alice")
    yield apply(service(ports=[{"port": 81}], type="NodePort"), "alice")
    yield apply(service(), "alice")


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


_WRITTEN = (json_patches, strategic_patches, random_list_orders, applies, many_managers, from_client_side_apply)
PATCH_SCENARIOS = {each.__name__: list(each()) for each in _WRITTEN}
PATCH_SCENARIOS |= {f"random_applies_{seed}": list(random_applies(seed)) for seed in range(20)}

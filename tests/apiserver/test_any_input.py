"""Seeded properties. FUZZ_ROUNDS=100 runs them a hundred times longer."""

import copy
import os
from functools import reduce
from random import Random

import pytest

from releve.apiserver.fieldmanager.field_sets import intersection, minus, spelled, union
from releve.apiserver.patches.json_patch import json_patch
from releve.apiserver.requests import DeleteOptions, PatchType, WriteOptions
from releve.model.errors import ApiError
from releve.model.kinds import kind_of
from releve.model.objects import Key
from releve.model.schema import message_of
from tests.support.apiserver import create, on_virtual_time, serve
from tests.support.manifests import claim, config_map, deployment, env, manifest, pod, service

SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", 1)))

RESOURCES = {"requests": {"cpu": "100m", "memory": "1Mi"}, "limits": {"cpu": "1"}}
MAIN = {"env": env(A=1, B=2), "ports": [{"containerPort": 80}], "resources": RESOURCES}
BOUNDS = [{"type": "Container", "max": {"cpu": "9"}}, {"type": "PersistentVolumeClaim", "max": {"storage": "9Gi"}}]
SUBJECTS = [
    manifest("ResourceQuota", "room", spec={"hard": {"pods": "999", "cpu": "999", "services.nodeports": "999"}}),
    manifest("LimitRange", "limits", spec={"limits": BOUNDS}),
    manifest("Namespace", "shop", {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}),
    manifest("PodDisruptionBudget", "web", spec={"selector": {}, "minAvailable": 1}),
    manifest("Secret", "login", stringData={"a": "b"}),
    manifest("ServiceAccount", "default"),
    claim(),
    manifest("StatefulSet", "db", spec=deployment()["spec"]),
    manifest(
        "HorizontalPodAutoscaler",
        "web",
        apiVersion="autoscaling/v1",
        spec={"maxReplicas": 3, "scaleTargetRef": {"kind": "Deployment", "name": "web", "apiVersion": "apps/v1"}},
    ),
    config_map(metadata={"finalizers": ["example.com/a"]}, a="1"),
    deployment(main=MAIN),
    pod(main=MAIN, nodeName="node-1", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]),
    service(type="LoadBalancer", externalTrafficPolicy="Local"),
]
SCALARS = [
    None,
    None,
    True,
    False,
    0,
    1,
    -1,
    80,
    30080,
    2**31 - 1,
    2**70,
    1.5,
    "",
    "a",
    "1",
    "é",
    "None",
    "10.96.0.9",
    "::1",
]
SCALARS += ["delete", "replace", "ExternalName", "NodePort", "Pod", "Apply", "FieldsV1", "0001-01-01T00:00:00Z", [], {}]
DIRECTIVES = ["$patch", "$retainKeys", "$setElementOrder/env", "$deleteFromPrimitiveList/finalizers", "f:a", "k:[", "."]


def junk(random, depth=2):
    if not depth or random.random() < 0.7:
        return copy.copy(random.choice(SCALARS))
    items = [junk(random, depth - 1) for _ in range(random.randint(1, 2))]
    return items if random.random() < 0.5 else {random.choice([*DIRECTIVES, "name"]): item for item in items}


def mutated(random, value, message):
    """The value with one change somewhere: often a field of its schema, so that it gets past decoding."""
    if isinstance(value, list) and value:
        index, item = random.choice(list(enumerate(value)))
        replacements = random.choice([[], [item, item], *[[mutated(random, item, message)]] * 6])
        return [*value[:index], *replacements, *value[index + 1 :]]
    if not isinstance(value, dict) or random.random() < 0.05:
        return junk(random)
    fields = message.fields if message else {}
    name = random.choice(random.choice([list(value)] * 6 + [list(fields)] * 3 + [DIRECTIVES]) or DIRECTIVES)
    if name in value and random.random() < 0.15:
        return {key: each for key, each in value.items() if key != name}
    field = fields.get(name)
    blank = [{}] if field and field.repeated else {} if field and field.message else None
    return {**value, name: mutated(random, value.get(name, blank), field and field.message)}


def operations(random, value):
    def pointer():
        path, inner = "", value
        while inner and isinstance(inner, dict | list) and random.random() < 0.85:
            step = random.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            path, inner = f"{path}/{step}", inner[step]
        return random.choice([path] * 8 + [path + "/-", path + "/-1", junk(random)])

    kinds = ["add", "remove", "replace", "move", "copy", "test", junk(random)]
    return [
        {"op": random.choice(kinds), "path": pointer(), "from": pointer(), "value": junk(random)}
        for _ in range(random.randint(1, 2))
    ]


def some_request(random, server, subject):
    kind = kind_of(subject)
    key = Key("default" if kind.namespaced else "", subject["metadata"]["name"])
    body = random.choice([subject, server.get(kind, key)])
    edits = operations(random, body)
    for _ in range(random.randint(1, 3)):
        body = mutated(random, body, message_of(kind))
    options = WriteOptions(random.choice(["", "", "", *kind.subresources]), field_manager=random.choice("ab"))
    if options.subresource == "scale":
        body = mutated(random, server.get(kind, key, "scale"), None)
    verb = random.choice([*PatchType, "create", "update", "delete"])
    if verb == "create":
        renamed = mutated(random, {**subject, "metadata": {"generateName": "more-"}}, message_of(kind))
        return lambda: server.create(kind, key.namespace, renamed, WriteOptions(dry_run=True)), renamed
    if verb == "delete":
        how = mutated(random, {"gracePeriodSeconds": 1, "preconditions": {}, "propagationPolicy": "Orphan"}, None)
        return lambda: server.delete(kind, key, DeleteOptions.parse({"dryRun": "All"}, how)), how
    if verb == "update":
        return lambda: server.update(kind, key, body, options), body
    body = edits if verb is PatchType.JSON else body
    return lambda: server.patch(kind, key, verb, body, options), body


@pytest.mark.parametrize("seed", SEEDS)
@on_virtual_time
async def test_any_write_gives_a_result_or_a_4xx_and_changes_nothing_that_is_shared(seed):
    random, accepted = Random(seed), 0
    for _ in range(5):
        server = await serve()
        for subject in SUBJECTS:
            await create(server, subject)
        for _ in range(500):
            subject = random.choice(SUBJECTS + SUBJECTS[-3:] * 3)
            send, body = some_request(random, server, subject)
            shared = [body, server.local.list(kind_of(subject))]
            before = copy.deepcopy(shared)
            try:
                await send()
                accepted += 1
            except ApiError as error:
                assert 400 <= error.code < 500
            assert shared == before
    assert accepted > 250


@pytest.mark.parametrize("seed", SEEDS)
def test_sets_of_fields_behave_as_sets(seed):
    random = Random(seed)

    def some_fields():
        paths = [random.choices("ab", k=random.randint(1, 3)) for _ in range(random.randint(0, 6))]
        trees = [reduce(lambda below, name: {f"f:{name}": below}, reversed(path), {}) for path in paths]
        return reduce(union, trees, None), {"." + ".".join(path) for path in paths}

    for _ in range(500):
        (one, ones), (other, others) = some_fields(), some_fields()
        for operation, expected in ((union, ones | others), (minus, ones - others), (intersection, ones & others)):
            assert list(spelled(operation(one, other))) == sorted(expected)


@pytest.mark.parametrize(
    ("operations", "why"),
    [
        ([{"op": "copy", "from": "/a", "path": f"/a/{n}"} for n in range(60)], "copies or moves more than"),
        ([{"op": "add", "path": "/a" * n, "value": {}} for n in range(1, 200)], "nested more than"),
        ([{"op": "test", "path": "/a"}] * 10_001, "maximum operations"),
    ],
)
def test_a_json_patch_past_a_limit_is_refused(operations, why):
    with pytest.raises(ApiError, match=why):
        json_patch({"a": {"text": "x" * 100}}, operations)

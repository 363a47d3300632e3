"""Whatever a definition or an object holds, the server stores it or refuses it with a Status."""

from contextlib import suppress
from random import Random

from releve.apiserver.requests import PatchType, WriteOptions
from releve.model.errors import ApiError
from releve.model.kinds import DEFINITION
from releve.model.objects import Key
from tests.support.control_plane import on_control_plane
from tests.support.definitions import ANYTHING, INTEGER, STRING, definition, fields, version
from tests.support.manifests import manifest

SCALARS = (None, True, 0, -1, 1.5, 2**70, "", "a", "map", "set", "object", "array", "atomic", "date-time", "(")
KEYWORDS = (
    *("type", "default", "enum", "required", "nullable", "items", "properties", "additionalProperties", "format"),
    *("pattern", "minimum", "exclusiveMinimum", "multipleOf", "maxItems", "minProperties", "not", "oneOf", "allOf"),
    *(
        f"x-kubernetes-{name}"
        for name in ("list-type", "list-map-keys", "map-type", "int-or-string", "embedded-resource")
    ),
)
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]}
SCALE = {"specReplicasPath": ".spec.a", "statusReplicasPath": ".status.a", "labelSelectorPath": ".status.b"}


def any_value(random, depth=3):
    shape = random.randrange(3) if depth else 0
    parts = [any_value(random, depth - 1) for _ in range(random.randrange(3))] if shape else []
    return (random.choice(SCALARS), parts, dict(zip("ab", parts, strict=False)))[shape]


def any_schema(random, depth=2):
    choices = [STRING, INTEGER, ANYTHING]
    if depth:
        a, b = any_schema(random, depth - 1), any_schema(random, depth - 1)
        choices += [fields(a=a, b=b), {"type": "object", "additionalProperties": a}, {"type": "array", "items": a}]
        choices += [{"type": "array", "items": fields(a=a)} | KEYED]
    stray = {random.choice(KEYWORDS): any_value(random, 1)} if random.random() < 0.2 else {}
    return random.choice(choices) | stray


@on_control_plane
async def test_no_schema_and_no_object_makes_the_server_fail(plane):
    random, written = Random(0), 0
    for _ in range(150):
        schema = fields(spec=any_schema(random), status=any_schema(random))
        with suppress(ApiError):
            await plane.create(definition(version(schema=schema, subresources={"status": {}, "scale": SCALE})))
        if not (kind := plane.server.custom_kinds.get(("example.com/v1", "widgets"))):
            continue
        with suppress(ApiError):  # or most of what follows would find no object to change
            await plane.server.create(
                kind, "default", manifest(kind.name, "a", apiVersion=kind.api_version), WriteOptions()
            )
        for _ in range(20):
            subresource = random.choice(["", "", "status", "scale"])
            body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "a"}}
            body |= {"spec": any_value(random), "status": any_value(random)}
            body = {"spec": {"replicas": 2}} if subresource == "scale" else body
            options = WriteOptions(subresource, field_manager=random.choice("xy"))
            with suppress(ApiError):
                how = random.choice([PatchType.APPLY, PatchType.MERGE])
                await plane.server.patch(kind, Key("default", "a"), how, body, options)
                written += 1
        await plane.delete(DEFINITION, kind.resource)
    assert written > 100

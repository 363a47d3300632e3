"""Custom resources. Each scenario has a group of its own, named after its namespace."""

from tests.apiserver.exchanges import DRY, NAMESPACE, apply, delete, get, json_patch, merge, post, put, strategic
from tests.support import definitions
from tests.support.definitions import ANYTHING, INTEGER, STRING, fields, version
from tests.support.manifests import manifest

GROUP = f"{NAMESPACE}.example.com"
STATUS = {"status": {}}


def definition(*versions, **more):
    return definitions.definition(*versions, **{"group": GROUP} | more)


def widget(name="one", metadata=None, at="v1", **parts):
    return manifest("Widget", name, metadata, apiVersion=f"{GROUP}/{at}", **parts)


def listed(items, **facts):
    return {"type": "array", "items": items} | {f"x-kubernetes-{name.replace('_', '-')}": facts[name] for name in facts}


PORTS = listed(
    fields(name=STRING, port=INTEGER, protocol=STRING | {"default": "TCP"}) | {"required": ["name"]},
    list_type="map",
    list_map_keys=["name", "protocol"],
)


def custom_pruning_and_defaults():
    spec = fields(
        size=INTEGER | {"default": 2},
        note=STRING | {"nullable": True, "default": "none"},
        plain=STRING,
        limits=fields(cpu=INTEGER | {"default": 1}) | {"default": {}},
        absent=fields(cpu=INTEGER | {"default": 1}),
        free=ANYTHING | fields(strict=fields(known=STRING)),
        by_name={"type": "object", "additionalProperties": fields(on={"type": "boolean", "default": True})},
        ports=PORTS,
        template=ANYTHING | {"x-kubernetes-embedded-resource": True},
    )
    yield post(definition(version(schema=fields(spec=spec))))
    yield post(widget("bare"))
    yield post(widget("empty", spec={}))
    yield post(widget("nulls", spec={"size": None, "note": None, "plain": None}))
    yield post(widget("zeros", spec={"size": 0, "note": "", "ports": []}))
    yield post(widget("nested", spec={"by_name": {"a": {}}, "ports": [{"name": "web"}]}))
    yield post(widget("free", spec={"free": {"a": {"b": [None]}, "strict": {"known": "x", "other": 1}}}))
    yield post(widget("embeds", spec={"template": {"apiVersion": "v1", "kind": "Pod", "spec": {"a": 1}}}))
    yield post(widget("embeds", spec={"template": {"spec": {}}}), wording=False, **DRY)
    for validation in ("Strict", "Warn", "Ignore"):
        yield post(widget(spec={"colour": "red", "ports": [{"name": "a", "x": 1}]}), fieldValidation=validation, **DRY)
    yield post(widget(metadata={"typo": 1}), **DRY)
    yield post(widget(metadata={"labels": {"a": 1}}), wording=False)
    yield post(widget("Bad_Name"))


def custom_validation():
    cases = {
        "integer": (INTEGER, ["1", 1.5, True, [], 1]),
        "low": (INTEGER | {"minimum": 1, "maximum": 3}, [0, 4]),
        "open": (INTEGER | {"minimum": 1, "exclusiveMinimum": True}, [1]),
        "even": (INTEGER | {"multipleOf": 2}, [3]),
        "text": (STRING | {"minLength": 2, "maxLength": 3}, ["a", "abcd", "ééé"]),
        "word": (STRING | {"pattern": r"^\p{L}[[:digit:]]$"}, ["é1", "11", "a1\n"]),
        "choice": (STRING | {"enum": ["a", "b"]}, ["c"]),
        "when": (STRING | {"format": "date-time"}, ["today", "2025-01-01T00:00:00Z"]),
        "host": (STRING | {"format": "ipv4"}, ["1.2.3", "1.2.3.4"]),
        "port": ({"x-kubernetes-int-or-string": True}, [1, "a", {}]),
        "few": (listed(STRING) | {"minItems": 1, "maxItems": 2}, [[], ["a", "b", "c"], [1], [None]]),
        "tags": (listed(STRING, list_type="set"), [["a", "a"]]),
        "ports": (PORTS, [[{"name": "a"}, {"name": "a", "port": 1}], [{"port": 1}], "text"]),
        "pair": (fields(a=STRING, b=STRING) | {"required": ["a", "b"]}, [{}, [1]]),
    }
    either = fields(a=STRING, b=STRING) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}
    spec = fields(either=either, **{name: schema for name, (schema, _) in cases.items()})
    yield post(definition(version(schema=fields(spec=spec))))
    for name, (_, values) in cases.items():
        yield from (post(widget(spec={name: value}), **DRY) for value in values)
    yield from (post(widget(spec={"either": each}), False, **DRY) for each in ({}, {"a": ""}, {"a": "", "b": ""}))


def custom_formats():
    uuid = "123e4567-e89b-42d3-a456-426614174000"
    texts = {
        "bsonobjectid": ["507f1f77bcf86cd799439011", "507f"],
        "datetime": ["2025-01-01T00:00:00.5+01:00", "2025-01-01", "2025-01-01T00:00:00"],
        "duration": ["1h30m", "1.5s", "0", "3 days", "2wk", "5", "soon", "5x", "", "P1D"],
        "hexcolor": ["#fff", "a0b1c2", "#ffff"],
        "hostname": ["web", "a-b.example.com", "é.fr", "a.b", "a b", "-a.com", "*.example.com", "1.2.3.4", ""],
        "k8s-long-name": ["a.b", "A"],
        "k8s-short-name": ["a", "a.b"],
        "mac": ["00:1a:2b:3c:4d:5e", "001a.2b3c.4d5e", "00:1a", "00:1a-2b:3c:4d:5e"],
        "uuid": [uuid, uuid.replace("-", ""), f"{{{uuid}}}"],
        "uuid3": [uuid],
        "uuid4": [uuid, uuid.replace("-a", "-c")],
        "unheard-of": ["a"],
    }
    cases = {name: (STRING | {"format": name}, values) for name, values in texts.items()}
    cases["tenths"] = ({"type": "number", "multipleOf": 0.1}, [0.3, 0.7, 1.1, 0.35])
    cases["int32"] = (INTEGER | {"format": "int32"}, [2**31 - 1, 2**31])
    yield post(definition(version(schema=fields(spec=fields(**{name: schema for name, (schema, _) in cases.items()})))))
    for name, (_, values) in cases.items():
        yield from (post(widget(spec={name: value}), **DRY) for value in values)


def custom_subresources():
    scale = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.pods",
    }
    schema = fields(spec=fields(size=INTEGER), status=fields(size=INTEGER, pods=STRING))
    yield post(definition(version(schema=schema, subresources=STATUS | {"scale": scale})))
    one = widget(spec={"size": 1}, status={"size": 5})
    yield post(one)
    yield put(one, wording=False)
    yield merge(one, {"status": {"size": 5}})
    both = {"metadata": {"labels": {"a": "b"}}, "spec": {"size": 9}, "status": {"size": 3, "pods": "app=web"}}
    yield merge(one, both, subresource="status")
    yield merge(one, {"status": {"size": "x"}}, subresource="status", wording=False)
    yield get(one, "scale")
    yield merge(one, {"spec": {"replicas": 4}}, subresource="scale", by="scaler")
    yield merge(one, {"spec": {"size": -1}}, wording=False)
    yield merge(one, {"metadata": {"labels": {"a": "b"}}})
    yield json_patch(one, [{"op": "replace", "path": "/spec/size", "value": 7}])
    yield strategic(one, {"spec": {"size": 2}})
    yield merge(one, {"status": None}, subresource="status")
    yield merge(one, {"metadata": {"finalizers": ["example.com/hold"]}})
    yield delete(one)
    yield merge(one, {"metadata": {"finalizers": None}})
    yield get(one)


def custom_apply():
    atomic = fields(a=INTEGER, b=INTEGER) | {"x-kubernetes-map-type": "atomic"}
    spec = fields(ports=PORTS, tags=listed(STRING, list_type="set"), args=listed(STRING), whole=atomic, free=ANYTHING)
    yield post(definition(version(schema=fields(spec=spec))))
    first = {"ports": [{"name": "a", "port": 1}], "tags": ["a"], "args": ["a"], "whole": {"a": 1}}
    yield apply(widget(spec=first), "alice")
    yield apply(widget(spec={"ports": [{"name": "b"}], "tags": ["b"]}), "bob")
    yield apply(widget(spec={"args": ["b"], "whole": {"b": 1}}), "carol")
    yield apply(widget(spec={"args": ["b"]}), "carol", force="true")
    yield apply(widget(spec={"tags": ["c"]}), "alice")
    yield apply(widget("two", spec={"free": {"a": {"b": 1}, "c": [1]}}), "alice")
    yield apply(widget("two", spec={"free": {"a": {"d": 1}}}), "bob")
    yield apply(widget("two", spec={"free": {"c": [2]}}), "bob")
    yield apply(widget("two", spec={"free": {"c": [1]}}), "alice")


def custom_versions():
    newer = fields(spec=fields(size=INTEGER), status=fields(state=STRING))
    older = version("v1beta1", newer, deprecated=True)
    yield post(crd := definition(version(schema=newer), older))
    yield post(widget("older", at="v1beta1", spec={"size": 1}))
    yield get(widget("older"))
    yield post(widget(spec={"size": 1}, status={"state": "a"}))
    yield merge(widget(), {"status": {"state": "b"}}, by="creator")
    stricter = fields(spec=fields(size=INTEGER | {"minimum": 5}, colour=STRING | {"default": "red"}), status=ANYTHING)
    yield merge(crd, {"spec": {"versions": [version(schema=stricter)]}})
    yield get(widget())
    yield merge(widget(), {"metadata": {"labels": {"a": "b"}}})
    yield merge(widget(), {"spec": {"size": 2}})
    yield merge(crd, {"spec": {"scope": "Cluster"}})
    yield merge(crd, {"spec": {"versions": [version("v2", storage=True)]}}, wording=False)
    yield delete(widget())


def invalid_definitions():
    def refused(crd):
        return post(crd, wording=False, **DRY)

    yield post(definition() | {"metadata": {"name": "other.example.com"}}, **DRY)
    yield from (refused(definition(group=group)) for group in ("nodot", "mine.k8s.io"))
    yield from map(refused, (definition(scope="Global"), definition(version("v2")), definition(version(), version())))
    yield refused(definition({"name": "v1", "served": True, "storage": True}))
    yield refused(definition(version(additionalPrinterColumns=[{"name": "A", "type": "text", "jsonPath": ".a"}])))
    yield refused(definition(version(schema=STRING)))
    for part in (
        *({}, {"type": "text"}, {"type": "array"}, STRING | {"$ref": "#/other"}, STRING | {"pattern": "(?=a)"}),
        *(INTEGER | {"default": "a"}, fields(a=STRING) | {"default": {"b": 1}}, listed(STRING, list_type="map")),
        *(listed(STRING) | {"uniqueItems": True}, fields(a=STRING) | {"additionalProperties": STRING}),
    ):
        yield refused(definition(version(schema=fields(spec=part))))


CUSTOM_SCENARIOS = (
    *(custom_pruning_and_defaults, custom_validation, custom_subresources, custom_apply, custom_versions),
    *(custom_formats, invalid_definitions),
)

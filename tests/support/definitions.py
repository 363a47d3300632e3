"""CustomResourceDefinitions and their objects, in few words."""

import asyncio

from releve.apiserver.requests import WriteOptions
from releve.model.kinds import DEFINITION
from tests.support.manifests import manifest

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def fields(**properties):
    return {"type": "object", "properties": properties}


def version(name="v1", schema=ANYTHING, **more):
    return {"name": name, "served": True, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}, **more}


def definition(*versions, kind="Widget", group="example.com", **spec):
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": list(versions or [version()]), **spec}
    name = f"{spec['names']['plural']}.{group}"
    return manifest("CustomResourceDefinition", name, spec=spec)


async def scalable_widget(server, size):
    """Defines a kind with a scale subresource, on the virtual clock. Returns it, and its object `web`."""
    paths = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.pods",
    }
    await server.create(DEFINITION, "", definition(version(subresources={"scale": paths})), WriteOptions())
    await asyncio.sleep(1)
    widget = manifest("Widget", "web", apiVersion="example.com/v1", spec={"size": size})
    kind = server.local.kind_of(widget)
    return kind, (await server.create(kind, "default", widget, WriteOptions())).object

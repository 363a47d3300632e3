"""What a cluster runs now of a release, as manifests that another cluster would take."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Any

from releve.client.api import Client
from releve.client.kubeconfig import Target
from releve.failure import Failure
from releve.model.annotations import RESTARTED_AT, RESTARTED_FOR
from releve.model.errors import ApiError
from releve.model.kinds import CONFIG_MAP, INGRESS, SERVICE, Kind
from releve.model.manifests import Manifest, Origin, parse_manifests
from releve.model.objects import Key, key_of
from releve.model.paths import value_at
from releve.model.services import pod_selector
from releve.model.storage import SELECTED_NODE
from releve.model.types.meta import Json
from releve.model.workloads import pod_labels
from releve.release.apply import content_of
from releve.release.hooks import hook_of
from releve.release.references import configuration_of
from releve.release.sources.helm import HELM, Chart, environment_for
from releve.release.sources.programs import output_of
from releve.release.sources.request import Sources
from releve.release.workloads import ROLLED

_ESSENTIAL: tuple[Kind[Any], ...] = (*ROLLED, SERVICE)
_JOB_LABELS = [prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")]
_BINDING = (
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    SELECTED_NODE,
)
_RESTARTS = [("spec", "template", "metadata", "annotations", key) for key in (RESTARTED_AT, RESTARTED_FOR)]

# What a cluster fills in, by kind. Unless the new manifest sets it too, it is no difference between the two.
_ASSIGNED: dict[str, Sequence[Sequence[str]]] = {
    "Service": [("spec", name) for name in ("clusterIP", "clusterIPs", "ipFamilies", "healthCheckNodePort")],
    "ServiceAccount": [("secrets",)],
    "PersistentVolumeClaim": [
        *(("spec", name) for name in ("volumeName", "storageClassName")),
        *(("metadata", "annotations", name) for name in _BINDING),
    ],
    "Pod": [("spec", "nodeName")],
    "Job": [("spec", "selector"), *(("spec", "template", "metadata", "labels", name) for name in _JOB_LABELS)],
    **{kind.name: _RESTARTS for kind in ROLLED},
}


def read_live(target: Target, new: Sources) -> Sources:
    async def read() -> Sources:
        async with Client(target) as client:
            return await live_counterparts(client, new)

    return asyncio.run(read())


async def live_counterparts(client: Client, new: Sources, with_hooks: bool = True) -> Sources:
    """Each object of `new` that exists, and what runs as a part of it under a name that `new` no longer has."""
    live = _Live(client)
    try:
        for manifest in new.manifests:
            await live.add_counterpart(manifest.object)
        await live.add_former_parts(new.charts)
    except ApiError as error:
        raise Failure(f"cannot read what runs in {client.target.context}: {error.message}") from None

    def origin_of(obj: Json) -> Origin:
        """Helm deletes what is its own once the chart no longer has it."""
        is_helms = any(_belongs_to(obj, chart) for chart in new.charts)
        return Origin(HELM if is_helms else "the cluster", client.target.context)

    manifests = [
        replace(manifest, origin=origin_of(obj))
        for (kind, key), obj in live.objects.items()
        for manifest in parse_manifests(json.dumps(obj, indent=2), f"live:{kind.resource}/{key.name}")
    ]
    if not manifests:
        live.notes.append(f"None of the release runs in {client.target.context}, namespace {client.target.namespace}.")
    for chart in new.charts if with_hooks else ():
        if any(_belongs_to(obj, chart) for obj in live.objects.values()):
            manifests += live.hooks_of(chart)
    return Sources(manifests, notes=live.notes)


class _Live:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.objects: dict[tuple[Kind[Any], Key], Json] = {}
        self.notes: list[str] = []

    async def add_counterpart(self, wanted: Json) -> None:
        name = value_at(wanted, ("metadata", "name"))
        if hook_of(wanted) or not (name and isinstance(name, str)):
            return  # what a hook leaves behind is not a part of the release
        if await self._client.kind_for(wanted):
            await self._add_named(*await self._client.locate(wanted), wanted)

    async def add_former_parts(self, charts: Sequence[Chart]) -> None:
        """What Helm installed, what the release's Services select, and the ConfigMaps that those use."""
        services = [obj for (kind, _), obj in self.objects.items() if kind is SERVICE]
        namespaces = [*(key_of(each).namespace for each in services), *(chart.namespace for chart in charts)]
        async for kind, obj in self._neighbours(namespaces, [*_ESSENTIAL, INGRESS] if charts else _ESSENTIAL):
            is_part = any(_belongs_to(obj, each) for each in charts) or any(_selects(each, obj) for each in services)
            if is_part and not obj["metadata"].get("ownerReferences"):
                self.objects.setdefault((kind, key_of(obj)), _as_manifest(kind, obj, {}))
        for key in list(self._config_maps_in_use()):
            if (CONFIG_MAP, key) not in self.objects:
                await self._add_named(CONFIG_MAP, key, {})

    def hooks_of(self, chart: Chart) -> list[Manifest]:
        """The hooks of the revision that runs, which only Helm's record holds."""
        command = ["helm", "get", "hooks", f"--namespace={chart.namespace}", "--", chart.release]
        try:
            hooks = output_of(command, f"read the hooks of {chart.release}", environment_for(self._client.target))
        except Failure as failure:
            self.notes.append(f"The old side goes without hooks: {failure}")
            return []
        return [replace(each, file=f"live:{each.file}") for each in chart.parse(hooks)]

    async def _add_named(self, kind: Kind[Any], key: Key, wanted: Json) -> None:
        try:
            if found := await self._client.find(kind, key):
                self.objects[kind, key] = _as_manifest(kind, found, wanted)
        except ApiError as error:
            if error.code != 403 or kind in _ESSENTIAL:
                raise
            self.notes.append(f"{kind.name} {key.name} may not be read, so it is taken as unchanged.")
            if wanted:
                self.objects[kind, key] = wanted

    async def _neighbours(
        self, namespaces: Sequence[str], kinds: Sequence[Kind[Any]]
    ) -> AsyncIterator[tuple[Kind[Any], Json]]:
        for namespace in dict.fromkeys(namespaces):
            for kind in kinds:
                try:
                    for obj in await self._client.list(kind, namespace):
                        yield kind, obj
                except ApiError as error:
                    if error.code != 403:
                        raise
                    self.notes.append(f"{kind.plural} in {namespace} may not be listed: a renamed one is not seen.")

    def _config_maps_in_use(self) -> Iterator[Key]:
        """Secrets that the release does not name stay where they are."""
        for (kind, key), obj in self.objects.items():
            if kind in ROLLED:
                yield from (Key(key.namespace, name) for of, name in configuration_of(obj) if of is CONFIG_MAP)


def _belongs_to(obj: Json, chart: Chart) -> bool:
    annotations = obj["metadata"].get("annotations") or {}
    owner = annotations.get("meta.helm.sh/release-namespace"), annotations.get("meta.helm.sh/release-name")
    return owner == (chart.namespace, chart.release)


def _selects(service: Json, workload: Json) -> bool:
    is_beside = key_of(service).namespace == key_of(workload).namespace
    return is_beside and pod_selector(service).matches(pod_labels(workload))


def _as_manifest(kind: Kind[Any], live: Json, wanted: Json) -> Json:
    obj = {"apiVersion": kind.api_version, "kind": kind.name} | content_of(live)  # a list's items name no kind
    for *parents, name in [("metadata", "ownerReferences"), ("metadata", "finalizers"), *_ASSIGNED.get(kind.name, ())]:
        holder = value_at(obj, tuple(parents)) or {}
        is_headless = holder.get(name) == "None"  # which no cluster chooses
        if value_at(wanted, (*parents, name)) is None and not is_headless:
            holder.pop(name, None)
    return obj

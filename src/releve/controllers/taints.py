"""Taints and tolerations, and the taint that mirrors a cordon."""

import math
from collections.abc import Sequence

from releve.model.kinds import NODE
from releve.model.objects import Key, timestamp
from releve.model.types.cluster import Node, NodeSpec
from releve.model.types.meta import Json
from releve.reconcile.context import Context
from releve.reconcile.queue import WorkQueue, waking

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def taints_of(node: Node, *effects: str) -> list[Json]:
    return [each for each in node.get("spec", {}).get("taints", ()) if each["effect"] in effects]


def tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("effect") in (None, taint["effect"])
        and toleration.get("key") in (None, taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value"))
    )


def untolerated(taints: Sequence[Json], tolerations: Sequence[Json]) -> list[Json]:
    return [taint for taint in taints if not any(tolerates(each, taint) for each in tolerations)]


def tolerated_for(taints: Sequence[Json], tolerations: Sequence[Json]) -> float:
    """How many seconds a pod may stay under NoExecute taints. The first toleration that fits a taint counts."""
    limits = (
        next((each.get("tolerationSeconds", math.inf) for each in tolerations if tolerates(each, taint)), 0)
        for taint in taints
    )
    return float(min(limits, default=math.inf))


def with_cordon_taint(node: Node, now: float) -> Node:
    spec: NodeSpec = {**node.get("spec", {})}
    taints = spec.pop("taints", [])
    others = [each for each in taints if not CORDON.items() <= each.items()]
    if spec.get("unschedulable", False) == (others != taints):
        return node
    if wanted := [*others, CORDON | {"timeAdded": timestamp(now)}] if spec.get("unschedulable") else others:
        spec["taints"] = wanted
    return {**node, "spec": spec}


class CordonController:
    def __init__(self, context: Context) -> None:
        self._api, self._now = context.api, context.now
        self.queue = WorkQueue("cordon", self._sync)
        self._api.watch(NODE, waking(self.queue.add))

    async def _sync(self, key: Key) -> None:
        if (node := self._api.get(NODE, key)) and (wanted := with_cordon_taint(node, self._now())) != node:
            await self._api.update(wanted)

"""Removes the pods whose node has gone, or has a NoExecute taint. No budget is asked."""

import math

from releve.controllers.taints import taints_of, tolerated_for
from releve.model.kinds import NODE, POD
from releve.model.objects import Key, condition, is_terminating, key_of, moment_of
from releve.model.pods import is_finished
from releve.model.types.cluster import Node
from releve.model.types.pod import Pod
from releve.reconcile.conditions import with_condition
from releve.reconcile.context import Context
from releve.reconcile.queue import WorkQueue

# A ReplicaSet whose template names such a node makes a new pod for each that goes, and these waits slow that loop.
WAIT_FOR_NODE = 40
WAIT_UNDER_TAINT = 1
BURIAL = "DeletionByPodGC"


class DisplacementController:
    def __init__(self, context: Context) -> None:
        self._api, self._events, self._now = context.api, context.events, context.now
        self.queue = WorkQueue("displacement", self._sync)
        self._lost: set[str] = set()  # UIDs of the pods that were on a node when it went
        self._tainted_since: dict[str, float] = {}
        self._api.watch(NODE, self._node_changed)
        self._api.watch(POD, self._pod_changed)

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        name, taints = (after or before or {})["metadata"]["name"], taints_of(after or {}, "NoExecute")
        if taints:
            self._tainted_since.setdefault(name, self._now())
        else:
            self._tainted_since.pop(name, None)
        if before and (not after or taints != taints_of(before, "NoExecute")):
            for pod in self._api.list(POD):
                if pod["spec"].get("nodeName") == name:
                    self.queue.add(key_of(pod))
                    if not after:
                        self._lost.add(pod["metadata"]["uid"])

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if after and "nodeName" in after["spec"] and not (before and before["spec"] == after["spec"]):
            self.queue.add(key_of(after))
        if before and not after:
            self._lost.discard(before["metadata"]["uid"])

    async def _sync(self, key: Key) -> float | None:
        pod = self._api.get(POD, key)
        if not pod or "nodeName" not in pod["spec"]:
            return None
        name, created = pod["spec"]["nodeName"], moment_of(pod["metadata"]["creationTimestamp"])
        node = self._api.get(NODE, Key("", name))
        # A burial that a restart of control cut short goes on, even if the node has come back since.
        lost = pod["metadata"]["uid"] in self._lost or condition(pod, "DisruptionTarget").get("reason") == BURIAL
        if lost or not node:
            remove, due = self._bury, 0.0 if lost else created + WAIT_FOR_NODE
        elif name in self._tainted_since and not is_terminating(pod):
            stay = tolerated_for(taints_of(node, "NoExecute"), pod["spec"].get("tolerations", ()))
            remove, due = self._evict, max(max(created, self._tainted_since[name]) + stay, created + WAIT_UNDER_TAINT)
        else:
            return None
        if (wait := due - self._now()) > 0:
            return wait if wait < math.inf else None
        await remove(pod)
        return None

    async def _bury(self, pod: Pod) -> None:
        if not is_finished(pod):
            failed: Pod = {**pod, "status": {**pod.get("status", {}), "phase": "Failed"}}
            failed = with_condition(failed, {"type": "Ready", "status": "False", "reason": "PodFailed"}, self._now())
            await self._mark(failed, BURIAL, "PodGC: node no longer exists")
        await self._api.delete(pod, grace=0)

    async def _evict(self, pod: Pod) -> None:
        await self._mark(pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
        message = f"Marking for deletion Pod {key_of(pod)}"
        self._events.normal("taint-eviction-controller", pod, "TaintManagerEviction", message)
        await self._api.delete(pod)

    async def _mark(self, pod: Pod, reason: str, message: str) -> None:
        marked = with_condition(
            pod,
            {"type": "DisruptionTarget", "status": "True", "lastProbeTime": None, "reason": reason, "message": message},
            self._now(),
        )
        await self._api.update_status(marked)

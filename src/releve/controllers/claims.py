"""A claim is bound at once: its volume is a folder that the node makes when a pod first mounts it."""

from releve.model.kinds import CLAIM
from releve.model.objects import Key, is_terminating
from releve.model.types.pod import PersistentVolumeClaim
from releve.reconcile.api import Api
from releve.reconcile.queue import WorkQueue, waking


def bound(claim: PersistentVolumeClaim) -> PersistentVolumeClaim:
    spec = claim["spec"]
    capacity = {"storage": spec["resources"]["requests"]["storage"]}
    return {
        **claim,
        "spec": {"volumeName": f"pvc-{claim['metadata']['uid']}"} | spec,
        "status": {"phase": "Bound", "accessModes": spec["accessModes"], "capacity": capacity},
    }


class ClaimController:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.queue = WorkQueue("claim", self._sync)
        api.watch(CLAIM, waking(self.queue.add))

    async def _sync(self, key: Key) -> None:
        claim = self._api.get(CLAIM, key)
        if claim and not is_terminating(claim) and (wanted := bound(claim)) != claim:
            await (self._api.update_status if wanted["spec"] == claim["spec"] else self._api.update)(wanted)

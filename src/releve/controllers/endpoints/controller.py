"""Keeps the EndpointSlices of each Service that has a selector."""

from msgspec import Struct

from releve.controllers.endpoints.slices import Member, SliceAssignment, SliceContents, member, slice_labels
from releve.model.kinds import ENDPOINT_SLICE, NODE, SERVICE
from releve.model.objects import Key, is_terminating
from releve.model.selectors import Selector
from releve.model.services import pod_selector, selects_pods, service_of
from releve.model.types.cluster import Node
from releve.model.types.pod import Pod
from releve.model.types.service import EndpointSlice, Service
from releve.reconcile.api import Api
from releve.reconcile.queue import WorkQueue, waking
from releve.reconcile.selection import PodFeed
from releve.reconcile.writes import together


class _Memo(Struct, frozen=True):
    """What spares a pass from reading every pod. It is made again whenever it may be wrong."""

    service: Service
    layout: SliceAssignment
    changed: dict[str, Pod | None]


def slices_of(api: Api, service: Key) -> list[EndpointSlice]:
    found = api.list(ENDPOINT_SLICE, service.namespace, Selector.equal_to(slice_labels(service.name)))
    return [each for each in found if not is_terminating(each)]


class EndpointSliceController:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.queue = WorkQueue("endpointslice", self._sync)
        self._memos: dict[Key, _Memo] = {}
        self._pods = PodFeed(api, self.queue.add)
        api.watch(SERVICE, waking(self.queue.add))
        api.watch(ENDPOINT_SLICE, self._slice_changed)
        api.watch(NODE, self._node_changed)

    def _slice_changed(self, before: EndpointSlice | None, after: EndpointSlice | None) -> None:
        for piece in filter(None, (before, after)):
            if key := service_of(piece):
                self.queue.add(key)

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if not (before and after and before["metadata"].get("labels") == after["metadata"].get("labels")):
            for key in self._memos:
                self.queue.add(key)
            self._memos.clear()

    async def _sync(self, key: Key) -> None:
        service, stored = self._api.get(SERVICE, key), slices_of(self._api, key)
        if not service or not selects_pods(service) or is_terminating(service):
            self._memos.pop(key, None)
            self._pods.unfollow(key)
            return  # as on Kubernetes, only the garbage collector removes the slices
        memo = self._memos.get(key)
        if not memo or memo.service is not service or not _describes(memo.layout, stored):
            memo = self._memos[key] = self._start_over(key, service, stored)
        changes = {name: self._member(service, pod) for name, pod in memo.changed.items()}
        memo.changed.clear()
        written, emptied = memo.layout.arrange(changes)
        try:
            await together(self._write(service, contents) for contents in written)
            await together(self._api.delete(contents.stored) for contents in emptied if contents.stored)
        except Exception:
            self._memos.pop(key, None)
            raise

    def _start_over(self, key: Key, service: Service, stored: list[EndpointSlice]) -> _Memo:
        layout = SliceAssignment(stored)
        changed: dict[str, Pod | None] = dict.fromkeys(layout.listed)
        self._pods.follow(key, pod_selector(service), changed.__setitem__)
        return _Memo(service, layout, changed)

    def _member(self, service: Service, pod: Pod | None) -> Member | None:
        return member(service, pod, self._api.get(NODE, Key("", pod["spec"].get("nodeName", "")))) if pod else None

    async def _write(self, service: Service, contents: SliceContents) -> None:
        if (piece := contents.as_slice(service)) != contents.stored:
            contents.stored = await (self._api.update if contents.stored else self._api.create)(piece)


def _describes(layout: SliceAssignment, stored: list[EndpointSlice]) -> bool:
    remembered = {contents.stored["metadata"]["resourceVersion"] for contents in layout.slices if contents.stored}
    return remembered == {each["metadata"]["resourceVersion"] for each in stored}

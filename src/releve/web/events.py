"""The events.k8s.io group, which k9s reads: the core group's Events, under newer field names."""

import re
from dataclasses import replace
from typing import Any

from aiohttp import web

from releve.model.kinds import EVENT, Kind
from releve.model.types.meta import Json
from releve.web.call import Call, Handler
from releve.web.views import View

NEWER_EVENT = Kind[Any]("events.k8s.io/v1", "Event", "events", ("ev",))

_NEWER_NAMES = {
    "involvedObject": "regarding",
    "message": "note",
    "reportingComponent": "reportingController",
    "source": "deprecatedSource",
    "count": "deprecatedCount",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
}
_CORE_NAMES = {newer: core for core, newer in _NEWER_NAMES.items()}
_SELECTED_FIELD = re.compile(r"(?<![^,])\w+")


class _Renamed(View):
    def one(self, obj: Json) -> Json:
        renamed = {_NEWER_NAMES.get(name, name): value for name, value in obj.items()}
        return renamed | {"apiVersion": NEWER_EVENT.api_version}

    def many(self, listing: Json) -> Json:
        return listing | {"apiVersion": NEWER_EVENT.api_version, "items": [self.one(item) for item in listing["items"]]}


def from_core(read: Handler) -> Handler:
    async def handle(call: Call) -> web.StreamResponse:
        url = call.request.rel_url
        fields = _SELECTED_FIELD.sub(lambda name: _CORE_NAMES.get(name[0], name[0]), url.query.get("fieldSelector", ""))
        request = call.request.clone(rel_url=url.update_query(fieldSelector=fields))
        return await read(replace(call, request=request, kind=EVENT, whole=_Renamed()))

    return handle

"""The ready pods behind one port of a Service, asked in turn."""

import asyncio
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count
from typing import Any

from releve.client.api import Client
from releve.deploy.judging.sender import CannotSend, Response, send
from releve.model.kinds import POD
from releve.model.objects import key_of
from releve.model.pods import is_active, is_serving, port_number, serving_containers
from releve.model.services import pod_selector
from releve.model.types.meta import Fields, Json
from releve.release.ports import ServedPort
from releve.release.requests import Request

# Only to see whether anything listens. Not HEAD, for the API tells of a refusal in the body.
KNOCK = Request("GET", "/", is_default=True)
NO_POD = Response(0, "no ready pod behind it")
_FRESH_SECONDS = 1


class Backends:
    """Pods are asked directly, so that a Service's spec can be tried before it is written."""

    def __init__(
        self, client: Client, port: ServedPort, is_wanted: Callable[[Fields], bool], earlier: Collection[str] = ()
    ) -> None:
        """The pods with an `earlier` UID are asked only if there is no other: their answers would hide a new one's."""
        self._client, self._port, self._is_wanted, self._earlier = client, port, is_wanted, earlier
        self.pods: list[Any] = []
        self.last_failed: Json | None = None  # the pod whose log may tell why
        self._listed_at, self._listing = -math.inf, asyncio.Lock()
        self._turns = dict[Request, Any]()
        self._listening: set[str] = set()

    async def ask(self, request: Request) -> Response | None:
        """None if the pod was stopped meanwhile. Raises CannotSend."""
        await self.refresh()
        if not self.pods:
            return NO_POD
        pod = self.pods[next(self._turns.setdefault(request, count())) % len(self.pods)]
        try:
            response = await self._send(pod, request)
        except CannotSend:
            if await self._has_left(pod):
                return None
            raise
        if not 0 < response.status < 400:
            if await self._has_left(pod):
                return None
            self.last_failed = pod
        return response

    async def has_closed_port(self) -> bool:
        """Whether one of the pods refuses connections."""
        await self.refresh()
        for pod in (each for each in self.pods if each["metadata"]["uid"] not in self._listening):
            with suppress(CannotSend):
                if (await self._send(pod, KNOCK)).is_refused:
                    return True
            self._listening.add(pod["metadata"]["uid"])
        return False

    async def refresh(self) -> None:
        async with self._listing:
            if (now := asyncio.get_running_loop().time()) - self._listed_at >= _FRESH_SECONDS:
                selector = pod_selector(self._port.service.stored)
                pods = await self._client.list(POD, self._port.service.key.namespace, str(selector))
                pods = [pod for pod in pods if is_serving(pod) and self._is_wanted(pod) and self._number_in(pod)]
                self.pods = [pod for pod in pods if pod["metadata"]["uid"] not in self._earlier] or list(pods)
                self._listed_at = now

    async def _send(self, pod: Fields, request: Request) -> Response:
        return await send(self._client, pod, self._number_in(pod) or 0, request, self._port.speaks_tls)

    def _number_in(self, pod: Fields) -> int | None:
        return port_number(serving_containers(pod["spec"]), self._port.port["targetPort"])

    async def _has_left(self, pod: Fields) -> bool:
        """By a list, since an account that deploys need not have the right to get a pod."""
        namespace, name = key_of(pod)
        found = await self._client.list(POD, namespace, fields=f"metadata.name={name}")
        return not any(is_active(each) and each["metadata"]["uid"] == pod["metadata"]["uid"] for each in found)

"""HTTP to a cluster's API: signing in, waiting when told to, and turning what goes wrong into our errors."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from releve.client.credentials import Credential, Credentials
from releve.client.kubeconfig import Target
from releve.failure import Failure
from releve.forward_proxy import open_session, parse_proxy, proxy_for
from releve.model.errors import ApiError

Query = Mapping[str, str | int | None]  # None and "" are left out

ANSWER_SECONDS = 60
_CONNECT_SECONDS = 10
_ATTEMPTS = 5
_LONGEST_PAUSE = 10


class Unreachable(Failure):
    """The cluster gave no answer. A write may or may not have been made."""


class Transport:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._credentials = Credentials(target)
        named = target.cluster.proxy_url
        self._session = open_session(parse_proxy(named) if named else proxy_for(URL(target.server)))

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def open(
        self, method: str, path: str, query: Query, body: bytes | None, content_type: str, patience: float | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response, whose body may stay silent for `patience` seconds."""
        try:
            async with await self._send(method, path, query, body, content_type, patience) as response:
                if response.status >= 300:
                    raise _refusal(response, await response.read())
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            why = getattr(error, "os_error", None) or str(error) or "it did not answer in time"
            raise self.unreachable(str(why)) from error

    def unreachable(self, why: str) -> Unreachable:
        target = self._target
        return Unreachable(f'cannot reach the cluster at {target.server} (context "{target.context}"): {why}')

    @asynccontextmanager
    async def relay(
        self, method: str, target: str, headers: Sequence[tuple[str, str]], body: bytes
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A request that the API passes on: sent once, as it is, whatever the status. Raises aiohttp's errors."""
        url = URL(self._target.server + target, encoded=True)
        signed = self._signed(await self._credentials.current(), *headers)
        async with self._session.request(method, url, data=body or None, allow_redirects=False, **signed) as response:
            yield response

    @asynccontextmanager
    async def websocket(self, target: str, protocol: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        """Raises aiohttp's errors."""
        signed = self._signed(await self._credentials.current())
        async with self._session.ws_connect(self._target.server + target, protocols=[protocol], **signed) as connection:
            yield connection

    def _signed(self, credential: Credential, *headers: tuple[str, str]) -> dict[str, Any]:
        name = self._target.cluster.tls_server_name or None
        return {"headers": [*credential.headers, *headers], "ssl": credential.tls, "server_hostname": name}

    async def _send(
        self, method: str, path: str, query: Query, body: bytes | None, content_type: str, patience: float | None
    ) -> aiohttp.ClientResponse:
        for attempt in range(1, _ATTEMPTS + 1):
            credential = await self._credentials.current()
            response = await self._session.request(
                method,
                self._target.server + path,
                params={name: value for name, value in query.items() if value is not None and value != ""},
                data=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=patience),
                **self._signed(credential, ("Accept", "application/json, */*"), ("Content-Type", content_type)),
            )
            pause = response.headers.get("Retry-After", "")
            if response.status == 401 and attempt == 1:
                self._credentials.refused(credential)
                response.close()
            elif response.status == 429 and pause.isdigit() and attempt < _ATTEMPTS and not path.endswith("/eviction"):
                response.close()
                await asyncio.sleep(min(int(pause), _LONGEST_PAUSE))
            else:
                break
        if response.status == 401:
            response.close()
            raise Failure(
                f'{self._target.server} refuses the credential of context "{self._target.context}": sign in again'
            )
        return response


async def lines_of(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Whole lines of any length, as they come: aiohttp's own reader refuses long ones."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    if rest:
        yield rest


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    try:
        status = msgspec.json.decode(body, type=dict)
    except msgspec.DecodeError:
        status = {}
    if status.get("kind") == "Status":
        return ApiError.from_status({"code": response.status} | status)
    text = body.decode(errors="replace").strip()[:200]
    return ApiError(response.status, "", f"{response.url.path} answered {response.status}: {text}")

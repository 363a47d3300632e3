"""Reading one repository by the OCI distribution protocol."""

import asyncio
import re
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from releve.host.images.credentials import IDENTITY_TOKEN, Login
from releve.host.images.documents import LARGEST_DOCUMENT, MANIFEST_TYPES, Descriptor, read_document
from releve.node.runtime import RuntimeFailure

STALL_SECONDS = 30.0
RATE_LIMIT_RETRIES, LONGEST_RATE_LIMIT_WAIT = 2, 5
LOOPBACK = re.compile(r"localhost|127\.[\d.]+|::1")


class _Token(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class _Complaint(msgspec.Struct):
    message: str = ""


class _Complaints(msgspec.Struct):
    errors: list[_Complaint]


class Repository:
    def __init__(
        self, session: aiohttp.ClientSession, url: URL, name: str, logins: Callable[[], Awaitable[list[Login]]]
    ) -> None:
        self._session, self._url, self._name, self._logins = session, url, name, logins
        self._authorization = ""

    async def manifest(self, reference: str) -> tuple[bytes, str | None]:
        """The document, and the digest that the registry claims for it."""
        async with self._get(f"manifests/{reference}", {"Accept": ", ".join(MANIFEST_TYPES)}) as response:
            return await _read_whole(response), response.headers.get("Docker-Content-Digest")

    async def download(self, blob: Descriptor, write: Callable[[bytes], None]) -> None:
        received = 0
        async with self._get(f"blobs/{blob.digest}", {"Accept-Encoding": "identity"}) as response:
            async for chunk in response.content.iter_any():
                if (received := received + len(chunk)) > blob.size:
                    raise RuntimeFailure(f"{blob.digest} is longer than the {blob.size} bytes that its manifest gives")
                write(chunk)
        if received < blob.size:
            raise RuntimeFailure(f"{blob.digest} was cut short: {received} of {blob.size} bytes came")

    @asynccontextmanager
    async def _get(self, path: str, headers: dict[str, str]) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self._url / "v2" / self._name / path
        try:
            async with await self._authorized(url, headers) as response:
                if response.status != 200:
                    raise RuntimeFailure(await _refusal(response))
                yield response
        except TimeoutError:
            raise RuntimeFailure(f"{url.authority} sent nothing for {STALL_SECONDS:g} s") from None
        except aiohttp.ClientPayloadError:
            raise RuntimeFailure(f"{url.authority} cut {path} short") from None
        except aiohttp.ClientConnectionError as error:
            raise RuntimeFailure(f"cannot reach the registry: {error}") from None
        except (aiohttp.ClientError, ValueError) as error:  # its text may hold a signed URL
            raise RuntimeFailure(f"{url.authority} gave an unusable answer ({type(error).__name__})") from None

    async def _authorized(self, url: URL, headers: dict[str, str]) -> aiohttp.ClientResponse:
        """When the registry asks who we are, try each login in turn, then none."""
        response = await self._send("GET", url, self._authorization, headers)
        challenge = response.headers.get("WWW-Authenticate", "")
        # A challenge from a host that we were redirected to gets no credential.
        if response.status != 401 or response.url.origin() != url.origin():
            return response
        for login in [*await self._logins(), None]:
            if authorization := await self._answer(challenge, login):
                response.release()
                self._authorization = authorization
                response = await self._send("GET", url, authorization, headers)
                if response.status not in (401, 403):
                    break
        return response

    async def _answer(self, challenge: str, login: Login | None) -> str | None:
        if not challenge.lower().startswith("bearer"):
            return login.header if login else None

        fields = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', challenge)}
        realm = URL(fields.get("realm", ""))
        if self._url.scheme == "https" and realm.scheme != "https":
            raise RuntimeFailure(f"{self._url.authority} asks for a login at an address without TLS")
        wanted = {"service": fields.get("service", ""), "scope": f"repository:{self._name}:pull"}
        if login and login.username == IDENTITY_TOKEN:
            form = wanted | {"grant_type": "refresh_token", "refresh_token": login.password, "client_id": "releve"}
            response = await self._send("POST", realm, "", {}, data=form, allow_redirects=False)
        else:
            response = await self._send("GET", realm.update_query(wanted), login.header if login else "", {})
        async with response:
            if response.status != 200:
                return None
            token = read_document(await _read_whole(response), _Token)
        return f"Bearer {token.token or token.access_token}"

    async def _send(
        self, method: str, url: URL, authorization: str, headers: dict[str, str], **options: Any
    ) -> aiohttp.ClientResponse:
        """aiohttp follows redirects, and drops the Authorization header when one leaves the origin."""
        headers = headers | ({"Authorization": authorization} if authorization else {})
        retries = RATE_LIMIT_RETRIES
        while True:
            response = await self._session.request(method, url, headers=headers, proxy=_proxy_for(url), **options)
            wait = response.headers.get("Retry-After", "")
            if response.status != 429 or not retries or not wait.isdecimal() or int(wait) > LONGEST_RATE_LIMIT_WAIT:
                return response
            response.release()
            retries -= 1
            await asyncio.sleep(int(wait))


def open_session() -> aiohttp.ClientSession:
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    learn_authorities = cache(trust.load_default_certs)  # slow, and a local registry never needs them

    async def prepare(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if request.is_ssl():
            await asyncio.to_thread(learn_authorities)
        return await send(request)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trust),
        middlewares=[prepare],
        timeout=aiohttp.ClientTimeout(sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS),
        headers={"User-Agent": "releve"},
    )


async def registry_url(session: aiohttp.ClientSession, host: str) -> URL:
    """Always TLS, except that a registry on loopback may speak plain HTTP, as Docker and containerd allow."""
    url = URL(f"https://{'registry-1.docker.io' if host == 'docker.io' else host}")
    if LOOPBACK.fullmatch(url.host or ""):
        try:
            async with session.get(url / "v2/", allow_redirects=False):
                pass
        except aiohttp.ClientConnectorCertificateError:
            pass
        except (aiohttp.ClientError, TimeoutError):
            return url.with_scheme("http")
    return url


def _proxy_for(url: URL) -> str | None:
    direct = LOOPBACK.fullmatch(url.host or "") or urllib.request.proxy_bypass(url.authority)
    return None if direct else urllib.request.getproxies().get(url.scheme)


async def _read_whole(response: aiohttp.ClientResponse) -> bytes:
    try:
        await response.content.readexactly(LARGEST_DOCUMENT + 1)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    raise RuntimeFailure(f"{response.url.authority} sent a document larger than {LARGEST_DOCUMENT >> 20} MiB")


async def _refusal(response: aiohttp.ClientResponse) -> str:
    said = f"{response.url.authority} answered {response.status} {response.reason}"
    with suppress(RuntimeFailure):
        complaints = read_document(await _read_whole(response), _Complaints)
        said += "".join(f": {each.message[:300]}" for each in complaints.errors[:1])
    match response.status:
        case 404:
            return f"not found ({said})"
        case 401 | 403:
            return f"pull access denied, repository does not exist or may require authorization ({said})"
        case 429:
            return f"toomanyrequests: the registry's rate limit is reached; log in, or use a mirror ({said})"
    return said

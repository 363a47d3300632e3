"""What proves who we are to a cluster: tokens, client certificates, and the plugins that issue them."""

import asyncio
import base64
import math
import os
import ssl
import sys
import tempfile
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from releve.client.kubeconfig import Cluster, Plugin, Target, User
from releve.failure import Failure
from releve.model.types.meta import Json

_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_TOKEN_FILE_SECONDS = 60  # a mounted token is replaced while we run
_EXPIRY_MARGIN = 10


@dataclass(frozen=True)
class Credential:
    headers: list[tuple[str, str]] = field(repr=False)
    tls: ssl.SSLContext
    expires: float


class _Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _PluginAnswer(msgspec.Struct):
    status: _Issued


class Credentials:
    """The target's credential, made again when it expires or is refused."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._held: Credential | None = None
        self._making = asyncio.Lock()

    async def current(self) -> Credential:
        async with self._making:
            if self._held is None or self._held.expires <= time.time():
                self._held = await self._make()
            return self._held

    def refused(self, credential: Credential) -> None:
        if self._held is credential:
            self._held = None

    async def _make(self) -> Credential:
        cluster, user = self._target.cluster, self._target.user
        token, expires = user.token or _provider_token(user), math.inf
        certificate = user.client_certificate_data or _contents(user.client_certificate)
        key = user.client_key_data or _contents(user.client_key)
        if user.token_file:
            token, expires = _contents(user.token_file).decode().strip(), time.time() + _TOKEN_FILE_SECONDS
        if user.exec and not (token or certificate):
            issued = await _run_plugin(user.exec, cluster)
            token, certificate = issued.token, issued.client_certificate_data.encode()
            key = issued.client_key_data.encode()
            if issued.expiration_timestamp:
                expires = issued.expiration_timestamp.timestamp() - _EXPIRY_MARGIN
        try:
            return Credential(_headers(user, token), _tls(cluster, certificate, key), expires)
        except ValueError as error:
            raise Failure(f'cannot use the certificates of context "{self._target.context}": {error}') from error


def _contents(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise Failure(f"cannot read {path}, which the kubeconfig names: {error.strerror}") from error


def _provider_token(user: User) -> str:
    if user.auth_provider is None:
        return ""
    if token := user.auth_provider.config.get("id-token"):
        return token
    raise Failure(f'cannot sign in through the auth-provider "{user.auth_provider.name}": use its exec plugin instead')


def _headers(user: User, token: str) -> list[tuple[str, str]]:
    headers = [("Impersonate-Group", group) for group in user.as_groups]
    if user.act_as:
        headers.append(("Impersonate-User", user.act_as))
    if token:
        headers.append(("Authorization", f"Bearer {token.strip()}"))
    elif user.username:
        headers.append(
            ("Authorization", "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode())
        )
    return headers


def _tls(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, the authority need not be a root
    authority = cluster.certificate_authority_data or _contents(cluster.certificate_authority)
    try:
        if cluster.insecure_skip_tls_verify:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif authority:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        else:
            tls.load_default_certs()
        if certificate:
            with tempfile.NamedTemporaryFile() as chain:  # ssl reads keys from files only
                chain.write(certificate + b"\n" + key)
                chain.flush()
                tls.load_cert_chain(chain.name, password="")
    except ssl.SSLError as error:
        raise ValueError(error.reason or "they are not in PEM form") from error
    return tls


async def _run_plugin(plugin: Plugin, cluster: Cluster) -> _Issued:
    if plugin.api_version not in _PLUGIN_VERSIONS:
        raise Failure(f"the credential plugin {plugin.command} speaks {plugin.api_version}: use {_PLUGIN_VERSIONS[0]}")
    interactive = plugin.interactive_mode != "Never" and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise Failure(f"the credential plugin {plugin.command} needs a terminal")
    spec: Json = {"interactive": interactive} | ({"cluster": _describe(cluster)} if plugin.provide_cluster_info else {})
    question = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": question.decode()}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        problem = f"cannot run the credential plugin {plugin.command}: {error.strerror}. {plugin.install_hint}"
        raise Failure(problem.strip()) from error
    answer, _ = await process.communicate()
    if process.returncode:
        raise Failure(f"the credential plugin {plugin.command} failed with status {process.returncode}")
    try:
        issued = msgspec.json.decode(answer, type=_PluginAnswer).status
    except msgspec.DecodeError as error:
        raise Failure(f"the credential plugin {plugin.command} did not print an ExecCredential: {error}") from error
    if not (issued.token or issued.client_certificate_data):
        raise Failure(f"the credential plugin {plugin.command} gave neither a token nor a certificate")
    return issued


def _describe(cluster: Cluster) -> Json:
    extensions = {each.get("name"): each.get("extension") for each in cluster.extensions}
    described = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": cluster.certificate_authority_data or _contents(cluster.certificate_authority),
        "proxy-url": cluster.proxy_url,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {name: value for name, value in described.items() if value}

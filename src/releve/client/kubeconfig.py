"""Kubeconfig files, read as kubectl reads them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from releve.failure import Failure

_IN_BASE64 = ("certificate-authority-data", "client-certificate-data", "client-key-data")


class _Section(msgspec.Struct, rename="kebab"):
    def __repr__(self) -> str:
        return type(self).__name__  # sections hold secrets


class Cluster(_Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] = []


class Variable(_Section):
    name: str
    value: str = ""


class Plugin(_Section, rename="camel"):
    api_version: str
    command: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_Section):
    name: str = ""
    config: dict[str, str] = {}


class User(_Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    username: str = ""
    password: str = ""
    act_as: str = msgspec.field(default="", name="as")
    as_groups: list[str] = []
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None


class _Context(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Section):
    name: str = ""
    cluster: Cluster = msgspec.field(default_factory=Cluster)
    user: User = msgspec.field(default_factory=User)
    context: _Context = msgspec.field(default_factory=_Context)


class _File(_Section):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


@dataclass(frozen=True)
class Target:
    """One cluster, as one user."""

    context: str
    namespace: str
    cluster: Cluster
    user: User = field(default_factory=User)
    files: tuple[Path, ...] = ()  # the kubeconfig, for the programs that must reach the same cluster

    @property
    def server(self) -> str:
        address = self.cluster.server.rstrip("/")
        return address if "://" in address else f"https://{address}"


def load_target(kubeconfig: str | None, context: str | None, namespace: str | None) -> Target:
    """Of several files in KUBECONFIG, the first to give a name or the current context wins."""
    paths = _paths(kubeconfig)
    files = [_read(path) for path in paths]
    where = ", ".join(map(str, paths))
    context = context or next((file.current_context for file in files if file.current_context), None)
    if context is None:
        raise Failure(f"{where} sets no current context: name one with --context")

    def find(noun: str, name: str) -> _Named:
        entries: list[_Named] = [entry for file in files for entry in getattr(file, f"{noun}s")]
        if found := next((entry for entry in entries if entry.name == name), None):
            return found
        known = ", ".join(sorted({entry.name for entry in entries})) or "none"
        raise Failure(f'{where} has no {noun} "{name}" (it has {known})')

    chosen = find("context", context).context
    cluster = find("cluster", chosen.cluster).cluster
    if not cluster.server:
        raise Failure(f'{where} gives no server for cluster "{chosen.cluster}"')
    user = find("user", chosen.user).user if chosen.user else User()
    return Target(context, namespace or chosen.namespace or "default", cluster, user, tuple(paths))


def _paths(kubeconfig: str | None) -> list[Path]:
    if kubeconfig:
        return [Path(kubeconfig)]
    listed = [Path(each) for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
    wanted = listed or [Path.home() / ".kube" / "config"]
    if present := [path for path in wanted if path.exists()]:
        return present
    raise Failure(f"there is no kubeconfig at {', '.join(map(str, wanted))}: set KUBECONFIG or give --kubeconfig")


def _read(path: Path) -> _File:
    try:
        file = msgspec.convert(_tidied(yaml.safe_load(path.read_bytes()) or {}), _File)
    except OSError as error:
        raise Failure(f"cannot read the kubeconfig {path}: {error.strerror}") from error
    except yaml.YAMLError as error:  # its own message quotes the line, which may hold a token
        mark = getattr(error, "problem_mark", None)
        raise Failure(f"the kubeconfig {path} is not YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except msgspec.ValidationError as error:
        raise Failure(f"{path} is not a kubeconfig: {error}") from error
    _anchor_paths(file, path.absolute().parent)
    return file


def _tidied(value: Any, name: object = None) -> Any:
    """Without nulls, and without the line breaks that `base64` writes."""
    if isinstance(value, dict):
        return {name: _tidied(each, name) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_tidied(each) for each in value]
    return "".join(value.split()) if isinstance(value, str) and name in _IN_BASE64 else value


def _anchor_paths(file: _File, folder: Path) -> None:
    """Relative paths start at the file that names them."""

    def anchored(path: str) -> str:
        return path and str(folder / path)

    for cluster in (entry.cluster for entry in file.clusters):
        cluster.certificate_authority = anchored(cluster.certificate_authority)
    for user in (entry.user for entry in file.users):
        user.token_file = anchored(user.token_file)
        user.client_certificate = anchored(user.client_certificate)
        user.client_key = anchored(user.client_key)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = anchored(user.exec.command)

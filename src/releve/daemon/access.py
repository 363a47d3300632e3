"""Where a cluster's API listens and the token that opens it, as commands and the kubeconfig know them."""

import base64
import json
import secrets
import socket
from dataclasses import asdict, dataclass, field

from releve.daemon.folder import StateFolder, write_private
from releve.failure import Failure

LOOPBACK = "127.0.0.1"
BACKLOG = 1024
KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: releve
contexts:
  - name: releve
    context: {{cluster: releve, user: releve}}
clusters:
  - name: releve
    cluster:
      server: {server}
      certificate-authority-data: {authority}
users:
  - name: releve
    user:
      token: {token}
"""


@dataclass(frozen=True)
class Access:
    port: int = 0
    token: str = field(default_factory=lambda: f"releve-{secrets.token_hex(24)}", repr=False)

    @classmethod
    def of(cls, folder: StateFolder) -> "Access":
        """A new one if none is stored."""
        try:
            return cls(**json.loads(folder.access.read_text()))
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError):
            raise Failure(f"{folder.access} is damaged: remove it, then run `releve down` and `releve up`") from None

    @property
    def server(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"


def listen(folder: StateFolder) -> socket.socket:
    """On the same port as last time if it is free, so that copies of the kubeconfig keep working."""
    access = Access.of(folder)
    try:
        listener = socket.create_server((LOOPBACK, access.port), backlog=BACKLOG)
    except OSError:
        listener = socket.create_server((LOOPBACK, 0), backlog=BACKLOG)
    write_private(folder.access, json.dumps(asdict(access) | {"port": listener.getsockname()[1]}))
    return listener


def kubeconfig_is_foreign(folder: StateFolder) -> bool:
    return folder.kubeconfig.exists() and b"token: releve-" not in folder.kubeconfig.read_bytes()


def write_kubeconfig(folder: StateFolder, authority: str) -> None:
    """One that still works is left alone, since kubectl keeps the user's choice of namespace in it."""
    access = Access.of(folder)
    facts = {"server": access.server, "authority": base64.b64encode(authority.encode()).decode(), "token": access.token}
    if not (folder.kubeconfig.exists() and set(facts.values()) <= set(folder.kubeconfig.read_text().split())):
        write_private(folder.kubeconfig, KUBECONFIG.format_map(facts))


def ask_control(folder: StateFolder, method: str, path: str, timeout: float | None) -> bytes:
    """Raises ConnectionError or TimeoutError if it does not answer, and Failure if it refuses."""
    import http.client  # these two are slow to import, and `up` starts control before it needs them
    import ssl

    access, trust = Access.of(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(folder.authority)
    connection = http.client.HTTPSConnection(LOOPBACK, access.port, timeout=timeout, context=trust)
    try:
        connection.request(method, path, headers={"Authorization": f"Bearer {access.token}"})
        response = connection.getresponse()
        body = response.read()
    except (ssl.SSLError, http.client.HTTPException) as error:
        raise ConnectionError(str(error)) from None
    finally:
        connection.close()
    if response.status >= 400:
        raise Failure(json.loads(body)["message"])
    return body

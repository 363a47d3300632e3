"""An image registry on loopback that serves from memory, and misbehaves on request."""

import gzip
import hashlib
import io
import json
import re
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from releve.model.architecture import ARCHITECTURE

MANIFEST, INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tar(entries):
    """An archive of {name: content}; a dict in place of the content gives the entry's TarInfo attributes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            info, data = tarfile.TarInfo(name), b"" if isinstance(content, dict) else content
            info.size = len(data)
            for attribute, value in content.items() if isinstance(content, dict) else ():
                setattr(info, attribute, value)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def layer(entries):
    return gzip.compress(tar(entries), mtime=0)


class Registry:
    """`intercept(request)` may answer in the registry's place, and then returns True."""

    def __init__(self, port=0, tls=None):
        self.blobs, self.tags, self.requests = {}, {}, []
        self.intercept = lambda request: False
        self._diff_ids = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", port), Request)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, layers, architecture=ARCHITECTURE, **process):
        """Publish `repository:tag`, with OCI's own keys for the process (Cmd, Env, User…). Returns its descriptor."""
        blobs = [self._add_blob(each, "application/vnd.oci.image.layer.v1.tar+gzip") for each in layers]
        platform = {"os": "linux", "architecture": architecture}
        config = platform | {"config": process, "rootfs": {"type": "layers", "diff_ids": [*map(self._diff_id, layers)]}}
        described = self._add_blob(json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json")
        return self._add_manifest(name, MANIFEST, config=described, layers=blobs) | {"platform": platform}

    def add_index(self, name, manifests):
        return self._add_manifest(name, INDEX, manifests=manifests)

    def _add_manifest(self, name, media_type, **fields):
        described = self._add_blob(
            json.dumps({"schemaVersion": 2, "mediaType": media_type} | fields).encode(), media_type
        )
        self.tags[name if "/" in name else f"library/{name}"] = described["digest"]
        return described

    def _add_blob(self, data, media_type):
        digest = digest_of(data)
        self.blobs[digest] = data
        return {"mediaType": media_type, "digest": digest, "size": len(data)}

    def _diff_id(self, data):
        if data not in self._diff_ids:
            self._diff_ids[data] = digest_of(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        return self._diff_ids[data]


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        registry.requests.append(self)
        if registry.intercept(self):
            return
        if not (asked := re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/?]+)(\?.*)?", self.path)):
            self.answer(200, b"{}")
        elif (digest := registry.tags.get(f"{asked[1]}:{asked[3]}", asked[3])) not in registry.blobs:
            self.answer(404, b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}')
        else:
            data = registry.blobs[digest]
            media_type = json.loads(data)["mediaType"] if asked[2] == "manifests" else "application/octet-stream"
            self.answer(200, data, {"Content-Type": media_type, "Docker-Content-Digest": digest})

    do_HEAD = do_POST = do_GET

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            with suppress(ConnectionError):  # a client may refuse it half-way
                self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass

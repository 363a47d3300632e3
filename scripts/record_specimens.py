"""Record how a real Kubernetes prints and encodes tests/web/specimens.yaml, for the tests to compare with.

Run it with KUBECONFIG naming a throwaway cluster that can pull busybox:1.35: it leaves the objects there.
"""

import base64
import gzip
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from releve.model.kinds import KINDS, Kind

FOLDER = Path(__file__).parent.parent / "tests" / "web"
TABLE, PROTOBUF = "application/json;as=Table;v=v1;g=meta.k8s.io", "application/vnd.kubernetes.protobuf"
SETTLING_SECONDS = 25  # long enough for a crashing container to back off


def fetch(url: str, accept: str) -> bytes:
    with urlopen(Request(url, headers={"Accept": accept}), timeout=30) as response:
        return bytes(response.read())


def specimens(server: str, kind: Kind[Any]) -> Iterator[dict[str, Any]]:
    scope = "/namespaces/default" if kind.namespaced else ""
    url = f"{server}/{'apis' if kind.group else 'api'}/{kind.api_version}{scope}/{kind.plural}"
    table, now = json.loads(fetch(f"{url}?includeObject=Object&limit=30", TABLE)), time.time()
    columns = [{key: each[key] for key in ("name", "type", "priority")} for each in table["columnDefinitions"]]
    for row in (table["rows"] or [])[: None if kind.namespaced else 4]:
        own_url = f"{url}/{row['object']['metadata']['name']}"
        encoded = base64.b64encode(fetch(own_url, PROTOBUF)).decode()
        is_unchanged = json.loads(fetch(own_url, "application/json")) == row["object"]
        yield {"at": now, "columns": columns, **row, "protobuf": encoded if is_unchanged else None}


def main() -> None:
    subprocess.run(["kubectl", "create", "-n", "default", "-f", FOLDER / "specimens.yaml"], check=True)
    time.sleep(SETTLING_SECONDS)
    subprocess.run(["kubectl", "delete", "-n", "default", "pods", "-l", "doomed", "--wait=false"], check=True)
    with subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            server = f"http://{proxy.stdout.readline().split()[-1]}"
            preferred_versions = {kind.name: kind for kind in reversed(KINDS)}.values()
            recorded = [each for kind in preferred_versions for each in specimens(server, kind)]
        finally:
            proxy.terminate()
    (FOLDER / "specimens.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))


if __name__ == "__main__":
    main()

"""`up -f`: start a cluster, and give it its manifests."""

import asyncio
from collections.abc import Sequence
from typing import Any

from releve.client.api import Client
from releve.client.kubeconfig import load_target
from releve.daemon import lifecycle
from releve.daemon.folder import StateFolder
from releve.model.manifests import read_manifests
from releve.tools.apply import apply_all


def up_and_apply(folder: StateFolder, flags: dict[str, Any], paths: Sequence[str]) -> list[str]:
    """Returns the server's warnings, and what became of each object. An unreadable file starts nothing."""
    objects = [manifest.object for manifest in read_manifests(paths)]
    lifecycle.up(folder, flags)

    async def apply() -> list[str]:
        async with Client(load_target(str(folder.kubeconfig), None, None)) as client:
            applied = await apply_all(client, objects)
            return [*(f"Warning: {warning}" for warning in client.warnings), *map(str, applied)]

    return asyncio.run(apply())

"""A pod that waits for a ConfigMap, a Secret or a key of one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from releve.client.api import Client
from releve.model.errors import ApiError
from releve.model.kinds import CONFIG_MAP, SECRET
from releve.model.objects import Key
from releve.model.types.meta import Json
from releve.tools.health import Obstacle

PATIENCE = 8

_MISSING_OBJECT = re.compile(r'(?P<kind>configmap|secret) "(?P<name>[^"]+)" not found(?P<key>)')
_MISSING_KEY = re.compile(r"couldn't find key (?P<key>\S+) in (?P<kind>ConfigMap|Secret) \S+/(?P<name>\S+)")


def unmountable(pods: Sequence[Json], failed_mounts: Sequence[Json]) -> list[Obstacle]:
    """For want of a volume, a pod's status says only that it is being created. The reason is in an event."""
    waiting = {pod["metadata"]["uid"] for pod in pods if pod["status"].get("phase") == "Pending" and not _has_run(pod)}
    return [
        Obstacle(f"pod/{event['involvedObject']['name']}", event["reason"], message, PATIENCE)
        for event in failed_mounts
        if event["involvedObject"].get("uid") in waiting
        if _MISSING_OBJECT.search(message := event.get("message", "")) or "references non-existent" in message
    ]


async def has_arrived(client: Client, namespace: str, obstacle: Obstacle) -> bool:
    """Whether what the pod missed exists now. A node takes up to two minutes to look again."""
    if missing := _MISSING_OBJECT.search(obstacle.message) or _MISSING_KEY.search(obstacle.message):
        kind: Any = SECRET if missing["kind"].lower() == "secret" else CONFIG_MAP
        with suppress(ApiError):
            found = await client.get(kind, Key(namespace, missing["name"]))
            return not missing["key"] or missing["key"] in found.get("data", ())
    return False


def _has_run(pod: Json) -> bool:
    return any("waiting" not in each.get("state", ()) for each in pod["status"].get("initContainerStatuses", ()))

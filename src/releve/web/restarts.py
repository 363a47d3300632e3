"""`kubectl rollout restart` stamps a template with the second, and gives up if it reads that same stamp there.

No rollout on Kubernetes is over within its first second, but one here can be. So that a script which restarts, waits
and restarts again works here too, the read that would make kubectl give up is held until the next second.
"""

import asyncio
import time
from contextlib import suppress

from releve.model.annotations import RESTARTED_AT
from releve.model.kinds import DEPLOYMENT
from releve.model.objects import moment_of
from releve.web.call import Call


async def wait_for_an_unused_stamp(call: Call) -> None:
    if call.request.method != "GET" or call.request.headers.get("Kubectl-Command") != "kubectl rollout restart":
        return
    for deployment in call.server.local.list(DEPLOYMENT, call.key.namespace or None):
        if call.key.name not in ("", deployment["metadata"]["name"]):
            continue
        stamp = deployment["spec"]["template"]["metadata"].get("annotations", {}).get(RESTARTED_AT, "")
        with suppress(ValueError):  # no stamp, or not kubectl's
            while 0 <= time.time() - moment_of(stamp) < 1:
                await asyncio.sleep(0.01)

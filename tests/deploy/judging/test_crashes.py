import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from releve.deploy.judging.crashes import CrashWatch
from releve.deploy.outcome import ReleaseFailed
from releve.release.comparison import Comparison
from releve.release.objects import Entry, Release
from tests.support.manifests import deployment, pod, within


def worker_pod(restarts, last_end):
    owner = {"kind": "ReplicaSet", "name": "worker-1", "controller": True}
    ended = {"startedAt": "2026-01-01T00:00:00Z", "finishedAt": f"2026-01-01T{last_end}:00Z", "exitCode": 0}
    status = {"name": "app", "restartCount": restarts, "state": {"running": {}}, "lastState": {"terminated": ended}}
    return pod(metadata={"uid": "1", "namespace": "shop", "ownerReferences": [owner]}) | {
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [status]}
    }


@pytest.mark.parametrize(("last_end", "expected"), [("00:05", nullcontext()), ("20:00", pytest.raises(ReleaseFailed))])
def test_an_unchanged_worker_may_go_on_restarting_if_it_did_so_every_few_minutes(last_end, expected):
    release, pods = Release([Entry(within("shop", deployment("worker")))]), [worker_pod(1, last_end)]
    client = SimpleNamespace(list=lambda *_: asyncio.sleep(0, pods))
    watch = CrashWatch(client, Comparison(release, release, release, pods), renewed=[])
    asyncio.run(watch.look())
    pods[0] = worker_pod(3, "00:05")
    with expected:
        asyncio.run(watch.look())

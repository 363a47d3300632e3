import asyncio
import secrets

import pytest

from releve.client.api import Client
from releve.client.kubeconfig import load_target
from releve.model.kinds import CONFIG_MAP, JOB, NAMESPACE
from releve.model.objects import Key
from releve.release.hook_runner import HookFailed, HookRunner
from releve.release.objects import Entry, Release
from tests.support.manifests import config_map, job, manifest


def hook(obj, weight=0, policy="before-hook-creation"):
    values = {"hook": "pre-upgrade", "hook-weight": str(weight), "hook-delete-policy": policy}
    obj["metadata"]["annotations"] = {f"helm.sh/{name}": value for name, value in values.items()}
    return obj


def script(name, text="true", **pod_spec):
    return job(name, "busybox:1.35", pod_spec, {"command": ["sh", "-c", text]}, backoffLimit=0)


@pytest.fixture
def run(process_cluster):
    """Runs hooks, and gives those that ran, the failure, and the names of what is left."""
    namespace = f"hooks-{secrets.token_hex(4)}"

    async def running(objects):
        async with Client(load_target(str(process_cluster.kubeconfig), None, namespace)) as client:
            if not await client.find(NAMESPACE, Key("", namespace)):
                await client.create(manifest("Namespace", namespace))
            runner, failure = HookRunner(client, print, 30), None
            try:
                await runner.run(Release(map(Entry, objects)).hooks("pre-upgrade"))
            except HookFailed as failed:
                failure = failed
            left = [*await client.list(JOB, namespace), *await client.list(CONFIG_MAP, namespace)]
            return runner.ran, failure, {each["metadata"]["name"] for each in left} - {"kube-root-ca.crt"}

    return lambda *objects: asyncio.run(running(objects))


def test_hooks_run_by_weight_and_are_deleted_by_policy(run):
    hooks = hook(script("a"), 5), hook(config_map(name="b"), -1, "hook-succeeded")
    for _ in range(2):
        assert run(*hooks) == (["configmap/b", "job/a"], None, {"a"})


def test_a_failed_hook_is_named_with_its_log_and_ends_the_phase(run):
    ran, failure, left = run(hook(script("a", "echo no table; exit 1"), 0, "hook-failed"), hook(script("b"), 1))
    assert str(failure).startswith("hook job/a failed: BackoffLimitExceeded")
    assert (ran, [log.strip() for log in failure.logs.values()], left) == (["job/a"], ["no table"], set())


def test_a_pod_is_a_hook_too(run):
    _, failure, _ = run(hook(manifest("Pod", "a", spec=script("a", "exit 3")["spec"]["template"]["spec"])))
    assert "hook pod/a failed" in str(failure) and "status 3" in str(failure)


def test_a_hook_whose_pod_is_refused_fails_with_the_refusal(run):
    _, failure, _ = run(hook(script("a", serviceAccountName="absent")))
    assert 'serviceaccount "absent" not found' in str(failure)

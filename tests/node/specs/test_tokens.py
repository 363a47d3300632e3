"""The token, the certificate and the variables by which a pod calls the API."""

import asyncio

import pytest

from releve.auth.tokens import InvalidToken, Tokens
from releve.cluster import running_cluster
from releve.controllers.access.manager import ApiAccess
from releve.daemon.signing import JwtSigner
from releve.model.kinds import SERVICE_ACCOUNT
from releve.sim.network import FakeProber
from tests.support.manifests import manifest
from tests.support.node import container, on_virtual_clock, pod

ACCESS = ApiAccess("10.244.0.1", 6443, "the certificate", JwtSigner("the administrator's"))
FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


async def restart_with_access(bench):
    sim = bench.sim
    await sim.kill_control()
    parts = sim.store, sim.runtime, FakeProber(sim.runtime), sim.router, sim.settings, sim.now, sim.random
    sim.cluster = await sim.control.enter_async_context(running_cluster(*parts, ACCESS))
    return Tokens(sim.api, ACCESS.signer, sim.now)


def files(bench, volume="kube-api-access-token"):
    return {path: file.content.decode() for path, file in bench.runtime.pods[bench.uid()].volumes[volume].files.items()}


def mounted(bench, name):
    return [
        [mount["mountPath"] for mount in each.get("volumeMounts", ())] for each in bench.pod(name)["spec"]["containers"]
    ]


@on_virtual_clock()
async def test_a_pod_gets_a_token_that_dies_with_it(bench):
    tokens = await restart_with_access(bench)
    await bench.start(pod(enableServiceLinks=False))
    token = (given := files(bench)).pop("token")
    assert given == {"ca.crt": "the certificate", "namespace": "default"}
    assert bench.container().spec.env["KUBERNETES_PORT"] == "tcp://10.96.0.1:443"
    assert tokens.authenticate(token)[0].name == "system:serviceaccount:default:default"
    assert bench.events("FailedMount") == []
    await bench.delete()
    with pytest.raises(InvalidToken, match="its Pod was deleted"):
        tokens.authenticate(token)


@on_virtual_clock()
async def test_the_pod_or_else_its_account_says_whether_a_token_is_mounted(bench):
    await restart_with_access(bench)
    own = container("own", volumeMounts=[{"name": "own", "mountPath": FOLDER}])
    await bench.start(
        manifest("ServiceAccount", "shy", automountServiceAccountToken=False),
        pod("refusing", automountServiceAccountToken=False),
        pod("following", serviceAccountName="shy"),
        pod("insisting", serviceAccountName="shy", automountServiceAccountToken=True),
        pod("masking", containers=[container(), own], volumes=[{"name": "own", "emptyDir": {}}]),
    )
    assert [mounted(bench, name) for name in ("refusing", "following", "insisting", "masking")] == [
        *([[]], [[]], [[FOLDER]], [[FOLDER], [FOLDER]])
    ]


@on_virtual_clock()
async def test_a_projected_token_is_renewed_before_it_expires_and_nothing_is_written(bench):
    tokens = await restart_with_access(bench)
    source = {"serviceAccountToken": {"path": "t", "audience": "vault", "expirationSeconds": 600}}
    mount = {"volumeMounts": [{"name": "vault", "mountPath": "/vault"}]}
    await bench.start(pod(main=mount, volumes=[{"name": "vault", "projected": {"sources": [source]}}]))
    await asyncio.sleep(10)
    first, revision, seen = files(bench)["token"], bench.store.revision, set()
    for _ in range(60):
        await asyncio.sleep(30)
        seen.add(token := files(bench, "vault")["t"])
        tokens.authenticate(token, ["vault"])
    assert (len(seen), bench.store.revision) == (4, revision)
    await restart_with_access(bench)
    await asyncio.sleep(10)
    assert (files(bench)["token"], bench.store.revision) == (first, revision)
    bench.sim.clock_offset = 24 * 3600  # as after a night with the lid closed
    await asyncio.sleep(61)
    tokens.authenticate(files(bench, "vault")["t"], ["vault"])
    tokens.authenticate(first)


@on_virtual_clock()
async def test_a_pod_gets_a_new_token_when_its_account_is_made_again(bench):
    tokens = await restart_with_access(bench)
    await bench.start(pod())
    await bench.api.delete(bench.get(SERVICE_ACCOUNT, "default"))
    await asyncio.sleep(1)
    assert tokens.authenticate(files(bench)["token"])[0].uid == bench.get(SERVICE_ACCOUNT, "default")["metadata"]["uid"]

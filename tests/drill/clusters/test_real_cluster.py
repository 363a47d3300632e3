"""The drill's namespace and its own pods, on clusters that inject sidecars and hand out uid ranges."""

import asyncio
import secrets
import sys
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest

from releve.client.api import Client
from releve.client.kubeconfig import load_target
from releve.drill.clusters.python_pod import PythonPod
from releve.drill.clusters.real_cluster import RealCluster
from releve.drill.clusters.scratch import ScratchNamespace
from releve.drill.settings import Unverifiable
from releve.model.errors import ApiError
from releve.model.kinds import NAMESPACE
from releve.model.objects import Key
from tests.support.drill import deployment, release
from tests.support.manifests import manifest, within

SIDECAR = {"name": "proxy", "image": "proxy:1", "command": [sys.executable, "-c", "import signal; signal.pause()"]}


class Admitting(Client):
    """Stands for the webhooks of a mesh and of OpenShift."""

    uids = range(2**31)

    async def create(self, obj, query=None):
        if obj["kind"] == "Pod":
            self.user = obj["spec"].pop("securityContext").get("runAsUser")
            if self.user is not None and self.user not in self.uids:
                raise ApiError(403, "Forbidden", "runAsUser must be in the namespace's range")
            obj["spec"]["containers"].insert(0, SIDECAR)
        return await super().create(obj, query)


@asynccontextmanager
async def in_a_namespace(cluster, **metadata):
    name = f"t-{secrets.token_hex(4)}"
    async with Admitting(load_target(str(cluster.kubeconfig), None, name)) as client:
        await client.create(manifest("Namespace") | {"metadata": {"name": name, **metadata}})
        try:
            yield client
        finally:
            await client.delete(NAMESPACE, Key("", name))


@pytest.mark.parametrize("named_by", ["manifest", "context"])
def test_the_scratch_namespace_has_the_mesh_and_the_pod_security_of_the_releases(process_cluster, named_by):
    labels = {"istio-injection": "enabled", "pod-security.kubernetes.io/warn": "baseline"}
    annotations = {"linkerd.io/inject": "enabled"}

    async def made():
        theirs = {"labels": labels | {"reaches": "production"}, "annotations": annotations | {"owner": "shop"}}
        async with in_a_namespace(process_cluster, **theirs) as client:
            names = {"manifest": "default", "context": "default"} | {named_by: client.target.namespace}
            cluster = RealCluster(
                replace(client.target, namespace=names["context"]), ScratchNamespace(), None, "", None
            )
            async with cluster.entered(cluster.fit(release(within(names["manifest"], deployment()))), Mock()):
                return (await client.get(NAMESPACE, Key("", cluster.scope)))["metadata"]

    metadata = asyncio.run(made())
    assert metadata["labels"].items() >= labels.items() and "reaches" not in metadata["labels"]
    assert metadata["annotations"] == annotations


@pytest.mark.parametrize(
    ("annotations", "user"), [({"openshift.io/sa.scc.uid-range": "1000680000/10000"}, 1000680000), ({}, None)]
)
def test_a_pod_gets_an_allowed_user_and_its_log_and_its_end_are_seen_beside_a_sidecar(
    process_cluster, annotations, user
):
    async def ran():
        async with in_a_namespace(process_cluster, annotations=annotations) as client:
            client.uids = range(1000680000, 1000690000)
            pod = PythonPod(client, "load", {"name": "load"}, "python:3", lifetime=120)
            await pod.start(["-c", "print('sent')"])
            async with aclosing(pod.lines()) as lines:
                assert (await anext(lines), client.user) == ("sent", user)
                with pytest.raises(Unverifiable, match="the load pod ended"):
                    [each async for each in lines]

    asyncio.run(ran())

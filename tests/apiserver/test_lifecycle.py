import asyncio
import copy
import os
import subprocess
import sys

import pytest

from releve.apiserver import services
from releve.apiserver.requests import DeleteOptions, PatchType, Query, WriteOptions
from releve.apiserver.store import Store
from releve.apiserver.views import AUTOSCALER
from releve.model.errors import ApiError
from releve.model.kinds import BUDGET, CLAIM, DEPLOYMENT, NAMESPACE, POD, QUOTA, SERVICE, kind_of
from releve.model.objects import Key, condition, is_terminating, key_of, moment_of
from releve.sim.loop import EPOCH
from tests.support.apiserver import create, on_virtual_time, refusal, serve
from tests.support.manifests import claim, config_map, deployment, manifest, pod, service

WEB = {"labels": {"app": "web"}}

REPLAY = """
import json
from tests.apiserver.test_lifecycle import *

async def main():
    server = await serve(seed=7)
    await create(server, service(type="NodePort"))
    await asyncio.gather(*(create(server, pod("", {"generateName": "web-", **WEB})) for _ in range(5)))
    for manager, labels in (("a", "pqr"), ("b", "rst"), ("a", "u")):
        config = deployment(metadata={"labels": dict.fromkeys(labels, "1")})
        options = WriteOptions(field_manager=manager)
        await server.patch(DEPLOYMENT, Key("default", "web"), PatchType.APPLY, config, options)
    print(json.dumps([server.local.list(kind) for kind in (SERVICE, POD, DEPLOYMENT)]))

on_virtual_time(main)()
"""


async def running(server, name="app", ready="True", **spec):
    made = await create(server, pod(name, WEB, nodeName="node-1", **spec))
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
    return await server.local.update_status({**made, "status": status})


async def budget(server, allowed, name="web", healthy=3, **spec):
    selector = {"matchLabels": WEB["labels"]}
    made = await create(server, manifest("PodDisruptionBudget", name, spec={"selector": selector, **spec}))
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": 2}
    return await server.local.update_status({**made, "status": status})


async def evict(server, name, **options):
    try:
        return (await server.evict(Key("default", name), {"metadata": {"name": name}}, WriteOptions(**options)))["code"]
    except ApiError as error:
        return error.code


@on_virtual_time
async def test_label_keys_become_part_of_a_new_pods_selectors():
    term = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["app", "absent"]}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [term | {"mismatchLabelKeys": ["team"]}]}
    spread = [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    labels = {"labels": {"app": "web", "team": "a"}}
    sent = pod("app", labels, affinity={"podAntiAffinity": apart}, topologySpreadConstraints=spread)
    spec = (await create(await serve(), sent))["spec"]

    same_app = {"key": "app", "operator": "In", "values": ["web"]}
    other_team = {"key": "team", "operator": "NotIn", "values": ["a"]}
    [[stored]] = spec["affinity"]["podAntiAffinity"].values()
    assert stored["labelSelector"] == {"matchExpressions": [same_app, other_team]}
    assert spec["topologySpreadConstraints"][0]["labelSelector"] == {"matchExpressions": [same_app]}


@on_virtual_time
async def test_a_second_deletion_can_only_shorten_the_grace():
    server = await serve()
    key = key_of(await running(server))

    async def deadline(grace):
        metadata = (await server.delete(POD, key, DeleteOptions(grace)))["metadata"]
        return moment_of(metadata["deletionTimestamp"]) - EPOCH

    assert await deadline(None) == 30
    await asyncio.sleep(5)
    assert [await deadline(grace) for grace in (60, 20, None)] == [30, 20, 20]
    await deadline(0)
    assert server.local.get(POD, key) is None


@on_virtual_time
async def test_a_namespace_takes_nothing_new_and_goes_once_it_is_finalized():
    server = await serve()
    await server.local.delete(await create(server, manifest("Namespace", "shop")))
    error = await refusal(create(server, config_map(metadata={"namespace": "shop"})))
    assert (error.code, error.details["causes"][0]["reason"]) == (403, "NamespaceTerminating")

    terminating = server.local.get(NAMESPACE, Key("", "shop"))
    assert terminating["status"]["phase"] == "Terminating"
    await server.local.update_status({**terminating, "spec": {}})
    assert (await refusal(create(server, config_map(metadata={"namespace": "shop"})))).code == 404


@on_virtual_time
async def test_a_claim_stays_until_the_last_pod_that_uses_it_has_gone():
    server = await serve()
    stored = await create(server, claim())
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    users = [await running(server, name, volumes=volumes) for name in "ab"]
    await server.local.delete(stored)
    for user in users:
        assert is_terminating(server.local.get(CLAIM, key_of(stored)))
        await server.local.delete(user, grace=0)
    assert server.local.get(CLAIM, key_of(stored)) is None


@on_virtual_time
async def test_simultaneous_evictions_cannot_overspend_a_budget():
    server = await serve()
    await asyncio.gather(*(running(server, name) for name in "abc"), budget(server, allowed=1))
    assert await evict(server, "c", dry_run=True) == 201
    assert await asyncio.gather(*(evict(server, name) for name in "abca")) == [201, 429, 429, 201]

    [evicted], [spent] = filter(is_terminating, server.local.list(POD)), server.local.list(BUDGET)
    assert condition(evicted, "DisruptionTarget")["reason"] == "EvictionByEvictionAPI"
    assert (spent["status"]["disruptionsAllowed"], list(spent["status"]["disruptedPods"])) == (0, ["a"])


@pytest.mark.parametrize(
    ("healthy", "policy", "code"), [(2, "IfHealthyBudget", 201), (1, "IfHealthyBudget", 429), (1, "AlwaysAllow", 201)]
)
@on_virtual_time
async def test_an_unready_pod_goes_free_if_the_rest_are_enough_or_the_policy_says_so(healthy, policy, code):
    server = await serve()
    await running(server, ready="False")
    await budget(server, allowed=0, healthy=healthy, unhealthyPodEvictionPolicy=policy)
    assert await evict(server, "app") == code


@on_virtual_time
async def test_no_pod_is_evicted_on_an_outdated_budget_or_under_two():
    server = await serve()
    await running(server)
    first = await budget(server, allowed=1)
    await server.local.update({**first, "spec": {**first["spec"], "minAvailable": 5}})
    assert await evict(server, "app") == 429
    await budget(server, allowed=1, name="second")
    assert await evict(server, "app") == 500


@on_virtual_time
async def test_simultaneous_creations_cannot_exceed_a_quota_and_finished_pods_free_it():
    server = await serve()
    quota = await create(server, manifest("ResourceQuota", "room", spec={"hard": {"pods": "3"}}))
    outcomes = await asyncio.gather(*(create(server, pod(f"p{n}")) for n in range(10)), return_exceptions=True)
    assert [getattr(outcome, "code", 201) for outcome in outcomes] == [201] * 3 + [403] * 7

    await server.local.update_status({**outcomes[0], "status": {"phase": "Failed"}})
    await asyncio.gather(*map(server.local.delete, outcomes[:2]))
    assert server.local.get(QUOTA, key_of(quota))["status"]["used"] == {"pods": "1"}


@on_virtual_time
async def test_node_ports_are_never_shared_even_after_a_restart_and_return_when_freed(monkeypatch):
    monkeypatch.setattr(services, "NODE_PORTS", range(30000, 30100))
    store = Store.in_memory()
    for batch in "ab":
        server = await serve(store)
        await asyncio.gather(*(create(server, service(f"{batch}{n}", type="NodePort")) for n in range(50)))
    specs = [each["spec"] for each in server.local.list(SERVICE)]
    assert len({spec["clusterIP"] for spec in specs}) == len({spec["ports"][0]["nodePort"] for spec in specs}) == 100

    assert "range is full" in (await refusal(create(server, service(type="NodePort")))).message
    await server.delete(SERVICE, Key("default", "a0"), DeleteOptions())
    assert (await create(server, service(type="NodePort")))["spec"]["ports"] == specs[0]["ports"]


@on_virtual_time
async def test_local_writes_keep_to_their_part_and_change_nothing_that_they_are_given():
    server = await serve()
    first = await create(server, deployment(main={"resources": {"limits": {"cpu": "1"}}}))
    untouched = copy.deepcopy(first)
    metadata = {"namespace": "default", "generateName": "web-"}
    await server.local.create({**pod(), "metadata": metadata, "spec": first["spec"]["template"]["spec"]})

    sent = {**first, "spec": {**first["spec"], "replicas": 2}, "status": {"replicas": 7}}
    noted = await server.local.update_status({**sent, "metadata": {**first["metadata"], "annotations": {"a": "1"}}})
    assert (noted["spec"], noted["metadata"]["generation"], noted["metadata"]["annotations"]) == (
        first["spec"],
        1,
        {"a": "1"},
    )
    assert (await refusal(server.local.update(sent))).reason == "Conflict"

    scaled = await server.local.update({**sent, "metadata": noted["metadata"], "status": {}})
    assert (scaled["status"], scaled["metadata"]["generation"]) == ({"replicas": 7}, 2)
    assert await server.local.update(scaled) is server.local.get(DEPLOYMENT, key_of(first)) is scaled
    assert first == untouched


@on_virtual_time
async def test_a_local_deletion_spares_a_namesake_and_a_pod_is_bound_once():
    server = await serve()
    first = await create(server, pod())
    await server.local.delete(first)
    second = await create(server, pod())
    await server.local.delete(first)

    await server.local.bind(second, "node-1")
    assert "already assigned" in (await refusal(server.local.bind(second, "node-2"))).message
    [bound] = server.local.list(POD)
    assert (bound["spec"]["nodeName"], condition(bound, "PodScheduled")["status"]) == ("node-1", "True")


@on_virtual_time
async def test_an_autoscaler_is_one_object_in_either_version():
    server, key = await serve(), Key("default", "web")
    spec = {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    old_style = manifest(
        AUTOSCALER.name, "web", apiVersion="autoscaling/v1", spec={**spec, "targetCPUUtilizationPercentage": 50}
    )
    await create(server, old_style)
    [cpu] = server.get(AUTOSCALER, key)["spec"]["metrics"]
    assert cpu["resource"] == {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}

    memory = {**cpu, "resource": {**cpu["resource"], "name": "memory"}}
    await server.patch(AUTOSCALER, key, PatchType.MERGE, {"spec": {"metrics": [memory, cpu]}}, WriteOptions())
    await server.patch(kind_of(old_style), key, PatchType.MERGE, {"spec": {"minReplicas": 2}}, WriteOptions())
    assert server.get(AUTOSCALER, key)["spec"]["metrics"] == [memory, cpu]
    assert server.list(kind_of(old_style), Query())["items"][0]["spec"] == {**old_style["spec"], "minReplicas": 2}


def test_a_seed_replays_identically_in_another_process():
    runs = {
        subprocess.check_output([sys.executable, "-c", REPLAY], env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    }
    assert len(runs) == 1

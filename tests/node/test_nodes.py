from asyncio import sleep

from releve.model.kinds import NODE
from releve.model.objects import condition
from releve.node.registration import register_nodes
from tests.support.node import on_virtual_clock, pod

MIB = 1 << 20


@on_virtual_clock(nodes=3)
async def test_registering_again_keeps_labels_and_drops_the_nodes_beyond_the_count(b):
    await b.edit(NODE, "node-2", lambda node: node["metadata"]["labels"].update(disk="ssd"))
    await register_nodes(b.cluster.context, b.runtime.machine, 2, memory=512 * MIB)
    first, second = b.api.list(NODE)
    assert second["metadata"]["labels"].items() >= {"disk": "ssd", "topology.kubernetes.io/zone": "zone-b"}.items()
    assert first["status"]["allocatable"]["memory"] == "524288Ki"


@on_virtual_clock(memory=100 * MIB)
async def test_memory_pressure_evicts_those_furthest_beyond_their_request_until_the_rest_fit(b):
    def using(name, used, requested, **spec):
        b.runtime.behave(f"{name}:1", memory=used * MIB)
        return pod(name, {"image": f"{name}:1", "resources": {"requests": {"memory": f"{requested}Mi"}}}, **spec)

    await sleep(0.1)
    await b.start(
        using("within", 50, 50),
        using("critical", 45, 1, priorityClassName="system-node-critical"),
        using("far-beyond", 30, 1),
        using("just-beyond", 35, 30),
    )
    await sleep(10)
    assert [each.pod_name for each in b.moments if each.what == "signalled"] == ["far-beyond", "just-beyond"]
    evicted = b.pod("far-beyond")
    assert (evicted["status"]["phase"], evicted["status"]["reason"]) == ("Failed", "Evicted")
    assert condition(evicted, "DisruptionTarget")["reason"] == "TerminationByKubelet"

    await b.apply(using("latecomer", 1, 1))
    await sleep(1)
    assert (condition(b.get(NODE, "node-1"), "MemoryPressure")["status"], b.phase("latecomer")) == ("True", "Pending")
    await b.until(lambda: b.ready("latecomer"), within=30)
    assert condition(b.get(NODE, "node-1"), "MemoryPressure")["status"] == "False"


@on_virtual_clock()
async def test_metrics_name_the_running_containers(b):
    b.runtime.behave("app:1", memory=7 * MIB)
    await b.start(pod(), pod("other"))
    metrics = await b.cluster.agent.metrics()
    assert [each.containers["app"].memory for each in metrics.pods] == [7 * MIB] * 2
    assert metrics.of_node("node-1").memory == 14 * MIB

import asyncio

from releve.model.kinds import DEPLOYMENT, ENDPOINT_SLICE, ENDPOINTS, NODE, POD, SERVICE
from tests.support.control_plane import deployment, node, on_control_plane, pod, service
from tests.support.manifests import manifest, name_of


def endpoints(plane):
    return [each for piece in plane.list(ENDPOINT_SLICE) for each in piece.get("endpoints") or ()]


def states(plane):
    return [[name for name, holds in each["conditions"].items() if holds] for each in endpoints(plane)]


def slices(plane):
    return [
        ([port["port"] for port in each.get("ports") or ()], len(each.get("endpoints") or ()))
        for each in plane.list(ENDPOINT_SLICE)
    ]


def legacy(plane):
    return [sorted(subset) for subset in plane.get(ENDPOINTS).get("subsets", ())]


@on_control_plane
async def test_an_endpoint_follows_its_pod_through_its_life(plane):
    await plane.create(node("one"), service(), pod())
    assert (slices(plane), legacy(plane)) == ([([], 0)], [])
    await plane.start(ready="False")
    assert (states(plane), legacy(plane)) == ([[]], [["notReadyAddresses", "ports"]])
    await plane.start(plane.get(POD))
    assert (states(plane), legacy(plane)) == ([["ready", "serving"]], [["addresses", "ports"]])
    await plane.delete(POD)
    assert (states(plane), legacy(plane)) == ([["serving", "terminating"]], [])
    await plane.finish_stopping()
    assert slices(plane) == [([], 0)]
    await plane.delete(SERVICE)
    assert not plane.list(ENDPOINT_SLICE) and not plane.get(ENDPOINTS)


@on_control_plane
async def test_a_headless_service_can_publish_unready_pods_by_hostname(plane):
    await plane.create(
        node("one"), service(clusterIP="None", publishNotReadyAddresses=True), pod(hostname="first", subdomain="web")
    )
    await plane.start(ready="False")
    await plane.patch(NODE, "one", metadata={"labels": {"topology.kubernetes.io/zone": "a"}})
    [endpoint] = endpoints(plane)
    assert (endpoint["hostname"], endpoint["zone"], states(plane)) == ("first", "a", [["ready"]])
    assert "service.kubernetes.io/headless" in plane.list(ENDPOINT_SLICE)[0]["metadata"]["labels"]


@on_control_plane
async def test_a_named_port_is_resolved_for_each_pod(plane):
    moved, lacking = {"ports": [{"name": "http", "containerPort": 9090}]}, {"ports": []}
    await plane.create(node("one"), service(), pod("a"), pod("b", container=moved), pod("c", container=lacking))
    await plane.start()
    assert sorted(slices(plane)) == [([], 1), ([8080], 1), ([9090], 1)]
    await plane.patch(SERVICE, spec={"ports": [{"port": 80, "targetPort": 7070}]})
    assert slices(plane) == [([7070], 3)]


@on_control_plane
async def test_labels_and_selectors_can_change(plane):
    await plane.create(node("one"), service(), pod("blue"), pod("green", {"app": "next"}))
    await plane.start()
    await plane.patch(SERVICE, spec={"selector": {"app": "next"}})
    assert [each["targetRef"]["name"] for each in endpoints(plane)] == ["green"]
    await plane.patch(POD, "green", metadata={"labels": {"app": "debug"}})
    assert not endpoints(plane)


@on_control_plane
async def test_a_slice_holds_a_hundred_endpoints_and_one_change_rewrites_one(plane):
    await plane.create(node("one", pods=300), service(), deployment(replicas=250))
    await plane.start()
    before = plane.list(ENDPOINT_SLICE)
    assert [count for _, count in slices(plane)] == [100, 100, 50]
    await plane.start(plane.list(POD)[0], ready="False")
    assert sum(each not in before for each in plane.list(ENDPOINT_SLICE)) == 1
    await asyncio.sleep(10)
    assert len(plane.get(ENDPOINTS)["subsets"][0]["addresses"]) == 249

    await plane.patch(DEPLOYMENT, spec={"replicas": 0})
    await plane.finish_stopping()
    assert slices(plane) == [([], 0)]


@on_control_plane
async def test_a_slice_that_someone_edits_or_deletes_is_restored(plane):
    await plane.create(node("one"), service(), pod())
    await plane.start()
    listed = endpoints(plane)
    await plane.patch(ENDPOINT_SLICE, name_of(plane.list(ENDPOINT_SLICE)[0]), endpoints=[{"addresses": ["10.0.0.1"]}])
    assert endpoints(plane) == listed
    await plane.delete(ENDPOINT_SLICE, name_of(plane.list(ENDPOINT_SLICE)[0]))
    assert endpoints(plane) == listed


@on_control_plane
async def test_a_service_without_a_selector_keeps_the_endpoints_it_was_given(plane):
    given = manifest("Endpoints", "web", subsets=[{"addresses": [{"ip": "10.0.0.1"}], "ports": [{"port": 80}]}])
    await plane.create(node("one"), given, service(selector=None), pod())
    await plane.start()
    assert plane.get(ENDPOINTS)["subsets"][0]["addresses"] == [{"ip": "10.0.0.1"}]
    assert not plane.list(ENDPOINT_SLICE)
    await plane.delete(SERVICE)
    assert not plane.get(ENDPOINTS)


@on_control_plane
async def test_endpoints_leave_out_a_pod_that_has_none_of_the_services_ports(plane):
    await plane.create(node("one"), service(clusterIP="None", ports=[{"port": 80, "targetPort": "mistyped"}]), pod())
    await plane.start()
    assert (slices(plane), legacy(plane)) == ([([], 1)], [])
    await plane.patch(SERVICE, spec={"ports": None})
    assert legacy(plane) == [["addresses"]]

import asyncio
from collections import Counter

import pytest

from releve.model.kinds import CLAIM, DEPLOYMENT, NODE, POD
from releve.model.objects import condition
from tests.support.control_plane import deployment, node, on_control_plane, pod
from tests.support.manifests import claim

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED, PREFERRED = (
    "requiredDuringSchedulingIgnoredDuringExecution",
    "preferredDuringSchedulingIgnoredDuringExecution",
)
THREE = [node("a1", {ZONE: "a"}), node("a2", {ZONE: "a"}), node("b1", {ZONE: "b", "cores": "8"})]
LASTING, PASSING = "Preemption is not helpful for scheduling", "No preemption victims found for incoming pod"


def term(app, key=HOST, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}


def near(app, key=HOST, **more):
    return {"affinity": {"podAffinity": {REQUIRED: [term(app, key, **more)]}}}


def away(app, key=HOST, **more):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term(app, key, **more)]}}}


def rather(which, app):
    return {"affinity": {which: {PREFERRED: [{"weight": 100, "podAffinityTerm": term(app)}]}}}


def spread(app, key, when="DoNotSchedule", **more):
    return {"topologySpreadConstraints": [term(app, key, maxSkew=1, whenUnsatisfiable=when, **more)]}


def on_nodes(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def having(key, operator, *values, field="matchExpressions"):
    return {field: [{"key": key, "operator": operator, "values": list(values)}]}


def asking(**requests):
    return {"container": {"resources": {"requests": requests}}}


def host_port(**port):
    return {"container": {"ports": [{"containerPort": 80, "hostPort": 80, **port}]}}


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def placement(plane):
    return Counter(
        each["spec"].get("nodeName") for each in plane.active_pods() if "ownerReferences" in each["metadata"]
    )


def why(plane):
    return condition(plane.get(POD), "PodScheduled")["message"]


@pytest.mark.parametrize(
    ("resident", "newcomer", "reasons", "preemption"),
    [
        ({}, asking(cpu="9", memory="9Gi"), "1 Insufficient cpu, 1 Insufficient memory", LASTING),
        (asking(cpu="3"), asking(cpu="1001m"), "1 Insufficient cpu", PASSING),
        ({}, {"nodeSelector": {"disk": "ssd"}}, "1 node(s) didn't match Pod's node affinity/selector", LASTING),
        (
            host_port(),
            host_port(hostIP="127.0.0.1"),
            "1 node(s) didn't have free ports for the requested pod ports",
            PASSING,
        ),
        ({}, near("nobody"), "1 node(s) didn't match pod affinity rules", LASTING),
        ({}, away("db"), "1 node(s) didn't match pod anti-affinity rules", PASSING),
        (away("web"), {}, "1 node(s) didn't satisfy existing pods anti-affinity rules", PASSING),
        (
            {},
            spread("web", ZONE),
            "1 node(s) didn't match pod topology spread constraints (missing required label)",
            LASTING,
        ),
    ],
)
@on_control_plane
async def test_a_pod_that_fits_nowhere_is_told_why(plane, resident, newcomer, reasons, preemption):
    await plane.create(node("one"), pod("db", {"app": "db"}, **resident))
    await plane.create(pod(**newcomer))
    preempting = f"no new claims to deallocate, preemption: 0/1 nodes are available: 1 {preemption}."
    assert [why(plane)] == plane.events("FailedScheduling") == [f"0/1 nodes are available: {reasons}. {preempting}"]


@on_control_plane
async def test_each_node_gives_its_own_reason_and_a_change_of_node_is_noticed(plane):
    await plane.create(pod())
    assert why(plane) == "no nodes available to schedule pods"
    taint = {"key": "gpu", "effect": "NoSchedule"}
    await plane.create(node("full", pods=0), node("closed", unschedulable=True), node("tainted", taints=[taint]))
    reasons = "1 Too many pods, 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable."
    assert why(plane).startswith(f"0/3 nodes are available: {reasons}")
    assert plane.get(NODE, "closed")["spec"]["taints"][0]["key"] == "node.kubernetes.io/unschedulable"

    await plane.patch(NODE, "closed", spec={"unschedulable": None})
    assert plane.get(POD)["spec"]["nodeName"] == "closed"
    assert not plane.get(NODE, "closed")["spec"].get("taints")


@pytest.mark.parametrize(
    ("replicas", "wish", "expected"),
    [
        pytest.param(6, {}, {"a1": 2, "a2": 2, "b1": 2}, id="spread by default"),
        (4, asking(cpu="3"), {"a1": 1, "a2": 1, "b1": 1, None: 1}),
        (4, host_port(), {"a1": 1, "a2": 1, "b1": 1, None: 1}),
        (4, away("web"), {"a1": 1, "a2": 1, "b1": 1, None: 1}),
        (2, {"nodeSelector": {ZONE: "b"}}, {"b1": 2}),
        (2, on_nodes(having("cores", "Gt", "4")), {"b1": 2}),
        (2, on_nodes(having(ZONE, "In", "c"), having("metadata.name", "In", "a2", field="matchFields")), {"a2": 2}),
        (2, on_nodes({}), {None: 2}),
        (2, near("db"), {"a1": 2}),
        (2, near("db", namespaces=["kube-system"]), {None: 2}),
        (2, near("db", namespaces=["kube-system"], namespaceSelector={}), {"a1": 2}),
        (2, away("db", ZONE), {"b1": 2}),
        (4, spread("web", ZONE) | on_nodes(having(HOST, "NotIn", "a1")), {"a2": 2, "b1": 2}),
        (4, spread("web", HOST, minDomains=4), {"a1": 1, "a2": 1, "b1": 1, None: 1}),
        (3, spread("web", ZONE) | {"nodeSelector": {ZONE: "b"}}, {"b1": 3}),
        (3, spread("web", ZONE, nodeAffinityPolicy="Ignore") | {"nodeSelector": {ZONE: "b"}}, {"b1": 1, None: 2}),
        (3, spread("web", HOST, "ScheduleAnyway"), {"a1": 1, "a2": 1, "b1": 1}),
        (1, rather("podAffinity", "db"), {"a1": 1}),
        (3, rather("podAntiAffinity", "web"), {"a1": 1, "a2": 1, "b1": 1}),
        (
            1,
            {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": having(HOST, "In", "a1")}]}}},
            {"a1": 1},
        ),
        (2, {"schedulerName": "another"}, {None: 2}),
    ],
)
@on_control_plane
async def test_where_replicas_go(plane, replicas, wish, expected):
    await plane.create(*THREE, pod("db", {"app": "db"}, nodeName="a1"))
    await plane.create(
        deployment(replicas=replicas, container=wish.get("container"), pod_spec=_without_container(wish))
    )
    assert placement(plane) == expected


def _without_container(wish):
    return {field: value for field, value in wish.items() if field != "container"}


@on_control_plane
async def test_one_pod_must_satisfy_all_of_anothers_affinity_terms(plane):
    await plane.create(node("one"), pod("db", {"app": "db"}), pod("cache", {"app": "cache"}))
    await plane.create(pod(affinity={"podAffinity": {REQUIRED: [term("db"), term("cache")]}}))
    assert "didn't match pod affinity rules" in why(plane)


@on_control_plane
async def test_pods_that_want_each_other_can_start_and_stay_together(plane):
    await plane.create(*THREE, deployment(pod_spec=near("web")))
    assert list(placement(plane).values()) == [3] and None not in placement(plane)


@pytest.mark.parametrize(("keys", "waiting"), [({}, 1), ({"matchLabelKeys": ["pod-template-hash"]}, 0)])
@on_control_plane
async def test_anti_affinity_blocks_a_surge_unless_it_keeps_to_one_revision(plane, keys, waiting):
    await plane.create(*THREE, deployment(pod_spec=away("web", **keys)))
    await plane.start()
    await plane.patch(DEPLOYMENT, spec={"template": {"metadata": {"annotations": {"again": "yes"}}}})
    assert placement(plane).total() == 4 and placement(plane)[None] == waiting


@on_control_plane
async def test_a_pod_holds_its_requests_until_it_has_stopped(plane):
    await plane.create(node("one"), pod("first", **asking(cpu="3")), pod(**asking(cpu="3")))
    await plane.delete(POD, "first")
    assert "Insufficient cpu" in why(plane)
    await plane.finish_stopping()
    assert plane.get(POD)["spec"]["nodeName"] == "one"


@on_control_plane
async def test_a_toleration_opens_a_node_and_a_soft_taint_only_deters(plane):
    soft, hard = ({"key": "team", "value": "ml", "effect": effect} for effect in ("PreferNoSchedule", "NoSchedule"))
    await plane.create(node("soft", taints=[soft]), node("hard", taints=[hard]))
    await plane.create(pod("plain"), pod("tolerant", tolerations=[hard]))
    assert [each["spec"]["nodeName"] for each in plane.list(POD)] == ["soft", "hard"]


@on_control_plane
async def test_a_gated_pod_waits_for_its_gate(plane):
    await plane.create(node("one"), pod(schedulingGates=[{"name": "example.com/wait"}]))
    assert condition(plane.get(POD), "PodScheduled")["reason"] == "SchedulingGated"
    await plane.patch(POD, spec={"schedulingGates": None})
    assert plane.events("Scheduled") == ["Successfully assigned default/web to one"]


@pytest.mark.parametrize(
    ("mode", "counts"), [("ReadWriteOnce", [3]), ("ReadWriteMany", [1, 1, 1]), ("ReadWriteOncePod", [1, 2])]
)
@on_control_plane
async def test_a_claim_is_awaited_bound_and_shared_as_its_mode_allows(plane, mode, counts):
    await plane.create(*THREE, deployment(pod_spec=mounting("data")))
    assert plane.events("FailedScheduling") == ['0/3 nodes are available: persistentvolumeclaim "data" not found.'] * 3
    await plane.create(claim(accessModes=[mode]))
    assert plane.get(CLAIM, "data")["status"] == {
        "phase": "Bound",
        "accessModes": [mode],
        "capacity": {"storage": "1Gi"},
    }
    assert list(placement(plane).values()) == counts


@on_control_plane
async def test_the_pods_of_a_deleted_node_are_replaced_elsewhere_at_once(plane):
    await plane.create(node("doomed"), deployment())
    await plane.create(node("spare"))
    await plane.delete(NODE, "doomed")
    assert [each["spec"]["nodeName"] for each in plane.list(POD)] == ["spare"] * 3


@on_control_plane
async def test_a_pod_that_names_a_missing_node_waits_a_while_for_it(plane):
    await plane.create(pod("early", nodeName="late"), pod("lost", nodeName="never"))
    await asyncio.sleep(30)
    await plane.create(node("late"))
    assert len(plane.list(POD)) == 2
    await asyncio.sleep(30)
    assert [each["spec"]["nodeName"] for each in plane.list(POD)] == ["late"]


def tolerating(key, seconds):
    return {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}


async def staying_after(plane, *waits):
    counts = []
    for seconds in waits:
        await asyncio.sleep(seconds)
        counts.append(len(plane.active_pods()))
    return counts


@on_control_plane
async def test_a_no_execute_taint_evicts_each_pod_when_its_toleration_ends(plane):
    briefly = tolerating("ill", 60)
    await plane.create(
        node("one"), pod("now"), pod("later", tolerations=[briefly]), pod("never", tolerations=[{"operator": "Exists"}])
    )
    await asyncio.sleep(500)
    await plane.patch(NODE, "one", spec={"taints": [{"key": "ill", "effect": "NoExecute"}]})
    assert condition(plane.get(POD, "now"), "DisruptionTarget")["reason"] == "DeletionByTaintManager"
    assert await staying_after(plane, 59, 2, 9999) == [2, 1, 1]


@on_control_plane
async def test_a_toleration_does_not_run_down_under_another_taint(plane):
    team, ill = ({"key": key, "effect": "NoExecute"} for key in ("team", "ill"))
    await plane.create(node("one", taints=[team]), pod(tolerations=[team, tolerating("ill", 60)]))
    await asyncio.sleep(500)
    await plane.patch(NODE, "one", spec={"taints": [team, ill]})
    await asyncio.sleep(50)
    await plane.patch(NODE, "one", spec={"taints": [team]})
    await plane.patch(NODE, "one", spec={"taints": [team, ill]})
    assert await staying_after(plane, 59, 2) == [1, 0]


@on_control_plane
async def test_a_toleration_does_not_run_down_while_the_pod_waits_for_a_node(plane):
    closed = node("one", unschedulable=True, taints=[{"key": "ill", "effect": "NoExecute"}])
    await plane.create(closed, pod(tolerations=[tolerating("ill", 60)]))
    await asyncio.sleep(500)
    await plane.patch(NODE, "one", spec={"unschedulable": None})
    assert await staying_after(plane, 59, 2) == [1, 0]

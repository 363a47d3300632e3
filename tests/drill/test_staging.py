"""What a drill makes of manifests and flags before it starts anything."""

import json

import pytest

from releve.failure import Failure
from releve.tools.drill.settings import Unverifiable
from releve.tools.drill.subject import choose_subject, missing_service
from releve.tools.drill.traffic.requests import BODY_LIMIT, Request, parse_request
from releve.tools.drill.venues.confinement import confine
from releve.tools.stage import missing_namespaces, missing_node_labels
from tests.support.drill import deployment, release, service

ORDER = Request("POST", "/orders", (("Content-Type", "text/plain"),), b"two, please")


def other(api_version, kind, name="thing", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | fields


def within(namespace, obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/", Request("GET", "/")),
        ("post /slow?ms=200&q=it's", Request("POST", "/slow?ms=200&q=it's")),
        ("POST /orders -H 'Content-Type: text/plain' -d 'two, please'", ORDER),
        ("POST /orders HTTP/1.1\r\nContent-Type: text/plain\r\nContent-Length: 3\r\n\r\ntwo, please", ORDER),
    ],
)
def test_a_request_is_written_in_curls_words_or_as_it_is_sent(text, expected):
    assert parse_request(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "GET",
        "GET orders",
        "GET / -x",
        "GET / -H 'hunter2'",
        "GET / -H 'A: b\nC: hunter2'",
        "GET / -d 'hunter2",
        "PUT / -d @/no/such/file",
    ],
)
def test_a_request_that_cannot_be_read_is_refused_without_its_headers(text):
    with pytest.raises(Failure) as raised:
        parse_request(text)
    assert "hunter2" not in str(raised.value)


def test_a_body_has_a_limit():
    with pytest.raises(Failure, match="over the limit"):
        parse_request(f"PUT / -d {'x' * (BODY_LIMIT + 1)}")


def test_a_path_cannot_break_out_of_its_line():
    head, _ = Request("GET", "/a b\r\nX: é").on_the_wire("web")
    assert head.startswith("GET /a%20b%0D%0AX:%20%C3%A9 HTTP/1.1\r\nHost: web\r\n")


def test_an_invalid_manifest_is_refused_with_its_place():
    with pytest.raises(Failure, match=r"web.yaml:\d+: Deployment web is refused: .*spec.replicas"):
        release(service(), deployment(spec={"replicas": -1}))


def test_the_http_port_of_what_rolls_is_driven_unless_another_is_named():
    cache = [deployment("cache", readinessProbe=None), service("cache", ports=[{"port": 6379}])]
    old = release(*cache, deployment("api"), service("api"), deployment(), service())
    new = release(*cache, deployment("api"), service("api"), deployment(image="myapp:v2"), service())
    chosen, others = choose_subject(old, new, None)
    assert (str(chosen), len(others), str(chosen.default_request(new))) == ("Service web, port 80", 2, "GET /ready")
    assert str(choose_subject(old, new, "cache:6379")[0].default_request(new)) == "GET /"
    with pytest.raises(Failure, match="no TCP port 81"):
        choose_subject(old, new, "web:81")


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"selector": {"app": "wbe"}}, "selects the pods of no Deployment"),
        ({"clusterIP": "None"}, "is headless"),
        ({"ports": [{"port": 53, "protocol": "UDP"}]}, "has no TCP port"),
    ],
)
def test_a_service_that_cannot_be_driven_is_not_papered_over(spec, why):
    entries = release(deployment(), service(**spec))
    assert missing_service(entries) is None
    with pytest.raises(Unverifiable, match=why):
        choose_subject(entries, entries, None)


def test_a_service_is_supplied_for_the_probed_port():
    supplied = missing_service(release(deployment(ports=[{"containerPort": 9100}])))
    assert supplied.object["spec"] == service()["spec"]


def test_nothing_that_reaches_outside_the_namespace_goes_to_a_real_cluster():
    volumes = [{"name": "a", "hostPath": {"path": "/"}}, {"name": "b", "persistentVolumeClaim": {"claimName": "c"}}]
    pod = {"volumes": volumes, "priorityClassName": "urgent", "hostPID": True}
    exposed = {"type": "LoadBalancer", "externalIPs": ["192.0.2.1"], "ports": [{"port": 80, "nodePort": 30080}]}
    entries = release(
        within("shop", deployment(pod=pod, ports=[{"containerPort": 8080, "hostPort": 80}])),
        within("shop", service(**exposed)),
        other("v1", "Namespace", "shop"),
        other("rbac.authorization.k8s.io/v1", "ClusterRole"),
        other("networking.k8s.io/v1", "Ingress", spec={"rules": [{"host": "shop.test"}]}),
        other("example.io/v1", "Database"),
    )
    kept, notes = confine(entries, "scratch", None)
    assert [f"{entry} {entry.key.namespace}" for entry in kept] == ["Deployment web scratch", "Service web scratch"]
    sent = json.dumps([entry.object for entry in kept])
    assert not [word for word in ("host", "Claim", "urgent", "LoadBalancer", "nodePort", "external") if word in sent]
    assert [note.split()[0] for note in notes] == ["Deployment", "ClusterRole", "Ingress", "Database"]
    for host, kinds in (("shop.test", ["Service", "Ingress"]), ("other.test", ["Service"])):
        _, *way_in = confine(entries, "scratch", f"http://{host}")[0]
        assert [entry.object["kind"] for entry in way_in] == kinds and way_in[0].object["spec"][
            "type"
        ] == "LoadBalancer"


def test_namesakes_from_two_namespaces_are_not_merged():
    with pytest.raises(Failure, match="Service web is in several namespaces"):
        confine(release(within("a", service()), within("b", service())), "scratch", None)


def test_only_namespaces_that_are_named_and_not_defined_are_supplied():
    objects = [*(within(name, service()) for name in ("a", "b", "b", "default")), other("v1", "Namespace", "a")]
    namespaces, notes = missing_namespaces(objects)
    assert namespaces == [other("v1", "Namespace", "b")] and len(notes) == 1


def test_nodes_suit_every_workload_and_take_turns_where_workloads_disagree():
    zones = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x", "y"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zones]}}
    pods = [{"nodeSelector": {"pool": "a"}}, {"nodeSelector": {"pool": "b"}}, {"affinity": {"nodeAffinity": required}}]
    nodes = [{"metadata": {"name": "one", "labels": {"zone": "y"}}}, {"metadata": {"name": "two"}}]
    labels, [note] = missing_node_labels([deployment(pod=pod) for pod in pods], nodes)
    assert labels == {"one": {"pool": "a"}, "two": {"pool": "b", "zone": "y"}} and "pool=a" in note
    assert missing_node_labels([deployment()], nodes) == ({}, [])

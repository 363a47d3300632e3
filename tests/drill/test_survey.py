"""What a drill learns from the old version, and which requests it tries for that."""

from dataclasses import replace

import pytest

from releve.drill import survey
from releve.model.manifests import Origin
from releve.release.default_requests import GRPC_HEALTH, default_requests
from releve.release.objects import Entry, Release
from releve.release.ports import served_ports
from releve.release.removals import removed
from releve.release.requests import Request
from tests.support.drill import deployment, port_timeline, release, result, service
from tests.support.manifests import manifest

READY, ROOT = Request("GET", "/ready", is_default=True), Request("GET", "/", is_default=True)
TCP_PROBE = {"tcpSocket": {"port": 8080}}
HEALTH = str(GRPC_HEALTH)


def ingress(*paths):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    paths = [{"path": path, "pathType": "ImplementationSpecific", "backend": backend} for path in paths]
    return manifest("Ingress", spec={"rules": [{"host": "*.shop.test", "http": {"paths": paths}}]})


@pytest.mark.parametrize(
    ("objects", "tried"),
    [
        ([deployment(), service()], ["GET /ready", "GET /"]),
        (
            [deployment(), service(), ingress("/api(/|$)(.*)", "/cart")],
            ["GET /ready", "GET /", "GET /api", "GET /cart"],
        ),
        ([deployment(readinessProbe=TCP_PROBE), service()], ["GET /", HEALTH]),
        ([deployment(readinessProbe={"grpc": {"port": 8080}}), service()], [HEALTH]),
        ([deployment(readinessProbe=None), service(ports=[{"port": 5432}])], []),
    ],
)
def test_the_manifests_say_which_requests_are_worth_trying(objects, tried):
    entries = release(*objects)
    requests = default_requests(served_ports(entries)[0], entries)
    assert list(map(str, requests)) == tried
    assert all(each.headers == (("Host", "www.shop.test"),) for each in requests if each.gateway)


@pytest.mark.parametrize(
    ("responses", "seconds", "served", "left_out"),
    [
        pytest.param({READY: 200, ROOT: 302}, 0, {"GET /ready": 200, "GET /": 302}, [], id="a redirect"),
        pytest.param({READY: 200, ROOT: 404}, 0, {"GET /ready": 200, "GET /": 404}, [], id="no such path"),
        pytest.param({ROOT: 200, GRPC_HEALTH: 501}, 0, {"GET /": 200}, [GRPC_HEALTH], id="HTTP/2 too"),
        pytest.param({READY: 200, ROOT: 500}, 5, {"GET /ready": 200}, [ROOT], id="an error may pass"),
        pytest.param({ROOT: 401, GRPC_HEALTH: "closed"}, 0, {"GET /": 401}, [], id="nothing else"),
        pytest.param({ROOT: "malformed", GRPC_HEALTH: 501}, 0, {HEALTH: 501}, [], id="gRPC with no health service"),
        pytest.param({ROOT: "reset", GRPC_HEALTH: "reset"}, 5, {}, [ROOT, GRPC_HEALTH], id="another protocol"),
    ],
)
def test_a_port_is_sent_what_its_old_version_serves(responses, seconds, served, left_out, monkeypatch):
    web, clock = port_timeline(), iter([0] * 4 + [seconds - 0.1] * bool(seconds) + [seconds])
    monkeypatch.setattr(survey, "time", type("Clock", (), {"monotonic": clock.__next__}))
    learning = survey.Survey({web: list(responses)})
    for index, response in 2 * list(enumerate(responses.values())):
        learning.see(web, result(1, request=index, **{"status" if isinstance(response, int) else "failure": response}))
    assert not (seconds and learning.is_done()) and learning.is_done()
    assert {str(each): min(each.usual) for each in learning.served(web)} == served
    assert learning.passed_over(web) == left_out


@pytest.mark.parametrize(("program", "names"), [("Helm", ["Service web"]), ("kustomize", [])])
def test_only_helm_deletes_what_a_release_no_longer_has(program, names):
    kept = manifest("ConfigMap")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    origin = Origin(program, "shop")
    old = Release(
        Entry(each.object, replace(each.manifest, origin=origin)) for each in release(deployment(), service(), kept)
    )
    assert list(map(str, removed(old, release(deployment())))) == names

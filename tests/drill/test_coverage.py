"""Ingress paths on a cluster where the drill runs no Ingress."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from releve.drill.coverage import Coverage
from releve.drill.settings import DrillSettings
from releve.model.kinds import INGRESS
from tests.support.drill import deployment, release, service
from tests.support.manifests import manifest, within

REAL = SimpleNamespace(serves_ingress=False, gateway="", own_request=None, scope="scratch")
APPS = [each(name) for name in ("web", "api") for each in (deployment, service)]


def ingress(**backends):
    paths = [
        {"path": f"/{path}", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": number}}}}
        for path, (name, number) in backends.items()
    ]
    return manifest("Ingress", spec={"rules": [{"host": "shop.test", "http": {"paths": paths}}]})


def coverage(*new):
    written = release(*APPS, ingress(cart=("web", 80), old=("web", 80))), release(*APPS, *new)
    staged = [
        release(*(within("scratch", each.object) for each in side if each.kind is not INGRESS)) for side in written
    ]
    return Coverage(written, tuple(staged), REAL, DrillSettings())


def test_ingress_paths_are_sent_to_the_service_which_may_drop_those_that_go_elsewhere():
    web, api = coverage(ingress(cart=("web", 80), old=("api", 80))).tried.values()
    assert {each.target: each.is_lenient for each in web} == {"/ready": False, "/": False, "/cart": False, "/old": True}
    assert web[2].headers == (("Host", "shop.test"),) and not web[2].gateway and len(api) == 2


@pytest.mark.parametrize(
    ("new", "words"),
    [
        pytest.param([], [], id="kubectl apply leaves the Ingress"),
        pytest.param([ingress(cart=("web", 80))], [], id="a path that never worked goes"),
        pytest.param([ingress(cart=("api", 80))], [], id="to another Service"),
        pytest.param([ingress(**{"": ("web", 80)})], [], id="a shorter prefix"),
        pytest.param([ingress(cart=("wbe", 80))], ["shop.test/cart leads to Service wbe"], id="a typo"),
        pytest.param([ingress(cart=("web", 8080))], ["lacks that port"], id="the pod's port"),
        pytest.param([ingress(basket=("web", 80))], ["no Ingress serves shop.test/cart"], id="a path in use goes"),
    ],
)
def test_a_path_that_comes_to_lead_nowhere_is_named(new, words):
    found = coverage(*new)
    web, requests = next(iter(found.tried.items()))
    web.requests = [replace(each, usual=frozenset({200})) for each in requests if each.target != "/old"]
    dead_ends = list(found.ingresses.dead_ends(found.services))
    assert len(dead_ends) == len(words) and all(word in dead_ends[0] for word in words)

"""From Ingresses to the router's rules, their status and their events."""

import base64
from asyncio import sleep

import pytest

from releve.daemon import not_acted_on
from releve.model.ingresses import CLASS_ANNOTATION, IS_DEFAULT
from releve.model.kinds import INGRESS
from releve.node.router import Certificate, IngressRule
from tests.support.manifests import manifest
from tests.support.node import on_virtual_clock, pod, service

ADDRESS = {"ip": "127.0.0.1", "ports": [{"port": 8080, "protocol": "TCP"}, {"port": 8443, "protocol": "TCP"}]}


def backend(name="web"):
    return {"service": {"name": name, "port": {"number": 80}}}


def ingress(name="shop", annotations=None, path="/", to=None, **spec):
    paths = [{"path": path, "pathType": "Prefix", "backend": to or backend()}]
    spec = {"rules": [{"host": "shop.test", "http": {"paths": paths}}], **spec}
    return manifest("Ingress", name, {"annotations": annotations or {}}, spec=spec)


def secret(name, chain):
    data = {"tls.crt": base64.b64encode(chain.encode()).decode(), "tls.key": base64.b64encode(b"key").decode()}
    return manifest("Secret", name, type="kubernetes.io/tls", data=data)


def addresses(b, name="shop"):
    return b.get(INGRESS, name)["status"]["loadBalancer"].get("ingress")


async def apply(b, *objects):
    await b.apply(*objects)
    await sleep(1)


@pytest.mark.parametrize("routing", ["safe", "kubernetes"])
@on_virtual_clock()
async def test_the_ports_are_open_while_there_is_an_ingress(b, routing):
    await apply(b, service(port={"name": "http"}))
    assert b.router.ingress is None
    await apply(b, ingress(path="/api/", defaultBackend=backend()))
    assert b.get(INGRESS, "shop")["spec"]["ingressClassName"] == "releve" and addresses(b) == [ADDRESS]
    assert b.router.ingress.rules == tuple(
        IngressRule(host, path, False, "default/web", 80)
        for host, path in [("shop.test", "/api"), ("shop.test", ""), ("", "")]
    )
    await b.kill_control()
    await b.start_control()
    await b.api.delete(b.get(INGRESS, "shop"))
    await sleep(1)
    assert b.router.ingress is None


@on_virtual_clock()
async def test_a_backend_is_found_by_its_ports_name_once_its_service_exists(b):
    await apply(b, ingress(to={"service": {"name": "web", "port": {"name": "http"}}}))
    assert b.router.ingress.rules[0].port == 0 and "no Service web" in b.events("InvalidBackend")[0]
    await apply(b, service(port={"name": "http", "appProtocol": "grpc"}))
    assert b.router.ingress.rules[0].port == 80 and "appProtocol grpc" in b.events("UnsupportedProtocol")[0]


@on_virtual_clock(routing="safe")
async def test_a_headless_service_is_routed_while_an_ingress_needs_it(b):
    await b.start(service(clusterIP="None"), pod())
    await apply(b, ingress())
    assert b.router.pods_of("default/web") == {b.uid()}
    await b.api.delete(b.get(INGRESS, "shop"))
    await sleep(1)
    assert b.router.routes["default/web"].ports == ()


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"ingressClassName": "nginx"}, "ingressClassName is nginx"),
        ({"annotations": {CLASS_ANNOTATION: "traefik"}}, "ingressClassName is traefik"),
        ({"annotations": {"traefik.ingress.kubernetes.io/router.middlewares": "login"}}, "router.middlewares"),
        ({"ingressClassName": "releve", "annotations": {"nginx.ingress.kubernetes.io/auth-url": "x"}}, "auth-url"),
    ],
)
@on_virtual_clock()
async def test_another_controllers_ingress_is_left_to_it(b, fields, why):
    await apply(b, service(), ingress(**fields))
    assert b.router.ingress is None and not addresses(b)
    assert b.get(INGRESS, "shop")["spec"].get("ingressClassName") == fields.get("ingressClassName")
    assert why in b.events("NotServed")[0] and why in not_acted_on.find(b.api)[0].reason
    theirs = {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}
    await b.api.update_status(b.get(INGRESS, "shop") | {"status": theirs})
    await sleep(1)
    assert b.get(INGRESS, "shop")["status"] == theirs and not not_acted_on.find(b.api)


@on_virtual_clock()
async def test_an_ingress_that_moves_to_another_class_loses_its_address(b):
    await apply(b, service(), ingress(annotations={"cert-manager.io/issuer": "own"}))
    assert addresses(b)
    await apply(b, ingress(ingressClassName="nginx"))
    assert b.router.ingress is None and not addresses(b)


@on_virtual_clock()
async def test_a_default_class_that_the_user_installs_comes_before_ours(b):
    traefik = manifest("IngressClass", "traefik", spec={"controller": "traefik.io/ingress-controller"})
    traefik["metadata"]["annotations"] = {IS_DEFAULT: "true"}
    await apply(b, traefik, ingress())
    assert b.get(INGRESS, "shop")["spec"]["ingressClassName"] == "traefik" and b.router.ingress is None


@on_virtual_clock()
async def test_the_older_ingress_keeps_a_path_and_a_hosts_certificate(b):
    await apply(b, service(), service("other"), secret("one", "first"), secret("two", "second"))
    await apply(b, ingress(tls=[{"hosts": ["shop.test"], "secretName": "one"}]))
    await apply(b, ingress("newer", to=backend("other"), tls=[{"hosts": ["shop.test"], "secretName": "two"}]))
    assert [each.service for each in b.router.ingress.rules] == ["default/web"]
    assert [each.secret for each in b.router.ingress.certificates if each.hosts] == ["default/one"]
    assert len(b.events("Conflict")) == 2


@on_virtual_clock()
async def test_a_certificate_follows_its_secret(b):
    await apply(b, service(), ingress(tls=[{"hosts": ["shop.test"], "secretName": "tls"}]))
    assert b.events("InvalidCertificate") == ["No Secret tls holds tls.crt and tls.key"]
    for chain in ("first", "renewed"):
        await apply(b, secret("tls", chain))
        assert b.router.ingress.certificates == (Certificate("default/tls", ("shop.test",), chain, "key"),)


@on_virtual_clock()
async def test_a_port_that_is_taken_is_one_event_and_opens_once_it_is_free(b):
    b.router.taken_ports |= {8080, 8443}
    await apply(b, service(), ingress())
    revision = b.store.revision
    await sleep(60)
    assert not addresses(b) and b.store.revision == revision
    assert "port 8080 on this machine for HTTP: Address already in use" in b.events("FailedToPublish")[0]
    b.router.taken_ports.clear()
    await sleep(6)
    assert addresses(b) == [ADDRESS]

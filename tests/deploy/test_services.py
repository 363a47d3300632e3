import pytest

from releve.model.kinds import DEPLOYMENT, INGRESS, SECRET, SERVICE
from tests.support.manifests import manifest, service
from tests.support.releases import app, labelled, web_service


def ingress(name, port=80):
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": port}}}}
    spec = {"ingressClassName": "elsewhere", "rules": [{"host": "shop.example.com", "http": {"paths": [path]}}]}
    return manifest("Ingress", "web", spec=spec)


def test_what_would_lead_nowhere_is_never_written(site):
    assert site.deploy(app(), web_service(), ingress("web"))["outcome"] == "deployed"
    before = site.get(SERVICE, "web"), site.get(INGRESS, "web")["spec"]
    for selecting, entrance, cause in [
        (web_service(selector={"app": "wbe"}), ingress("web"), "would have no endpoints: no pod of this release"),
        (web_service("htpp"), ingress("web"), "no pod has a port named htpp"),
        (web_service(8081), ingress("web"), "on Service web, port 80 gets"),
        (web_service(), ingress("wbe"), "there is no Service wbe"),
        (web_service(), ingress("web", 8080), "there is no Service web with the port 8080"),
    ]:
        result = site.deploy(app(), selecting, entrance)
        assert result["outcome"] == "failed" and cause in result["reason"]
        assert "earlier version" not in result["reason"]
        assert (site.get(SERVICE, "web"), site.get(INGRESS, "web")["spec"]) == before
    assert not site.names(SECRET)


def test_a_database_port_is_tried_by_a_connection_before_it_moves(site):
    def release(target):
        database = app(main={"readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}})
        database["spec"]["template"]["spec"]["containers"][0]["ports"].append({"containerPort": 8081})
        return database, service(ports=[{"port": 5432, "targetPort": target}])

    assert site.deploy(*release(8080))["unverified"] == ["only a connection was tried on Service web, port 5432"]
    assert "connection refused" in site.deploy(*release(8081))["reason"]
    assert site.get(SERVICE, "web")["spec"]["ports"][0]["targetPort"] == 8080


def test_a_new_service_with_a_mistyped_selector_is_refused(site):
    mistyped = app(replicas=0), web_service(selector={"app": "wbe"})
    assert "would have no endpoints" in site.deploy(*mistyped)["reason"]
    site.deploy(app(replicas=0))
    assert "would have no endpoints" in site.deploy(*mistyped)["reason"]


@pytest.mark.parametrize("kind", [SERVICE, INGRESS], ids=lambda kind: kind.name)
def test_traffic_moves_to_another_deployment_only_once_that_has_answered(site, kind):
    def release(**variables):
        leading = web_service(name="next") if kind is INGRESS else web_service(selector={"app": "next"})
        return app("next", variables=variables), leading, ingress(leading["metadata"]["name"])

    site.deploy(app(), web_service(), ingress("web"))
    before = site.get(kind, "web")["spec"]
    assert site.deploy(*release(STATUS=500))["outcome"] == "rolled-back"
    assert site.get(kind, "web")["spec"] == before and site.names(DEPLOYMENT, SERVICE) == {"web"}

    lines = site.command(release()).stdout.splitlines()
    rolled_out = next(index for index, line in enumerate(lines) if line.endswith("next  rolled out"))
    assert rolled_out < lines.index(f"{kind.name.lower()}/web configured") and lines[-1].startswith("Deployed")


def test_a_selector_that_cannot_hold_both_versions_moves_by_blue_green(site):
    def release(version):
        return labelled(app(), version=version), web_service(selector={"app": "web", "version": version})

    site.deploy(*release("1"))
    done = site.command(release("2"))
    assert done.exit_code == 0 and "Deployment web goes by blue-green" in done.stdout
    assert site.get(SERVICE, "web")["spec"]["selector"] == {"app": "web", "version": "2"}
    assert site.names(DEPLOYMENT) == {"web"}

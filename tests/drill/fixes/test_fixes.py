import pytest

from releve.drill.evidence.causes import Candidate, Loss
from releve.drill.evidence.timeline import ServiceTimeline
from releve.drill.fixes.inputs import FixInputs
from releve.drill.fixes.remedies import fixes_for
from releve.model.manifests import parse_manifests
from releve.release.default_requests import default_requests
from releve.release.ports import served_ports
from releve.release.requests import Request
from tests.support.drill import deployment, history, release, result, service, sleep, timeline_of
from tests.support.manifests import manifest

REFUSED = result(10.5, "refused")
STOPPED = history("old", deleted=10)


def offered(cause, new, old=None, scenario="rollout", failed=REFUSED, lag=1.0, pod=STOPPED):
    new = release(*new)
    old = release(*old, file="old.yaml") if old else new
    [port] = served_ports(old)
    web = ServiceTimeline(port, [*default_requests(port, new)[:1], Request("GET", "/orders")], {"old": pod})
    timeline = timeline_of({web: [result(2), result(3, request=1), failed]}, routing_lag=lag)
    loss = Loss(failed, web, web, cause, "old", "", (Candidate(cause, "old", ""),))
    return fixes_for([loss], FixInputs(web, old, new, scenario, timeline, {"old": ["old | KeyError"]}))


def running(*command):
    return {"preStop": {"exec": {"command": list(command)}}}


def patched(fixes):
    return [manifest.object for manifest in parse_manifests(fixes[-1].patch.text, "")]


@pytest.mark.parametrize(
    ("lag", "grace", "seconds", "new_grace"), [(1, 30, 3, 30), (1, 4, 3, 9), (30, 30, 33, 63), (0, 30, 2, 30)]
)
def test_the_sleep_outlasts_the_lag_and_the_grace_period_covers_the_sleep(lag, grace, seconds, new_grace):
    def web(grace, **container):
        return [deployment(pod={"terminationGracePeriodSeconds": grace}, **container), service()]

    assert patched(offered("routed-after-stop", web(grace), lag=lag)) == web(new_grace, lifecycle=sleep(seconds))


def test_a_hook_that_does_real_work_is_not_overwritten():
    hook = {"preStop": {"exec": {"command": ["nginx", "-s", "quit"]}}}
    [fix] = offered("routed-after-stop", [deployment(lifecycle=hook), service()])
    assert "does not wait: `nginx -s quit` stops the server before any sleep" in fix.advice
    assert patched([fix])[0] == deployment(lifecycle=running("sh", "-c", "sleep 3; nginx -s quit"))


def test_a_sleep_command_that_failed_becomes_the_sleep_action():
    hook = {"preStop": {"exec": {"command": ["/bin/sleep", "8"]}}}
    pod = history("old", pre_stop=8, deleted=10, signalled=10.1)
    fixes = offered("routed-after-stop", [deployment(lifecycle=hook), service()], pod=pod)
    assert "hook of container app failed" in fixes[0].advice and patched(fixes)[0] == deployment(lifecycle=sleep(8))


def test_the_app_behind_a_proxy_in_the_same_pod_outlasts_it():
    def web(front=None, **php):
        whole = deployment(lifecycle=front)
        whole["spec"]["template"]["spec"]["containers"].append({"name": "php", "image": "php"} | php)
        return [whole, service()]

    assert patched(offered("routed-after-stop", web())) == web(sleep(3), lifecycle=sleep(6))


def test_pods_stop_by_the_old_manifests_so_those_are_patched_too():
    old = [deployment(), service()]
    both = offered("routed-after-stop", [deployment(image="myapp:v2"), service()], old)
    assert [fix.patch.file for fix in both] == ["web.yaml", "old.yaml"]
    [only] = offered("routed-after-stop", [deployment(lifecycle=sleep(5)), service()], old)
    assert only.patch.file == "old.yaml" and "new manifests have what it takes" in only.advice


@pytest.mark.parametrize(
    ("probe", "failed", "path"),
    [
        (None, REFUSED, "/"),
        ({"tcpSocket": {"port": 8080}, "periodSeconds": 2}, result(9, status=503, request=1), "/orders"),
    ],
)
def test_the_probe_asks_for_what_failed(probe, failed, path):
    fixes = offered("routed-before-ready", [deployment(readinessProbe=probe), service()], failed=failed)
    assert patched(fixes)[0] == deployment(readinessProbe={"httpGet": {"path": path, "port": 8080}, "periodSeconds": 2})


def test_a_probe_that_passes_too_soon_is_the_apps_to_mend():
    [fix] = offered("routed-before-ready", [deployment(), service()])
    assert "Make the readiness path fail" in fix.advice and not fix.patch.diff


def test_an_app_that_was_draining_gets_time_and_one_that_went_on_gets_its_signal():
    def web(script, grace):
        return [deployment(command=["sh", "-c", script], pod={"terminationGracePeriodSeconds": grace}), service()]

    draining, went_on = result(9, "closed", took=6), result(15, "stale", opened=2)
    assert patched(offered("killed-at-deadline", web("app", 5), failed=draining)) == web("app", 11)
    assert patched(offered("killed-at-deadline", web("app", 5), failed=went_on)) == web("exec app", 5)
    [fix] = offered("killed-at-deadline", web("exec app", 5), failed=went_on)
    assert "will not help" in fix.advice and not fix.patch.diff


@pytest.mark.parametrize(
    "strategy", [{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}}]
)
def test_a_strategy_that_leaves_no_pod_is_made_to_surge(strategy):
    mended = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    fixes = offered("no-endpoints", [deployment(spec={"strategy": strategy}), service()])
    assert patched(fixes)[0]["spec"]["strategy"] == mended


def test_a_selector_that_names_the_version_loses_it():
    def web(version):
        return [deployment(labels={"version": version}), service(selector={"app": "web", "version": version})]

    assert patched(offered("no-endpoints", web("v2"), web("v1")))[1] == service()


@pytest.mark.parametrize(("also", "selector"), [({}, None), ({"tier": "front"}, {"release": "shop", "tier": "front"})])
def test_a_selector_is_never_widened_to_another_workloads_pods(also, selector):
    def shop(app):
        labels = {"app": app, "release": "shop"}
        web = deployment(labels=labels | also, spec={"selector": {"matchLabels": labels}})
        return [web, service(selector=labels), deployment("db", labels={"release": "shop"})]

    [fix] = offered("no-endpoints", shop("site"), shop("web"))
    assert (patched([fix])[1]["spec"]["selector"] if fix.patch.diff else None) == selector


def test_a_drain_needs_a_second_replica_and_a_budget():
    web, _, budget = patched(offered("no-endpoints", [deployment(spec={"replicas": 1}), service()], scenario="drain"))
    assert web == deployment()
    assert budget["spec"] == {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}


def test_an_error_comes_with_its_pods_log_and_the_unexplained_with_nothing():
    assert [fix.log for fix in offered("app-error", [deployment(), service()])] == [("old | KeyError",)]
    assert offered("unexplained", [deployment(), service()]) == []


def test_errors_from_stopping_pods_alone_are_the_shutdowns_doing():
    fixes = offered("app-error", [deployment(), service()], failed=result(10.5, status=503))
    assert patched(fixes[:1])[0] == deployment(lifecycle=sleep(3)) and "Only stopping pods" in fixes[1].advice


@pytest.mark.parametrize("target", [8080, 9090])
def test_a_port_that_moves_gets_a_name_on_both_sides(target):
    def web(number, target, **name):
        ports = [{"port": 80, "targetPort": target}]
        return [deployment(ports=[{"containerPort": number, **name}], readinessProbe=None), service(ports=ports)]

    fixes = offered("port-not-served", web(9090, target), web(8080, 8080))
    assert patched(fixes[:2]) == web(9090, "serving", name="serving")
    assert patched(fixes) == web(8080, 8080, name="serving")


def test_a_workload_that_is_renamed_shares_its_service_with_its_successor():
    def web(name):
        labels = {"app": "shop", "part": name}
        return [deployment(name, labels=labels, spec={"selector": {"matchLabels": labels}}), service(selector=labels)]

    assert patched(offered("no-endpoints", web("api"), web("serve")))[1] == service(selector={"app": "shop"})


def test_a_service_keeps_a_port_that_its_clients_use():
    new, kept = {"port": 81, "targetPort": 8080}, {"name": "port-80", "port": 80, "targetPort": 8080}
    fixes = offered("no-endpoints", [deployment(), service(ports=[new])], [deployment(), service()])
    assert patched(fixes)[1] == service(ports=[new | {"name": "port-81"}, kept])


def test_an_ingress_that_leads_nowhere_is_led_back():
    def web(name):
        path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}}
        spec = {"rules": [{"http": {"paths": [path]}}]}
        return [deployment(), service(), manifest("Ingress", spec=spec)]

    assert patched(offered("no-endpoints", web("wbe"), web("web"))) == web("web")

import pytest

from tests.plan.manifests import SIZED, summary, web
from tests.support.manifests import manifest

SERVICE = manifest("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
OLD, NEW = [web(replicas=4), SERVICE], [web("web:2", replicas=4), SERVICE]


def stages(forecast):
    return [(each["name"], each["old"], each["new"]) for each in forecast["stages"]]


def test_a_canary_is_counted_with_its_deployment(forecast):
    canary = forecast(NEW, OLD, "--strategy=canary", "--steps=20,50,80", "--bake=1m")
    assert stages(canary)[:3] == [("canary at 20%", 4, 1), ("canary at 50%", 4, 4), ("canary at 80%", 1, 4)]
    assert (canary["outcome"], canary["min_available"]) == ("completes", 4) and canary["seconds"] > 4 * 60
    assert [canary["steps"][-1][count] for count in ("old", "new", "terminating")] == [0, 4, 0]


def test_blue_green_takes_twice_the_pods(forecast, invoke):
    assert summary(forecast(NEW, OLD, "--strategy=blue-green")) == ("completes", 8, 4)
    assert "new pods out of service: 4 new beside 4 old" in invoke(NEW, OLD, "--strategy=blue-green").stdout


def test_a_quota_that_is_enough_for_a_rolling_update_stalls_blue_green(forecast):
    quota = manifest("ResourceQuota", "cpu", spec={"hard": {"requests.cpu": "3"}})
    old, new = ([web(image, SIZED, replicas=4), quota] for image in ("web:1", "web:2"))
    assert forecast(new, old)["outcome"] == "completes"
    stalled = forecast(new, old, "--strategy=blue-green")
    assert (stalled["outcome"], stalled["min_available"]) == ("stalls", 4) and "exceeded quota" in stalled["reason"]


@pytest.mark.parametrize("strategy", ["canary", "blue-green"])
def test_pods_that_are_never_ready_cost_no_old_one(forecast, strategy):
    stalled = forecast(NEW, OLD, "--strategy", strategy, "--never-ready")
    assert (stalled["outcome"], stalled["min_available"]) == ("stalls", 4) and "never become ready" in stalled["reason"]


def test_a_workload_that_cannot_be_copied_is_named(forecast):
    recreated = forecast([web(strategy={"type": "Recreate"})], None, "--strategy=canary")
    assert not recreated["stages"] and "Recreate forbids two versions at once" in recreated["assumptions"]


def test_a_change_that_the_api_refuses_is_refused_by_any_strategy(forecast):
    moved = web("web:2", replicas=4, selector={"matchLabels": {"app": "web", "tier": "front"}})
    moved["spec"]["template"]["metadata"]["labels"]["tier"] = "front"
    assert forecast([moved], OLD, "--strategy=canary")["outcome"] == "refused"

"""Against the real Prometheus."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from releve.deploy.judging.prometheus import metrics_in
from releve.model.kinds import DEPLOYMENT
from tests.support import needs
from tests.support.cluster import eventually, free_port
from tests.support.manifests import main_of
from tests.support.releases import app


def fetched(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=5) as response:
        return json.load(response)["data"]
    return None


@contextmanager
def running(folder, rules=(), flags=()):
    """Its metrics come from recording rules, which need no target."""
    (folder / "rules.json").write_text(json.dumps({"groups": [{"name": "all", "rules": list(rules)}]}))
    config, log = folder / "config.json", folder / "log"
    config.write_text(json.dumps({"global": {"evaluation_interval": "200ms"}, "rule_files": ["rules.json"]}))
    url = f"http://127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={url.removeprefix('http://')}", *flags]
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stderr=output) as process:
        try:
            names = [each["record"] for each in rules]
            eventually(lambda: fetched(f"{url}/api/v1/label/__name__/values") == names)
            yield url
        finally:
            process.kill()


@pytest.fixture
def judged(site, monkeypatch):
    """Deploys a second release, and gives the outcome, the reason and the tag that stays."""
    monkeypatch.setattr("releve.deploy.judging.prometheus.RETRY_SECONDS", 0)

    def deploy(url, query):
        site.deploy(app(replicas=0))
        result = site.deploy(app(replicas=0, image="myapp:v2"), flags=["--prometheus", url, "--query", query])
        return result["outcome"], result["reason"], main_of(site.get(DEPLOYMENT, "web"))["image"][-2:]

    return deploy


@needs.programs("prometheus")
def test_only_a_query_that_is_known_to_return_nothing_passes(judged, tmp_path):
    rules = [{"record": "errors", "expr": "vector(3)"}]
    with running(tmp_path, rules) as url:
        for query, expected, cause in [
            ("errors > 5", "deployed", ""),
            ("errors > 2", "rolled-back", 'returns 1 series, such as {"metric":{"__name__":"errors"'),
            ("erors > 2", "rolled-back", "has no metric erors"),
            ("(panics > 0) and on() errors", "deployed", ""),
            ("errors >", "failed", "parse error"),
            ("1 > bool 2", "failed", "gives no vector"),
        ]:
            outcome, reason, tag = judged(url, query)
            assert (outcome, tag) == (expected, "v2" if expected == "deployed" else "v1") and cause in reason
        assert "not as Prometheus does" in judged(f"{url}/mistyped", "errors > 5")[1]


@needs.programs("prometheus")
def test_an_empty_one_is_no_pass(judged, tmp_path):
    with running(tmp_path) as url:
        outcome, reason, tag = judged(url, "errors > 5")
    assert (outcome, tag) == ("failed", "v1") and "holds no metric at all" in reason


@needs.programs("prometheus")
def test_an_erroring_one_is_no_pass(judged, tmp_path):
    with running(tmp_path, flags=["--query.max-samples=1"]) as url:
        outcome, reason, tag = judged(url, "max_over_time(vector(1)[1m:1s]) > 5")
    assert (outcome, tag) == ("failed", "v1") and "it answers 422" in reason


@needs.programs("prometheus")
def test_one_that_goes_away_during_the_deploy_is_no_pass(site, tmp_path, monkeypatch):
    monkeypatch.setattr("releve.deploy.judging.prometheus.RETRY_SECONDS", 0)
    site.deploy(app(replicas=0))
    with ExitStack() as stack:
        url = stack.enter_context(running(tmp_path))
        monkeypatch.setattr("releve.deploy.judging.judge.Judge.expect", lambda *_, **__: stack.close())
        result = site.deploy(app(replicas=0, image="myapp:v2"), flags=["--prometheus", url, "--query=vector(0) > 1"])
    assert result["outcome"] == "rolled-back" and "cannot be reached" in result["reason"]


def test_an_unreachable_one_is_no_pass_and_its_password_is_not_shown(judged):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome, reason, tag = judged(f"http://me:hunter22@127.0.0.1:{closed.getsockname()[1]}", "errors > 5")
    assert (outcome, tag) == ("failed", "v1") and "cannot be reached" in reason and "hunter22" not in reason


def test_the_metrics_of_a_query_are_told_from_its_functions_and_labels():
    query = 'sum by (code) (rate(http_total{job="a}b"}[5m] offset 1h)) / on(code) job:all:sum > bool 1e3'
    assert metrics_in(query) == ["http_total", "job:all:sum"]

"""Real clusters, shared by the tests that only need a namespace in one."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import cluster, images, needs
from tests.support.registry import Registry

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # its handlers would run in every later test that forks

# The same examples in every run, however slow the machine.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def registry():
    """Serves the stand-ins of tests/support/images.py."""
    if reason := needs.why_no_containers():
        pytest.skip(reason)
    with Registry() as serving:
        images.publish_all(serving)
        yield serving


@pytest.fixture(scope="session")
def container_cluster(tmp_path_factory, registry):
    with cluster.started(tmp_path_factory.mktemp("containers"), "--registry-mirror", registry.url) as running:
        yield running


@pytest.fixture(scope="session")
def process_cluster(tmp_path_factory):
    """Needs only Python. The images myapp:v1 to v3 stand for tests/support/programs/app.py."""
    with cluster.started(tmp_path_factory.mktemp("processes"), *cluster.APP_ON_HOST) as running:
        yield running


def _in_namespace(running):
    if needs.missing("kubectl"):
        pytest.skip("needs kubectl on PATH")
    with running.scratch_namespace() as kubectl:
        yield kubectl


@pytest.fixture
def k(container_cluster):
    """kubectl, in a namespace of the test's own, on containers."""
    yield from _in_namespace(container_cluster)


@pytest.fixture
def k_processes(process_cluster):
    """The same on host processes."""
    yield from _in_namespace(process_cluster)

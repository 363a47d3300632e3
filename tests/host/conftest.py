import asyncio
import inspect

import pytest
import uvloop

from tests.support import keeper


def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    uvloop.run(asyncio.wait_for(test(**arguments), 120))
    return True


@pytest.fixture(scope="session")
def process_keeper(tmp_path_factory):
    with keeper.started(tmp_path_factory.mktemp("keeper"), "processes") as running:
        yield running


@pytest.fixture(scope="session")
def container_keeper(tmp_path_factory, registry):
    with keeper.started(tmp_path_factory.mktemp("keeper"), "containers", registry.url) as running:
        yield running


@pytest.fixture(params=["process", "container"])
def any_keeper(request):
    return request.getfixturevalue(f"{request.param}_keeper")


@pytest.fixture(params=["processes", "containers"])
def own_keeper(request, tmp_path):
    """Not started yet, and for this test alone."""
    mirror = request.getfixturevalue("registry").url if request.param == "containers" else None
    own = keeper.Keeper(tmp_path, request.param, mirror)
    yield own
    own.purge()

import pytest

from tests.support.cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    """Not yet started; stopped afterwards whatever the test did."""
    made = Cluster(tmp_path / "state")
    yield made
    made.releve("down", "--purge")

import pytest

import provgraph
from tests.exports.estate import fill


@pytest.fixture(scope="session")
def estate(tmp_path_factory):
    """Only read it."""
    folder = tmp_path_factory.mktemp("estate")
    with provgraph.open(folder / ".provgraph", "default") as space:
        fill(space, folder)
        yield space

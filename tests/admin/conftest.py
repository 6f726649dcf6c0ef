import shutil

import pytest

import provgraph
from tests.storage.conftest import setups as setups
from tests.storage.sample import fill


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with provgraph.open(folder / ".provgraph", "default") as space:
        fill(space, folder).edges()
    return folder


@pytest.fixture
def sample(sample_folder, disk, tmp_path):
    shutil.copytree(sample_folder, tmp_path, dirs_exist_ok=True)
    return disk

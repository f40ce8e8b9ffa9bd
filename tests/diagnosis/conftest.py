import pytest
from zoo.stored import unpack


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    unpack(folder)
    return folder

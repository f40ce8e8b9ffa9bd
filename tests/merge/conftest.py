import shutil

import pytest
from support.paths import SAMPLES


@pytest.fixture
def files(tmp_path):
    """The sample's files, by rank."""
    return sorted(shutil.copytree(SAMPLES / "recording-v1", tmp_path / "job").iterdir())

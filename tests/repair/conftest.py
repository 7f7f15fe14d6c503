import shutil

import pytest

from tests.repair.simulated import write_videos


@pytest.fixture(scope="session")
def _videos(tmp_path_factory):
    return write_videos(tmp_path_factory.mktemp("videos"))


@pytest.fixture
def folder(_videos, tmp_path):
    """30 videos, which are red, green and blue in turn."""
    return shutil.copytree(_videos, tmp_path, dirs_exist_ok=True)

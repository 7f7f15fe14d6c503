import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data that MMVQA_TEST_DATA names."""
    folder = os.environ.get("MMVQA_TEST_DATA")
    if not folder:
        pytest.skip("MMVQA_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def cache_dir(tmp_path, monkeypatch):
    """Give each test an empty cache of its own."""
    monkeypatch.setenv("MMVQA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def _scenes_without_a_download(monkeypatch):
    monkeypatch.setattr("mmvqa.audit.data.scene_features.IMAGE_MODEL", "colors")


@pytest.fixture(scope="session")
def _toy_original(tmp_path_factory):
    from tests.toy import write_msvd

    return write_msvd(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def toy(_toy_original, tmp_path):
    """A toy MSVD-QA that the test may damage."""
    return shutil.copytree(_toy_original, tmp_path / "toy")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny random model of a pretrained family."""
    from tests.pretrained import write_tiny

    return cache(lambda family, std=None: write_tiny(family, tmp_path_factory.mktemp(family), std))

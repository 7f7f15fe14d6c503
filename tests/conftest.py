import os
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

"""The cache's limit, and the command that shows and clears it."""

import os
import time
from unittest.mock import Mock

import numpy as np
import pytest

from mmvqa.cli import main
from mmvqa.io.cache.store import cache_root, read_entry, write_entry
from tests import jobs

MEGABYTE = {"values": np.zeros(10**6 - 1000, np.uint8)}


def path_of(name):
    return cache_root() / f"{name}.safetensors"


def write(*names):
    for name in names:
        write_entry(path_of(name), MEGABYTE)


def left_by_earlier_jobs(*names):
    """The first is the oldest."""
    assert jobs.finish(jobs.start(write, *names)) == [0]
    for age, name in enumerate(reversed(names), 1):
        os.utime(path_of(name), (time.time() - 60 * age,) * 2)


def kept():
    found = cache_root().rglob("*.safetensors")
    return sorted(str(path.relative_to(cache_root()).with_suffix("")) for path in found)


def use_and_wait(name, signal):
    read_entry(path_of(name))
    signal.touch()
    time.sleep(jobs.PATIENCE)


def test_the_least_recently_used_go_first(monkeypatch):
    left_by_earlier_jobs("features/a", "index/b", "towers/c", "features/d")
    monkeypatch.setenv("MMVQA_CACHE_GB", "0.0035")
    assert read_entry(path_of("features/a"))
    write("index/new")
    assert kept() == ["features/a", "features/d", "index/new"]


def test_a_job_keeps_what_it_needs_even_past_the_limit(monkeypatch):
    monkeypatch.setenv("MMVQA_CACHE_GB", "0.001")
    write("features/a", "towers/spare", "features/b", "index/c")
    assert kept() == ["features/a", "features/b", "index/c"]


def test_unasked_only_the_towers_outputs_are_limited(monkeypatch):
    left_by_earlier_jobs("features/a", "features/b", "towers/c", "towers/d")
    monkeypatch.setattr("mmvqa.io.cache.room._USUAL_GB", 0.0025)
    write("towers/new")
    assert kept() == ["features/a", "features/b", "towers/d", "towers/new"]


def test_clearing_spares_a_running_job_and_not_a_killed_one(tmp_path, capsys):
    left_by_earlier_jobs("features/used", "features/idle", "index/c")
    (cache_root() / "mine.txt").write_text("not an entry")
    job = jobs.start(use_and_wait, "features/used", tmp_path / "ready")
    jobs.wait_until((tmp_path / "ready").exists)
    assert main(["cache"]) == 0
    assert "holds 3.0 MB" in capsys.readouterr().out
    assert main(["cache", "--clear", "features"]) == 0
    assert kept() == ["features/used", "index/c"] and "running job" in capsys.readouterr().out
    job.kill()
    job.join()
    assert main(["cache", "--clear"]) == 0
    assert not kept() and (cache_root() / "mine.txt").exists()


def test_a_job_that_may_not_mark_its_entries_keeps_them_all(monkeypatch):
    left_by_earlier_jobs("features/a", "towers/b")
    monkeypatch.setattr(os, "utime", Mock(side_effect=PermissionError))
    assert read_entry(path_of("features/a")) and main(["cache", "--clear"]) == 0
    assert kept() == ["features/a"]


@pytest.mark.parametrize("text", ["20GB", "-1", "nan"])
def test_a_bad_limit_is_named(text, monkeypatch, capsys):
    monkeypatch.setenv("MMVQA_CACHE_GB", text)
    assert main(["cache"]) == 2 and "MMVQA_CACHE_GB" in capsys.readouterr().err

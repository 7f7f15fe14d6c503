"""Several ranks give what one does, and lose nothing."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.cli import main
from mmvqa.datasets import VideoBatchSampler
from mmvqa.io import Record
from tests import jobs
from tests.counting_reader import CountingReader, calls

ROOT = Path(__file__).parents[2]
FLAGS = "CountingReader --imports tests.counting_reader --ann open.json choice.json --videos videos"


def dumps(out):
    cells = json.loads(Path(out, "results.json").read_text())["cells"]
    return [(Path(cell["dump"]).read_text(), cell["metrics"]) for cell in cells]


def test_two_ranks_give_the_dump_of_one_also_after_one_is_killed(folder):
    assert main(["eval", *FLAGS.split(), "--out", "one"]) == 0
    (folder / "calls.log").unlink()
    command = [ROOT / "tools/dist_eval.sh", "2", *FLAGS.split(), "--out", "two"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    usual = os.environ | dict(PATH=path, PYTHONPATH=str(ROOT), CUDA_VISIBLE_DEVICES="")
    killed = subprocess.run(command, env=usual | dict(READER_DIES_AT="33"), capture_output=True)
    assert killed.returncode == 1 and b"was killed" in killed.stderr
    assert not Path("two/results.json").exists()
    subprocess.run(command, env=usual, check=True)
    assert dumps("two") == dumps("one")
    assert 42 < len(calls()) <= 42 + 6 + 5, "each rank loses at most one video's questions"


def slowly_on_rank_1(arguments):
    if os.environ["RANK"] == "1":
        generate = CountingReader.generate
        CountingReader.generate = lambda *args: time.sleep(1) or generate(*args)
    return main(arguments)


@pytest.mark.parametrize("questions", [21, 1])
def test_a_test_waits_for_a_slow_rank_and_allows_an_idle_one(folder, questions):
    rows = json.loads(Path("open.json").read_text())[:questions]
    Path("some.json").write_text(json.dumps(rows))
    flags = f"test CountingReader --no-evidence --ann {folder}/some.json --launcher pytorch"
    flags += f" --work-dir {folder}/run --dump {folder}/dump.jsonl"
    flags += " --cfg-options env_cfg.dist_cfg.timeout=1"
    assert jobs.on_ranks(2, slowly_on_rank_1, flags.split()) == [0, 0]
    dumped = map(json.loads, Path("dump.jsonl").read_text().splitlines())
    assert [row["id"] for row in dumped] == [row["id"] for row in rows]
    assert len(calls()) == questions


def batches_of(sizes, rank, ranks, videos):
    records = [Record("", str(video), "") for video, size in enumerate(sizes) for _ in range(size)]

    class Dataset(list):
        def get_data_info(self, row):
            return dict(record=self[row])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmvqa.datasets.samplers.get_dist_info", lambda: (rank, ranks))
        return list(VideoBatchSampler(SimpleNamespace(dataset=Dataset(records)), 8, videos))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=20), st.integers(1, 5), st.integers(1, 4))
def test_the_batches_are_the_same_on_any_number_of_ranks(sizes, ranks, videos):
    alone = batches_of(sizes, 0, 1, videos)
    assert (
        sorted(b for rank in range(ranks) for b in batches_of(sizes, rank, ranks, videos)) == alone
    )
    assert [row for batch in alone for row in batch] == list(range(sum(sizes)))


def test_the_ranks_are_balanced_by_videos_and_not_by_questions_alone():
    # Blocks of 16 questions would give one rank 2 videos to read, and the other 16.
    shares = [batches_of([8, 8] + [1] * 16, rank, 2, 1) for rank in (0, 1)]
    assert [(len(share), sum(map(len, share))) for share in shares] == [(9, 16), (9, 16)]

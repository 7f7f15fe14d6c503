import hashlib

import pytest

from mmvqa.errors import UserError
from mmvqa.io.annotations import split_by_video
from mmvqa.io.records import Record


def records(videos):
    return [Record(str(video), str(video), "Q") for video in range(videos)]


@pytest.mark.parametrize(
    ("videos", "sizes"), [(100, [70, 29, 1, 0]), (10, [7, 2, 1, 0]), (1, [1, 0, 0, 0])]
)
def test_sizes(videos, sizes):
    parts = split_by_video(records(videos), {"train": 0.7, "val": 0.29, "test": 0.01, "none": 0})
    assert [len(part) for part in parts.values()] == sizes


@pytest.mark.parametrize("seed", [0, 1])
def test_the_split_is_the_same_on_every_machine(seed):
    last = max(range(10), key=lambda video: hashlib.sha256(f"{seed}:{video}".encode()).digest())
    parts = split_by_video(records(10), {"val": 0.1, "train": 0.9}, seed)
    assert [record.video for record in parts["val"]] == [str(last)]


@pytest.mark.parametrize("fractions", [{"train": 80, "val": 20}, {"train": 1.5, "val": -0.5}, {}])
def test_fractions_must_add_up(fractions):
    with pytest.raises(UserError, match="add up to 1"):
        split_by_video(records(5), fractions)

"""The probes of a pretrained model repeat none of its work, and say how long they will take."""

import json
from collections import Counter
from contextlib import nullcontext
from itertools import count

import numpy as np
import pytest
import torch

from mmvqa.audit.data import scene_features
from mmvqa.audit.probing import changes, schedule
from mmvqa.audit.probing.changes import Footage, shuffled_places
from mmvqa.cli import main
from mmvqa.features.index import FrameIndex
from mmvqa.models.pretrained import ImageTextMatcher, ZeroShot
from tests.biased_models import write_questions


def audit(tiny, family, ann, out, *more):
    words = tiny(family), "--evidence-model", tiny("siglip"), "--ann", ann, "--out", out, *more
    assert main(["audit", *map(str, words)]) == 0
    return json.loads((out / "audit.json").read_text())


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def watch(kind, name):
        usual = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *args: counts.update([name]) or usual(*args))

    watch(ImageTextMatcher, "embed_frames"), watch(FrameIndex, "_embed"), watch(ZeroShot, "_ask")
    return counts


@pytest.mark.parametrize("family", ["blip", "talkative_smolvlm"])
def test_only_the_index_embeds_and_no_figure_changes(
    family, clips, tiny, tmp_path, calls, monkeypatch
):
    ann = write_questions(tmp_path / "q.json", clips, 4)
    found = audit(tiny, family, ann, tmp_path / "a")
    assert calls["embed_frames"] == calls["_embed"] > 0
    assert found["scenes_by"] == f"the index of {tiny('siglip')}"

    asked = calls.pop("_ask")
    monkeypatch.setattr(ZeroShot, "_remembering", lambda self: nullcontext())
    again = audit(tiny, family, ann, tmp_path / "b")
    assert again["models"] == found["models"] and asked < calls["_ask"]


def test_scenes_are_not_from_an_index_that_lacks_the_training_videos(
    clips, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr("mmvqa.audit.data.scene_features.IMAGE_MODEL", tiny("clip"))
    ann = write_questions(tmp_path / "q.json", clips, 2)
    train = write_questions(tmp_path / "train.json", clips, 9, seed=1)
    found = audit(tiny, "blip", ann, tmp_path, "--train-ann", train)
    assert found["scenes_by"] == tiny("clip")


@pytest.mark.parametrize("probe", changes.OF_THE_VIDEO + changes.OF_THE_EVIDENCE)
def test_a_clips_vector_moves_with_it(probe):
    own, donor, rng = np.arange(6.0), np.arange(10.0, 14), np.random.default_rng(0)
    frames = [torch.tensor(n, dtype=torch.uint8).view(-1, 1, 1, 1, 1) for n in (own, donor)]
    chance = shuffled_places(6, rng), rng.random(6)
    video = Footage(*frames, [True, False] * 3, *chance, (own[:, None], donor[:, None]))
    assert video.changed_vectors(probe)[:, 0].tolist() == video.changed(probe)[0].flatten().tolist()
    assert own.tolist() == [0, 1, 2, 3, 4, 5] and donor.tolist() == [10, 11, 12, 13]


def test_a_shuffle_shows_a_reader_its_own_frames_in_another_order():
    for seed in range(30):
        order = shuffled_places(20, np.random.default_rng(seed), 4)
        assert sorted(order) == [*range(20)]
        assert sorted(order[2::5]) == [2, 7, 12, 17] != order[2::5].tolist()


def test_the_time_left_is_said_once_and_leaves_out_the_warm_up(monkeypatch, capsys):
    clock = iter([100, 104, 112, 200])
    monkeypatch.setattr(schedule, "monotonic", lambda: next(clock))
    forecast = schedule._Forecast(330, after=lambda: 120)
    for _ in range(4):
        forecast.add(10)
    assert capsys.readouterr().err == "The audit will take about 5 more minutes.\n"


@pytest.mark.parametrize(("flags", "each"), [((), 0), (("--scenes", "colors"), 10)])
def test_the_time_left_counts_the_scenes_unless_the_index_gives_them(
    flags, each, clips, tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(schedule, "monotonic", count(step=10).__next__)
    monkeypatch.setattr(schedule, "turns", lambda records: ([n] for n in range(len(records))))
    monkeypatch.setattr(scene_features, "perf_counter", count(step=600).__next__)
    found = audit(tiny, "blip", write_questions(tmp_path / "q.json", clips, 4), tmp_path, *flags)
    minutes = max(round((found["questions"] - 2) / 6 + each * found["videos"]), 1)
    assert f"The audit will take about {minutes} more minute" in capsys.readouterr().err

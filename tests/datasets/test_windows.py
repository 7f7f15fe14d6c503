"""A record's window is the only part of its video that a model sees."""

import json

import numpy as np
import pytest
from mmengine.dataset import Compose

from mmvqa.cli import main
from mmvqa.datasets.transforms import DecodeFrames, LoadFeatures, SampleFrames
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.features.sources import CachedFeatures
from mmvqa.io.records import Record
from mmvqa.io.video.sampling import frames_in
from tests.videos import write_video

FEATURES = dict(num_clips=2, appearance=dict(type="mmvqa.ColorHistogram"))
RED, BLUE = (220, 0, 0), (0, 0, 220)


@pytest.fixture
def video(tmp_path):
    """Red for two seconds, and then blue for two."""
    frames = np.repeat(np.array([RED, BLUE], np.uint8), 50, 0)[:, None, None]
    return write_video(tmp_path / "v.mp4", np.tile(frames, (1, 32, 32, 1)))


def item(video, window, **fields):
    return dict(record=Record("q", "v", "Q", window=window, **fields), filename=str(video))


@pytest.mark.parametrize(
    ("window", "frames"),
    [
        (None, range(4)),
        ((1, 3), range(1, 3)),
        ((0.9999, 3.0001), range(1, 3)),
        ((1.5, 2.5), range(1, 3)),
        ((2, 2), range(2, 3)),
        ((-5, 99), range(4)),
    ],
)
def test_the_frames_of_a_window(window, frames):
    assert frames_in(window, np.arange(5.0)) == frames


@pytest.mark.parametrize(("window", "colour"), [((0, 2), RED), ((2, 4), BLUE)])
def test_pixels(video, window, colour):
    found = Compose([SampleFrames(4, random=True), DecodeFrames()])(item(video, window))
    assert np.abs(found["clips"] - np.array(colour)).max() < 12
    assert found["clip_times"][[0, -1], [0, 1]] == pytest.approx(window)


def test_each_window_has_its_own_cached_features(video):
    source, windows = video_source(FEATURES), [(0, 2), (2, 4), None]
    assert source.load({"v": video}, {"v": windows}) == {}
    load = LoadFeatures(source=CachedFeatures(source.keys))
    first, second, whole = (load(item(video, window)) for window in windows)
    np.testing.assert_allclose(first["clips"], whole["clips"][[0, 0]], atol=0.05)
    np.testing.assert_allclose(second["clips"], whole["clips"][[1, 1]], atol=0.05)
    assert np.abs(first["clips"] - second["clips"]).max() > 0.5
    np.testing.assert_allclose(second["clip_times"], [[2, 3], [3, 4]])
    np.testing.assert_array_equal(source.extract(video, (2, 4))[0], second["clips"])


@pytest.mark.parametrize("features", [None, FEATURES])
def test_a_window_past_the_end_is_a_fault_before_the_run(video, features):
    faults = video_source(features).load({"v": video}, {"v": [(0, 1), (6, 9)]})
    assert "6 to 9 s, lies outside its video of 4 s" in faults["v"]


def test_check_finds_it_too(video, capsys):
    (table := video.with_name("qa.json")).write_text(
        json.dumps(dict(video="v", question="Q", window=[6, 9]))
    )
    assert main(["check", str(table), "--videos", str(video.parent)]) == 2
    assert "lies outside" in capsys.readouterr().err


def test_precomputed_features_need_a_duration(tmp_path):
    np.save(tmp_path / "v.npy", np.arange(1.0, 5)[:, None])
    load = LoadFeatures(files=[str(tmp_path)])
    found = load(item("", (2, 6), duration=8))
    assert found["clips"].tolist() == [[2], [3]] and found["clip_times"].tolist() == [
        [2, 4],
        [4, 6],
    ]
    with pytest.raises(UserError, match="precomputed features have no times"):
        load(item("", (2, 6)))

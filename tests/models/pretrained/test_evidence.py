from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.features import search
from mmvqa.io import Prediction
from mmvqa.io.predictions import chosen_clips, is_undecided, reads_whole_video
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.io.video.sampling import Timeline
from mmvqa.models.pretrained.evidence import best_run, evidence_scores
from tests.videos import write_video


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def shots(lengths, noise=0.01):
    clips = np.repeat(np.eye(8)[: len(lengths)], lengths, 0)
    return unit(clips + 1 + noise * np.random.default_rng(0).normal(size=clips.shape))


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=9))
def test_the_best_run_has_the_largest_sum(gains):
    run = gains[best_run(np.array(gains, float))]
    assert run and sum(run) == max(
        sum(gains[a:b]) for a, b in combinations(range(len(gains) + 1), 2)
    )


@pytest.mark.parametrize("lengths", [(5, 5, 5, 5), (12, 3, 5), (2, 10, 8), (0, 4, 16), (60, 25, 0)])
def test_the_matching_shot_is_found_whatever_its_length(lengths):
    prediction = Prediction("0", clip_scores=evidence_scores(shots(lengths), np.eye(8)[1]).tolist())
    assert chosen_clips(prediction) == (np.repeat(range(len(lengths)), lengths) == 1).tolist()
    assert not reads_whole_video(prediction) and not is_undecided(prediction)


@pytest.mark.parametrize("clips", [shots([20]), shots([20], 0), shots([1]), shots([0, 0, 10, 10])])
def test_where_nothing_stands_out_the_whole_video_is_read(clips):
    assert evidence_scores(clips, np.eye(8)[1]).tolist() == [1] * len(clips)


@pytest.mark.parametrize(("offset", "found"), [(0, True), (3, False)])
def test_a_small_gain_counts_only_in_another_scene(offset, found):
    clips = unit(np.repeat(np.eye(8)[:2], (15, 5), 0) + offset * np.eye(8)[2])
    share = 0.03 / clips[-1, 1]
    question = share * np.eye(8)[1] + np.sqrt(1 - share**2) * np.eye(8)[7]
    assert (evidence_scores(clips, question).min() < 0.5) == found


class Colours:
    """Matches the text "green" with green frames, and counts the frames that it sees."""

    seen = 0

    def embed_frames(self, frames):
        self.seen += len(frames)
        return unit(np.array([frame.pixels.mean((0, 1)) for frame in frames]))

    def embed_texts(self, texts):
        return np.eye(3)[[["red", "green", "blue"].index(text) for text in texts]]


def test_a_long_video_is_searched_coarse_to_fine(tmp_path):
    frames = np.full((3600, 16, 16, 3), (200, 30, 30), np.uint8)
    frames[2500:2530] = (30, 200, 30)
    video = write_video(tmp_path / "hour.mp4", frames, stamps=range(0, 360_000, 100))
    times, searcher = scan_video(video), search.VideoSearch({})
    searcher.matcher = Colours()

    timeline = Timeline.of(times, None, steady=False)
    clips = searcher.clips(video, None, timeline, "green", 20)
    seconds = clips.times(times)
    assert len(seconds) == 20 and seconds[0, 0] == 0 and seconds[-1, 1] == times[-1]
    assert (seconds[1:, 0] == seconds[:-1, 1]).all()
    green = read_frames(video, clips.frames[:, 0]).mean((1, 2))[:, 1] > 100
    assert [seconds[green].min(), seconds[green].max()] == pytest.approx([2500, 2530], abs=4)
    assert searcher.matcher.seen <= 128 + 32

    before, uniform = searcher.matcher.seen, searcher.clips(video, None, timeline, "blue", 20)
    assert np.ptp(np.diff(uniform.segments)) == 0 and searcher.matcher.seen == before

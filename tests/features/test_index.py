import threading

import numpy as np
import pytest
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.features.index import FrameIndex, text_track
from mmvqa.io.subtitles import Cue
from mmvqa.io.video.distinct import distinct_frames, look_edges
from mmvqa.io.video.reading import scan_video
from mmvqa.models.pretrained import ImageTextMatcher
from tests.colours import COLOURS, use_colours, write_colours
from tests.toy import write_tiny_bert
from tests.videos import write_video

LONG = ("red", 290), ("green", 20), ("red", 400), ("blue", 2), ("red", 100)


@pytest.fixture
def seen(monkeypatch):
    return use_colours(monkeypatch)


@pytest.fixture
def index(tiny):
    matcher = ImageTextMatcher(name=tiny("siglip"))
    return lambda budget=None: FrameIndex(matcher, budget)


def scenes(track):
    colours = (list(COLOURS)[place] for place in track.vectors.argmax(1))
    return [
        (colour, *span) for colour, span in zip(colours, track.spans.round().tolist(), strict=True)
    ]


def test_a_still_stretch_costs_one_frame_and_edges_are_on_the_cuts(index, seen, tmp_path):
    track = index().track(write_colours(tmp_path / "a.mp4", *LONG))
    assert scenes(track) == [
        *[("red", 0, 290), ("green", 290, 300), ("green", 300, 310), ("red", 310, 600)],
        *[("red", 600, 710), ("blue", 710, 712), ("red", 712, 812)],
    ]
    assert seen == ["red", "green", "green", "red", "red", "blue"]


def test_noise_is_no_change_but_a_small_thing_is(tmp_path):
    frames = np.random.default_rng(0).normal(120, 6, (200, 120, 160, 3)).astype(np.uint8)
    frames[100:150, 52:60, 72:80] = 200
    video, embedded = write_video(tmp_path / "a.mp4", frames, preset="ultrafast"), []

    def embed(batch):
        embedded.extend(batch)
        return np.ones((len(batch), 1))

    distinct_frames(video, times := scan_video(video), look_edges(times, 1), embed, int)
    assert [frame[55, 75, 0] > 160 for frame in embedded] == [False, True]


@pytest.mark.parametrize("start", [0, 0.3, 10.9, 11.2, 11.6, 12.1, 27.7, 28])
def test_nothing_that_lasts_two_seconds_is_missed_even_without_a_cut(start, tmp_path):
    frames = np.full((300, 32, 32, 3), 100, np.uint8)
    frames[round(10 * start) :][:20, :4, :4] = 255
    video = write_video(tmp_path / "a.mp4", frames, stamps=range(0, 3000, 10), preset="ultrafast")
    times = scan_video(video)
    _, vectors = distinct_frames(
        video, times, look_edges(times, 2), lambda batch: np.array(batch)[:, 0, 0], int
    )
    assert vectors.max() > 200


def test_it_is_built_once_goes_on_from_a_stop_and_mends_damage(
    index, seen, tmp_path, cache_dir, monkeypatch
):
    video, embed = write_colours(tmp_path / "a.mp4", *LONG), ImageTextMatcher.embed_frames

    def stop_in_the_last_part(self, frames):
        if len(seen) == 4:
            raise KeyboardInterrupt
        return embed(self, frames)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ImageTextMatcher, "embed_frames", stop_in_the_last_part)
        index().track(video)
    assert index().stored(video) is None
    whole = scenes(index().track(video))
    assert len(seen) == 6
    assert scenes(index().stored(video.rename(tmp_path / "moved.mp4"))) == whole and len(seen) == 6
    entry = next(cache_dir.glob("v1/index/*/*-1.safetensors"))
    entry.write_bytes(entry.read_bytes()[:-1] + b"\x01")
    assert scenes(index().track(tmp_path / "moved.mp4")) == whole and len(seen) == 8


def test_a_window_needs_only_its_own_part(index, seen, tmp_path):
    track = index().track(write_colours(tmp_path / "a.mp4", *LONG), (700, 720))
    assert track.spans[0, 0] == pytest.approx(600, abs=1) and seen == ["red", "blue"]


def test_several_builders_share_the_work(index, seen, tmp_path):
    videos = [write_colours(tmp_path / f"{name}.mp4", (name, 700)) for name in ("red", "blue")]
    builders = [threading.Thread(target=index().build, args=[videos]) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, builders))
    assert sorted(seen) == ["blue"] * 3 + ["red"] * 3 and all(map(index().stored, videos))


def test_a_cache_that_cannot_be_written_costs_only_time(index, seen, tmp_path, monkeypatch):
    monkeypatch.setenv("MMVQA_CACHE", str(video := write_colours(tmp_path / "a.mp4", *LONG)))
    built = index()
    assert built.build([video]) == {} and len(built.track(video)) == len(built.track(video)) == 7
    assert len(seen) == 6


def test_other_weights_precision_or_budget_get_another_index(tiny, tmp_path):
    video = write_colours(tmp_path / "a.mp4", ("red", 2), ("blue", 2))
    FrameIndex(first := ImageTextMatcher(name=tiny("siglip"))).track(video)
    others = dict(name=tiny("siglip", 0.1)), dict(name=tiny("siglip"), dtype="bfloat16")
    assert not any(FrameIndex(ImageTextMatcher(**other)).stored(video) for other in others)
    assert FrameIndex(first).stored(video) and not FrameIndex(first, 2).stored(video)


def test_one_picture_and_a_folder_of_frames(index, seen, tmp_path):
    for number, name in enumerate(["red"] * 9 + ["blue"] * 3):
        Image.new("RGB", (16, 16), COLOURS[name]).save(tmp_path / f"{number}.png")
    assert scenes(index().track(tmp_path)) == [("red", 0, 9), ("blue", 9, 12)]
    assert len(index().track(write_video(tmp_path / "a.mp4", np.zeros((1, 16, 16, 3), "u1")))) == 1


def test_vectors_that_are_not_finite_are_refused(index, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageTextMatcher, "embed_frames", lambda _, f: np.full((len(f), 2), np.nan))
    with pytest.raises(UserError, match="not finite"):
        index().track(write_colours(tmp_path / "a.mp4", ("red", 2)))


def test_cues_are_embedded_once(tmp_path, monkeypatch):
    encoder = ImageTextMatcher(name=write_tiny_bert(tmp_path / "bert"))
    cues = [Cue(0, 1, "who is there"), Cue(5, 5, "cats"), Cue(8, 9, "who is there")]
    expected = encoder.embed_apart([cue.text for cue in cues])
    text_track(encoder, cues)
    monkeypatch.delattr(ImageTextMatcher, "_embed_texts")
    track = text_track(encoder, cues)
    np.testing.assert_allclose(track.vectors, expected, atol=2e-3)
    assert track.spans.tolist() == [[0, 1], [5, 7], [8, 9]]

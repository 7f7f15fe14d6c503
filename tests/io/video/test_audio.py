import tracemalloc

import numpy as np
import pytest

from mmvqa.errors import UserError
from mmvqa.io.video.audio import has_sound, read_sound
from mmvqa.io.video.reading import scan_video
from tests.sounds import beeps, onsets, write_with_sound
from tests.videos import write_numbered


def heard(video, start=0):
    return onsets(np.concatenate([*read_sound(video, start)]))


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.mp4", "aac", 44_100, "stereo"),
        ("a.mov", "pcm_s16le", 8_000, "mono"),
        ("a.mkv", "flac", 96_000, "7.1"),
        ("a.mkv", "pcm_s16le", 16_000, "quad"),  # Matroska keeps only the number of channels.
        ("a.mkv", "libopus", 48_000, "stereo"),
        ("a.ts", "ac3", 48_000, "5.1(side)"),
        ("a.avi", "pcm_s16le", 22_050, "stereo"),
    ],
)
def test_any_track_is_16_khz_mono(name, codec, rate, layout, tmp_path):
    video = write_with_sound(tmp_path / name, {0: beeps(2, [0.4, 1.6], rate)}, rate, layout, codec)
    samples = np.concatenate([*read_sound(video)])
    assert samples.dtype == np.float32 and samples.shape[1] == 1
    assert onsets(samples) == pytest.approx([0.4, 1.6], abs=0.01)
    assert np.abs(np.fft.rfft(samples[:16_000, 0])).argmax() == 1000
    assert 0.4 < samples.max() < 0.7
    assert heard(video, 1.5) == pytest.approx([0.1], abs=0.01)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
@pytest.mark.parametrize(("sound_at", "picture_at"), [(3, 0), (0, 2), (7, 7), (7, 9)])
def test_sound_is_on_the_clock_of_the_frames(name, sound_at, picture_at, tmp_path):
    parts = {sound_at: beeps(1, [0.5])}
    video = write_with_sound(tmp_path / name, parts, first_frame=picture_at)
    after_first_frame = heard(video)[0] - scan_video(video)[0]
    assert after_first_frame == pytest.approx(sound_at + 0.5 - picture_at, abs=0.01)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_gap_in_the_stamps_is_silence(name, tmp_path):
    parts = {0: beeps(1.024, [0.5]), 15: beeps(1, [0.5])}
    video = write_with_sound(tmp_path / name, parts, frames=80, fps=5)
    assert heard(video) == pytest.approx([0.5, 15.5], abs=0.01)


def test_joined_files_stay_in_step_with_their_frames_though_the_format_changes(tmp_path):
    part = write_with_sound(tmp_path / "part.ts", {0: beeps(1.2, [0.5])}, frames=50)
    sound = {0: beeps(1.2, [0.5], 48_000)}
    other = write_with_sound(tmp_path / "other.ts", sound, 48_000, "stereo", frames=50)
    (video := tmp_path / "joined.ts").write_bytes(part.read_bytes() * 2 + other.read_bytes())
    assert heard(video) == pytest.approx(scan_video(video)[[0, 50, 100]] + 0.5, abs=0.02)


def test_the_default_track_is_read(tmp_path):
    video = write_with_sound(tmp_path / "a.mkv", {0: beeps(1, [0.6])}, other=beeps(1, [0.2]))
    assert heard(video) == pytest.approx([0.6], abs=0.01)


def test_memory_does_not_grow_with_the_length(tmp_path):
    video = write_with_sound(tmp_path / "a.mkv", {0: beeps(1.024, [0]), 3600: beeps(1, [0])})
    tracemalloc.start()
    seconds = sum(map(len, read_sound(video))) / 16_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert seconds == pytest.approx(3601, abs=0.1) and peak < 2e6


def test_no_track_is_no_sound_and_no_video_is_an_error(tmp_path):
    for video in (write_numbered(tmp_path / "a.mp4", 3), tmp_path):
        assert not has_sound(video) and not [*read_sound(video)]
    with pytest.raises(UserError, match="Cannot read the video"):
        has_sound(tmp_path / "absent.mp4")

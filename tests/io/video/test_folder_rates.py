"""Folders of frames at another rate than one a second."""

import json
import shutil
import warnings

import pytest
from PIL import Image

from mmvqa.cli import main
from mmvqa.io.cache.videos import fingerprint, footage_key
from mmvqa.io.video.frame_times import cache_frame_times, frame_times, window_fault
from mmvqa.io.video.reading import scan_video
from mmvqa.io.video.sampling import frames_in


def write_frames(folder):
    folder.mkdir(parents=True)
    for number in range(1, 13):
        Image.new("RGB", (16, 16), (20 * number, 0, 0)).save(folder / f"{number:05d}.jpg")
    return folder


@pytest.mark.parametrize(
    ("path", "seconds"),
    [
        ("frames_fps3_hq/clip", 4),
        ("frames_fps3_hq/castle_frames/clip", 4),
        ("frames_0.5fps/clip", 24),
        ("frames/clip_30fps", 12),
        ("videos_30fps/clip", 12),
    ],
)
def test_the_name_above_gives_the_rate(tmp_path, path, seconds):
    assert scan_video(write_frames(tmp_path / path))[-1] == seconds


def test_the_same_frames_at_two_rates_share_nothing_in_the_cache(tmp_path):
    slow = write_frames(tmp_path / "plain/clip")
    fast = shutil.copytree(slow, tmp_path / "frames_fps3_hq/clip")
    assert cache_frame_times([slow]) == cache_frame_times([fast]) == {}
    assert [frames_in((2, 3), frame_times(v)) for v in (slow, fast)] == [range(2, 3), range(6, 9)]
    assert fingerprint(slow) != fingerprint(fast)
    assert footage_key(slow, (2, 3)) != footage_key(fast, (2, 3))
    with warnings.catch_warnings(action="error"):
        assert "outside its video of 4 s" in window_fault(fast, [(5, 6)], frame_times(fast))


def test_mvbenchs_frames_are_refused_outside_their_folder(tmp_path, capsys):
    row = dict(video="clip", question="Who?", candidates=["a", "b"], answer="a", start=1, end=3)
    (ann := tmp_path / "episodic_reasoning.json").write_text(json.dumps([row]))
    videos = write_frames(tmp_path / "videos/moved/clip").parent
    command = ["check", str(ann), "--videos", str(videos.parent)]
    assert main(command) == 2
    assert "has 3 frames a second" in capsys.readouterr().err
    videos.rename(tmp_path / "elsewhere")
    videos.with_name("frames_fps3_hq").symlink_to(tmp_path / "elsewhere")
    assert main(command) == 0

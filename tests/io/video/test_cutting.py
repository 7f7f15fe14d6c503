import av
import numpy as np
import pytest
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.io.video import pyav_reader
from mmvqa.io.video.audio import has_sound, read_sound
from mmvqa.io.video.cutting import cut_clip
from mmvqa.io.video.reading import read_frames, scan_video
from tests.sounds import beeps, onsets, write_with_sound
from tests.videos import frame_number, numbered_frame, write_numbered


def cut(video, span):
    """Return the numbers of a clip's frames, and their starts and then its end."""
    cut_clip(video, span, out := video.with_name("clip.mp4"))
    times = scan_video(out)
    with av.open(str(out)) as file:
        context = file.streams.video[0].codec_context
        assert (context.name, context.pix_fmt) == ("h264", "yuv420p")
        assert file.duration / av.time_base == pytest.approx(times[-1], abs=0.002)
    data = out.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    return [*map(frame_number, read_frames(out, range(len(times) - 1)))], times


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("plain.mp4", dict(g="10")),
        ("reordered.avi", dict(bf="2")),
        ("old.avi", dict(codec="mpeg4")),
        ("turned.mov", dict(rotation=90)),
        ("late.mp4", dict(stamps=range(500, 740, 4))),
        ("odd.mkv", dict(size=(129, 49), pix_fmt="yuv444p")),
    ],
)
def test_a_clip_has_the_frames_of_its_span_upright(name, settings, tmp_path):
    numbers, times = cut(write_numbered(tmp_path / name, **settings), (1, 1.4))
    assert numbers == [*range(25, 35)] and times == pytest.approx(np.arange(11) / 25)
    assert not has_sound(tmp_path / "clip.mp4")


def test_wide_pixels_become_square(tmp_path):
    cut(write_numbered(tmp_path / "a.mp4", 5, x264opts="sar=2/1"), (0, 1))
    with av.open(str(tmp_path / "clip.mp4")) as file:
        stream = file.streams.video[0]
        assert (stream.width, stream.height, stream.sample_aspect_ratio or 1) == (256, 48, 1)


def test_each_frame_lasts_as_long_as_it_did(tmp_path):
    video = write_numbered(tmp_path / "a.mkv", 12, stamps=[n * n for n in range(12)])
    numbers, times = cut(video, (0.2, 0.6))
    assert numbers == [4, 5, 6, 7] and times == pytest.approx([0, 0.05, 0.16, 0.29, 0.4])


@pytest.mark.parametrize(
    ("span", "numbers"),
    [
        ((0.41, 0.42), [10]),
        ((0.39, 0.42), [10]),
        ((0.4, 0.4), [10]),
        ((0.4, 0.48), [10, 11]),
        ((-5, 0.08), [0, 1]),
        ((0.72, float("inf")), [18, 19]),
    ],
)
def test_short_spans_and_those_over_an_end(span, numbers, tmp_path):
    found, times = cut(write_numbered(tmp_path / "a.mp4", 20), span)
    assert found == numbers and times[-1] == pytest.approx(len(numbers) / 25)


def test_a_folder_of_frames(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for index in range(12):
        Image.fromarray(numbered_frame(index)).save(folder / f"{index}.png")
    numbers, times = cut(folder, (6.5, 10))
    assert numbers == [6, 7, 8, 9] and times == pytest.approx([0, 0.5, 1.5, 2.5, 3.5])


@pytest.mark.parametrize(("name", "picture_at"), [("a.mp4", 0), ("a.mkv", 1), ("a.ts", 1)])
def test_the_sound_stays_with_its_frame(name, picture_at, tmp_path):
    sound = beeps(3.5, [1, picture_at + 2], 44_100)
    video = write_with_sound(
        tmp_path / name, {0: sound}, 44_100, frames=100, first_frame=picture_at
    )
    numbers, times = cut(video, (picture_at + 1.5, picture_at + 3.9))
    samples = np.concatenate([*read_sound(tmp_path / "clip.mp4")])
    assert onsets(samples) == pytest.approx([times[numbers.index(50)]], abs=0.005)


def test_the_end_of_a_long_video_is_cut_without_decoding_the_rest(tmp_path, monkeypatch):
    video = write_with_sound(tmp_path / "a.mp4", {0: beeps(10, [9.5])}, frames=250)
    decoded, note = [], pyav_reader.PyAVReader._note
    monkeypatch.setattr(pyav_reader, "LONG_VIDEO", 200)
    monkeypatch.setattr(pyav_reader.PyAVReader, "_note", lambda *a: decoded.append(note(*a)))
    cut_clip(video, (9.2, 9.6), tmp_path / "clip.mp4")
    assert len(decoded) < 60
    assert frame_number(read_frames(tmp_path / "clip.mp4", [0])[0]) == 230


def test_a_failure_leaves_no_file_and_spoils_none(tmp_path):
    video = write_numbered(tmp_path / "a.mp4", 5)
    before = video.read_bytes()
    for span, out, message in [
        ((3, 4), "clip.mp4", "runs from 0 to 0.2 s"),
        ((0.1, 0), "clip.mp4", "Cannot cut 0.1 to 0 s"),
        ((0, 1), "a.mp4", "would overwrite"),
        ((0, 1), "a.mp4/clip.mp4", "Cannot write"),
    ]:
        with pytest.raises(UserError, match=message):
            cut_clip(video, span, tmp_path / out)
    assert [*filter(lambda path: path.is_file(), tmp_path.iterdir())] == [video]
    assert video.read_bytes() == before

import itertools
from contextlib import contextmanager

import av
import numpy as np
import pytest
from PIL import Image
from torch.utils.data import DataLoader

from mmvqa.errors import UserError
from mmvqa.io import read_frames
from mmvqa.io.video import pyav_reader
from mmvqa.io.video.packets import index_packets
from mmvqa.io.video.reading import sample_video, scan_video
from tests.videos import frame_number, numbered_frame, trim_by_copy, write_numbered

STAMPS = np.cumsum([0] + [2, 11, 4] * 20)[:60].tolist()
FILES = {
    "h264.mp4": dict(g="12", bf="2"),
    "hevc.mp4": {"codec": "libx265", "g": "12", "x265-params": "log-level=none:pools=none"},
    "av1.mp4": dict(codec="libsvtav1", size=(128, 64), g="12"),
    "open_gop.mkv": {"g": "12", "bf": "3", "x264-params": "open-gop=1:scenecut=0"},
    "refresh.mp4": {"g": "12", "x264-params": "intra-refresh=1"},
    "interlaced.mp4": {"g": "12", "x264-params": "interlaced=1"},
    "h264.ts": dict(g="12", bf="2"),
    "vp9.webm": dict(codec="libvpx-vp9", g="12"),
    "h264.avi": dict(g="12", bf="2"),
    "mpeg4.avi": dict(codec="mpeg4", g="12"),
    "palette.gif": dict(codec="gif", pix_fmt="rgb8"),
    "rotated90.mp4": dict(rotation=90),
    "rotated180.mp4": dict(rotation=180),
    "rotated270.mp4": dict(rotation=270),
    "variable.mp4": dict(stamps=STAMPS, g="12"),
    "odd.mp4": dict(size=(131, 47), pix_fmt="yuv444p"),
}
ASKED = [52, 0, 13, 30, 13, 31, 5, 47]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name, settings in FILES.items():
        write_numbered(folder / name, **settings)
    trim_by_copy(folder / "h264.mp4", folder / "trimmed.mp4", first=7)
    return folder


@pytest.fixture(params=["pyav", "decord"])
def decoder(request):
    if request.param == "decord":
        pytest.importorskip("decord")
    return request.param


def numbers(frames):
    return [frame_number(frame) for frame in frames]


@pytest.mark.parametrize("name", FILES)
def test_frames_are_the_ones_asked_for(folder, name, decoder):
    frames = read_frames(folder / name, ASKED, decoder)
    width, height = FILES[name].get("size", (128, 48))
    assert (frames.dtype, frames.shape) == (np.uint8, (len(ASKED), height, width, 3))
    assert numbers(frames) == ASKED
    assert len(scan_video(folder / name)) == 61


@pytest.fixture
def decoded(monkeypatch):
    """The packets that have been given to a decoder."""
    packets, open_video = [], pyav_reader.open_video

    class Counting:
        def __init__(self, container, stream):
            self.demux, self.codec_context = lambda _: container.demux(stream), stream.codec_context
            self.decode = lambda packet: packets.append(packet) or stream.decode(packet)
            self.parts = container, stream

        def __getattr__(self, name):
            return next(getattr(part, name) for part in self.parts if hasattr(part, name))

    @contextmanager
    def open_counting(path):
        with open_video(path) as opened:
            yield [Counting(*opened)] * 2

    monkeypatch.setattr(pyav_reader, "open_video", open_counting)
    return packets


@pytest.mark.parametrize("name", [*FILES, "trimmed.mp4"])
def test_skipping_packets_changes_no_pixel_and_no_time(folder, name, monkeypatch):
    path, everything = folder / name, {}
    times = sample_video(path, range, everything.__setitem__)
    for index in range(1, len(everything), 2):
        asked = [index, (index + 24) % len(everything)]
        np.testing.assert_array_equal(read_frames(path, asked), [everything[i] for i in asked])
    monkeypatch.setattr(pyav_reader, "LONG_VIDEO", 10)
    np.testing.assert_array_equal(scan_video(path), times)


@pytest.mark.parametrize(
    "name", ["h264.mp4", "hevc.mp4", "av1.mp4", "vp9.webm", "h264.avi", "trimmed.mp4"]
)
def test_a_long_video_is_decoded_only_where_it_is_read(folder, name, decoded, monkeypatch, capsys):
    monkeypatch.setattr(pyav_reader, "LONG_VIDEO", 10)
    monkeypatch.setattr("mmvqa.progress._SECONDS_BETWEEN_LINES", -1)
    kept = {}
    sample_video(folder / name, lambda total: [total - 9], kept.__setitem__)
    assert numbers(kept.values()) == [51]
    assert len(decoded) < 50
    assert f"Decoding {name}" in capsys.readouterr().err


def test_a_short_video_is_counted_and_read_in_one_pass(folder, decoded):
    kept = {}
    sample_video(folder / "mpeg4.avi", lambda total: [3, total - 1], kept.__setitem__)
    assert numbers(kept.values()) == [3, 59]
    assert sum(packet.size > 0 for packet in decoded) == 60


def copy_packets(path, *parts):
    """Join ranges of files' packets in an AVI."""
    with av.open(str(path), "w") as new:
        stream, stamps = None, itertools.count()
        for source, span in parts:
            with av.open(str(source)) as old:
                stream = stream or new.add_stream_from_template(old.streams.video[0])
                for packet in [packet for packet in old.demux(video=0) if packet.size][span]:
                    packet.stream, packet.pts = stream, next(stamps)
                    packet.dts = packet.pts
                    new.mux(packet)
    return path


def test_packets_that_give_no_frame_do_not_count(folder, tmp_path):
    path = copy_packets(tmp_path / "late.avi", (folder / "h264.avi", slice(3, None)))
    kept = {}
    times = sample_video(path, lambda total: [total - 1], kept.__setitem__)
    assert len(times) - 1 < len(index_packets(path).stamps)
    assert numbers(kept.values()) == numbers(read_frames(path, [len(times) - 2])) == [59]


def test_a_stream_whose_settings_change_is_read_in_sequence(folder, tmp_path):
    other = write_numbered(tmp_path / "other.avi", size=(256, 96), g="12")
    whole = slice(None)
    path = copy_packets(tmp_path / "joined.avi", (folder / "h264.avi", whole), (other, whole))
    assert not index_packets(path).restarts
    assert numbers(read_frames(path, [20, 100])) == [20, 40]


def test_frames_hidden_by_a_trim_do_not_count(folder, decoder):
    assert numbers(read_frames(folder / "trimmed.mp4", ASKED, decoder)) == [i + 7 for i in ASKED]
    assert scan_video(folder / "trimmed.mp4") == pytest.approx(np.arange(54) / 25)


def test_decord_alone_gets_it_wrong(folder):
    decord = pytest.importorskip("decord")
    for name in ("h264.avi", "hevc.mp4"):
        reader = decord.VideoReader(str(folder / name), num_threads=1)
        assert numbers(reader.get_batch(sorted(ASKED)).asnumpy()) != sorted(ASKED)
        del reader


def test_times_follow_the_stamps(folder):
    assert scan_video(folder / "variable.mp4")[:-1] == pytest.approx(np.array(STAMPS) / 100)
    assert scan_video(folder / "h264.avi") == pytest.approx(np.arange(61) / 25)


def test_forked_workers_read_after_the_parent_has(folder, decoder):
    def read(batch):
        return numbers(read_frames(folder / batch[0], ASKED, decoder))

    assert read(["h264.mp4"]) == ASKED
    loader = DataLoader(
        list(FILES), collate_fn=read, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    assert list(loader) == [ASKED] * len(FILES)


def test_real_avis_match_a_plain_sequential_decode(real_data, decoder):
    clips = sorted((real_data / "msvd_mini" / "YouTubeClips").glob("*.avi"))
    for path in [*clips[::9], clips[0].with_name("77iDIp40m9E_126_131.avi")]:
        with av.open(str(path)) as container:
            decoded = list(container.decode(video=0))
        asked = [len(decoded) - 1, 50, 58, 66, 0]
        expected = [decoded[i].to_ndarray(format="rgb24", threads=1) for i in asked]
        difference = np.abs(read_frames(path, asked, decoder) - np.array(expected, int))
        # decord converts colours with another FFmpeg.
        assert difference.mean((1, 2, 3)).max() <= (0 if decoder == "pyav" else 0.5), path.name


def test_a_folder_of_frames_is_read_in_numeric_order(tmp_path):
    for index in range(12):
        Image.fromarray(numbered_frame(index)).save(tmp_path / f"frame{index}.png")
    (tmp_path / "._frame0.png").write_bytes(b"macOS litter")
    assert numbers(read_frames(tmp_path, [10, 2])) == [10, 2]
    assert scan_video(tmp_path).tolist() == list(range(13))


def test_a_truncated_avi_ends_early(folder, tmp_path):
    whole = (folder / "mpeg4.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) * 2 // 3])
    count = len(scan_video(tmp_path / "cut.avi")) - 1
    assert 5 < count < 60
    assert numbers(read_frames(tmp_path / "cut.avi", range(count))) == list(range(count))


def test_no_frames_asked_gives_an_empty_array(folder):
    assert read_frames(folder / "h264.mp4", []).shape == (0, 48, 128, 3)


@pytest.mark.parametrize(("index", "message"), [(60, "ends before frame 60"), (-1, "no frame -1")])
def test_an_absent_frame_is_refused(folder, decoder, index, message):
    with pytest.raises(UserError, match=message):
        read_frames(folder / "h264.mp4", [3, index], decoder)


@pytest.mark.parametrize("content", [b"", b"not a video", None])
def test_an_unreadable_file_is_named(tmp_path, decoder, content):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=r"Cannot read the video .*clip\.mp4"):
        read_frames(path, [0], decoder)

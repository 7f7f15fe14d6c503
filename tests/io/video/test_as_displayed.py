"""Videos as people record and edit them, against the ffmpeg program and against known pictures."""

import re
import shutil
import subprocess

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmvqa.cli import main
from mmvqa.datasets.transforms import DecodeFrames, SampleFrames
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.io import read_frames
from mmvqa.io.cache.store import write_entry
from mmvqa.io.cache.videos import entry_path, fingerprint
from mmvqa.io.video.reading import scan_video
from mmvqa.io.video.traits import inspect_video
from tests.videos import frame_number, numbered_frame, write_numbered

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")

FEATURES = dict(num_clips=4, appearance=dict(type="mmvqa.ColorHistogram"))
SOUND = "-f lavfi -i sine=duration=4"
CODECS = {
    "mp4": ["libx264", "libx265", "mpeg4", "libvpx-vp9"],
    "mov": ["libx264", "mjpeg"],
    "mkv": ["libx264", "libvpx-vp9", "mpeg4"],
    "ts": ["libx264", "mpeg2video"],
}


def ffmpeg(*arguments):
    words = [word for part in arguments for word in (part.split() if type(part) is str else [part])]
    return subprocess.run(["ffmpeg", "-y", *words], capture_output=True, check=True)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Its frames show their numbers, and no flip or turn maps one onto itself."""
    return write_numbered(tmp_path_factory.mktemp("displayed") / "base.mp4", 12)


def with_matrix(source, path, a, b, c, d):
    """Write a display matrix into the first track's header, as a phone does."""
    content = bytearray(source.read_bytes())
    start = content.index(b"tkhd") + 44
    matrix = [a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30]
    content[start : start + 36] = np.array(matrix, ">i4").tobytes()
    path.write_bytes(content)
    return path


def shown_by_ffmpeg(path, size):
    filters = f"showinfo,scale={size[1]}:{size[0]}:flags=bilinear"
    done = ffmpeg(
        "-i", path, f"-map 0:v -vf {filters} -vsync passthrough -f rawvideo -pix_fmt rgb24 -"
    )
    lines = re.findall(r"pts_time:(\S+).*sar:(\d+)/(\d+) s:(\d+)x(\d+)", done.stderr.decode())
    _, across, down, width, height = map(float, lines[0])
    frames = np.frombuffer(done.stdout, np.uint8).reshape(-1, *size, 3)
    return frames, [float(line[0]) for line in lines], width * (across / down or 1) / height


@settings(max_examples=25)
@given(
    kind=st.sampled_from([(box, codec) for box, codecs in CODECS.items() for codec in codecs]),
    matrix=st.tuples(st.booleans(), st.sampled_from([1, -1]), st.sampled_from([1, -1])),
    late=st.sampled_from([None, 0, 0.6, 3]),
    offset=st.sampled_from([0, 5]),
    aspect=st.sampled_from(["1", "2", "3/4"]),
)
def test_frames_and_times_are_ffmpegs(base, kind, matrix, late, offset, aspect):
    (box, codec), (turned, first, second) = kind, matrix
    path = base.with_name(f"made.{box}")
    sound = "" if late is None else f"{SOUND} -c:a {'mp2' if box == 'ts' else 'aac'}"
    encoding = f"-c:v {codec} -q:v 3 -vf setsar={aspect} -vsync passthrough -threads 1"
    ffmpeg(f"-itsoffset {late or 0} -i", base, sound, encoding, f"-output_ts_offset {offset}", path)
    if box in ("mp4", "mov"):
        with_matrix(path, path, *((0, first, second, 0) if turned else (first, 0, 0, second)))
    times = scan_video(path)
    ours = read_frames(path, range(len(times) - 1))
    frames, starts, shape = shown_by_ffmpeg(path, ours.shape[1:3])
    assert ours.shape[2] / ours.shape[1] == pytest.approx(shape, rel=0.02)
    assert np.abs(ours - frames.astype(int)).mean((1, 2, 3)).max() < 6
    # For a transport stream, ffmpeg starts its clock with the streams that it is asked for.
    lead = times[0] - starts[0] if box == "ts" and late else 0
    assert times[:-1] - lead == pytest.approx(starts, abs=0.1)
    assert times[0] == pytest.approx(late or 0, abs=0.1)


def numbers(path):
    return [frame_number(frame) for frame in read_frames(path, range(len(scan_video(path)) - 1))]


def test_a_rotation_in_the_first_frame_holds_for_all(base, tmp_path):
    turn = "-bsf:v h264_metadata=display_orientation=insert:rotate=90"
    ffmpeg("-i", base, "-c copy", turn, path := tmp_path / "sei.mp4")
    assert [frame_number(np.rot90(frame, -1)) for frame in read_frames(path, [0, 7])] == [0, 7]


def test_a_thumbnail_is_not_the_video(base, tmp_path):
    Image.new("RGB", (64, 64), "blue").save(cover := tmp_path / "cover.jpg")
    ffmpeg(
        "-i",
        cover,
        "-i",
        base,
        "-map 0 -map 1 -c copy -disposition:0 default -disposition:1 0",
        path := tmp_path / "a.mkv",
    )
    assert numbers(path) == list(range(12))
    ffmpeg(
        SOUND,
        "-i",
        cover,
        "-map 0 -map 1 -c:v copy -disposition:v attached_pic",
        song := tmp_path / "a.mp4",
    )
    with pytest.raises(UserError, match="only sound, and a cover picture"):
        scan_video(song)


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video")])
def test_files_joined_end_to_end_are_read_whole(tmp_path, suffix, codec):
    source, part = write_numbered(tmp_path / "long.mp4", 50), tmp_path / f"part.{suffix}"
    ffmpeg("-i", source, f"-c:v {codec} -q:v 2", part)
    (path := tmp_path / f"joined.{suffix}").write_bytes(part.read_bytes() * 2)
    assert numbers(path) == [*range(50), *range(50)]
    assert scan_video(path) == pytest.approx(np.arange(101) / 25, abs=0.09)


def test_a_transport_stream_that_lost_data_is_no_join(tmp_path):
    ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:d=2 -g 12 -c:v libx264 -crf 10", path := tmp_path / "a.ts"
    )
    with av.open(path) as container:
        keyframes = [packet.pos for packet in container.demux(video=0) if packet.is_keyframe]
        lost = keyframes[2] + 5 * 188
    content = path.read_bytes()
    path.write_bytes(content[:lost] + content[lost + 188 :])
    with pytest.raises(UserError, match="damaged"):
        scan_video(path)


def check(folder, name, capsys):
    (folder / "qa.csv").write_text(f"video,question\n{name},Q\n")
    status = main(["check", str(folder / "qa.csv"), "--videos", str(folder)])
    return status, "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("a.mp4", "-movflags faststart", r"cut short: only [0-3]\.\d of its 4\.0 s"),
        ("a.mkv", "", r"cut short: only [0-3]\.\d of its 4\.0 s"),
        ("a.avi", "-c:v mpeg4", r"cut short: only [0-3]\.\d of its 4\.0 s"),
        ("a.mov", "-color_trc arib-std-b67", r"is HDR \(HLG\)"),
    ],
)
def test_check_warns_of_a_flaw(tmp_path, capsys, name, encoding, message):
    ffmpeg("-f lavfi -i testsrc2=s=64x64:d=4", encoding, path := tmp_path / name)
    if "cut" in message:
        assert not inspect_video(path).note
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    status, said = check(tmp_path, name, capsys)
    assert status == 0 and re.search(message, said) and "No problems" not in said


@pytest.mark.parametrize(
    ("name", "encoding", "status", "message"),
    [
        ("a.mxf", "-c:v mpeg2video", 0, "1 found"),
        ("a.nut", "", 0, "1 found"),
        ("a.mp4", "-colorspace ycgco", 2, "a.mp4: FFmpeg cannot convert its colour space"),
        ("a.webp", "-c:v libwebp_anim", 2, "cannot decode animated WebP"),
    ],
)
def test_check_reads_a_file_or_gives_the_true_cause(
    base, tmp_path, capsys, name, encoding, status, message
):
    ffmpeg("-i", base, encoding, tmp_path / name)
    found = check(tmp_path, name, capsys)
    assert found[0] == status and message in found[1]


@pytest.mark.parametrize(
    "names",
    [
        ["0.0.png", "0.25.png", "0.5.png", "1.png", "1.25.png"],
        ["3.8.tif", "3.9.tif", "3.10.tif"],
        ["cam0.1.png", "cam0.3.png", "cam0.11.png"],
        ["img_00001.png", "img_00002.png"],
    ],
)
def test_the_order_of_a_folder_without_its_flow(tmp_path, names):
    for number, name in enumerate([*names, "flow_x_00001.png", "x_1.png", "y_1.png"]):
        Image.fromarray(numbered_frame(number)).save((tmp_path / name).with_suffix(names[0][-4:]))
    assert numbers(tmp_path) == list(range(len(names)))


def test_a_frame_past_the_limit_is_refused(base, tmp_path, monkeypatch):
    monkeypatch.setattr("mmvqa.io.video.packets.MAX_PIXELS", 128 * 48)
    ffmpeg("-i", base, "-vf setsar=2", tmp_path / "wide.mp4")
    Image.new("RGB", (256, 48)).save(tmp_path / "1.png")
    assert len(read_frames(base, [0])) == 1
    for path in (tmp_path / "wide.mp4", tmp_path):
        with pytest.raises(UserError, match="256×48 pixels are more than the limit"):
            read_frames(path, [0])


def test_16_bits_are_scaled(tmp_path):
    Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)).save(tmp_path / "1.png")
    assert read_frames(tmp_path, [0])[0, 0, :, 0].tolist() == [0, 128, 255]


@pytest.fixture
def uneven(tmp_path):
    """Forty frames in the first 0.8 s, and then one a second."""
    return write_numbered(
        tmp_path / "v.mp4", 48, stamps=[*range(0, 80, 2), *range(100, 900, 100)], bf="0"
    )


def test_clips_are_equal_in_time(uneven):
    end = scan_video(uneven)[-1]
    found = DecodeFrames()(SampleFrames(4)(dict(filename=str(uneven))))
    assert found["clip_times"][:, 1] == pytest.approx(np.arange(1, 5) * end / 4, abs=0.03)
    assert [frame_number(clip[0]) for clip in found["clips"]] == [40, 42, 44, 46]
    old = SampleFrames(4, equal_in="frames")(dict(filename=str(uneven)))
    assert old["frame_indices"].ravel().tolist() == [6, 18, 30, 42]
    sources = [video_source(FEATURES | dict(equal_in=unit)) for unit in ("time", "frames")]
    assert [source.load({"v": uneven}) for source in sources] == [{}, {}]
    for source, sampled in zip(sources, (found, old), strict=True):
        np.testing.assert_allclose(source.read("v", uneven)[1], sampled["clip_times"])


def test_only_the_entries_that_were_wrong_are_not_served(base, tmp_path):
    source, stale = video_source(FEATURES), np.full((4, 64), 7, np.float32)
    mirrored = with_matrix(base, tmp_path / "mirrored.mp4", -1, 0, 0, 1)
    turned = with_matrix(base, tmp_path / "turned.mp4", 0, 1, -1, 0)
    served = []
    for path in (base, turned, mirrored):
        entry = entry_path(source.keys[0], fingerprint(path))
        write_entry(entry, dict(features=stale, times=np.zeros((4, 2))))
        served.append(np.array_equal(source.read("v", path)[0], stale))
    assert served == [True, True, False]


def test_decord_leaves_such_files_to_pyav(base, tmp_path):
    pytest.importorskip("decord")
    mirrored = with_matrix(base, tmp_path / "mirrored.mp4", -1, 0, 0, 1)
    assert frame_number(read_frames(mirrored, [5], "decord")[0, :, ::-1]) == 5


def test_a_large_frame_is_reduced_as_it_is_decoded(tmp_path):
    ffmpeg(
        "-f lavfi -i color=red:s=3840x2160:d=0.08 -preset ultrafast", path := tmp_path / "4k.mp4"
    )
    extractor = video_source(FEATURES).extractor
    assert extractor.decode(path, extractor.streams).clips[0].shape == (4, 1, 540, 960, 3)

from threading import Event

import av
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from PIL import Image

from mmvqa.app.preview import has_one_frame, may_play_as_it_is, write_preview
from mmvqa.errors import UserError
from tests.videos import frame_number, write_numbered


def previewed(video):
    """Return each frame's start and pixels, and the length that a player would show."""
    path, shares = video.with_name("preview.webm"), []
    write_preview(video, path, shares.append, Event())
    assert shares == sorted(shares) and 0 <= shares[-1] < 1
    with av.open(str(path)) as file:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]
        return *zip(*frames, strict=True), file.duration / av.time_base


@pytest.mark.parametrize(
    ("name", "settings", "starts", "as_it_is"),
    [
        ("plain.mp4", {}, np.arange(9) / 25, True),
        ("reordered.avi", dict(bf="2"), np.arange(9) / 25, False),
        ("turned.mov", dict(rotation=90), np.arange(9) / 25, True),
        ("late.mp4", dict(stamps=range(500, 536, 4)), np.arange(9) / 25, False),
        ("uneven.mkv", dict(stamps=[n * n for n in range(9)]), np.arange(9) ** 2 / 100, False),
        ("plain.webm", dict(codec="libvpx"), np.arange(9) / 25, True),
    ],
)
def test_a_preview_has_every_frame_upright_and_in_time(name, settings, starts, as_it_is, tmp_path):
    video = write_numbered(tmp_path / name, 9, **settings)
    times, frames, _ = previewed(video)
    assert list(map(frame_number, frames)) == list(range(9))
    assert times == pytest.approx(starts, abs=1e-3)
    assert may_play_as_it_is(video) is as_it_is and not has_one_frame(video)


def test_a_turn_that_only_the_codec_states_needs_a_preview(tmp_path):
    plain, video = write_numbered(tmp_path / "plain.mp4", 3), tmp_path / "turned.mp4"
    with av.open(str(plain)) as old, av.open(str(video), "w") as new:
        stream = new.add_stream_from_template(source := old.streams.video[0])
        turn = BitStreamFilterContext("h264_metadata=display_orientation=insert:rotate=90", source)
        for packet in old.demux():
            for turned in turn.filter(packet if packet.size else None):
                turned.stream = stream
                new.mux(turned)
    assert not may_play_as_it_is(video)
    assert [frame_number(np.rot90(frame, -1)) for frame in previewed(video)[1]] == [0, 1, 2]


def test_a_gif_keeps_its_long_last_frame(tmp_path):
    first, *rest = (Image.new("RGB", (9, 5), color) for color in ("red", "green", "blue"))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 300, 2000])
    times, _, length = previewed(tmp_path / "a.gif")
    assert (*times, length) == pytest.approx((0, 0.1, 0.4, 2.4))


def test_a_large_still_becomes_one_small_frame(tmp_path):
    Image.new("RGB", (1000, 2000), "red").save(tmp_path / "a.png")
    _, (frame,), _ = previewed(tmp_path / "a.png")
    assert frame.shape == (640, 320, 3) and has_one_frame(tmp_path / "a.png")


def test_a_preview_stops_when_its_video_is_removed(tmp_path):
    video, removed = write_numbered(tmp_path / "a.avi"), Event()
    with pytest.raises(UserError, match="cancelled"):
        write_preview(video, tmp_path / "preview.webm", lambda share: removed.set(), removed)
    assert not (tmp_path / "preview.webm").exists()

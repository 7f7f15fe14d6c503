"""What the player shows, and when, in Chromium and in Firefox."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.app_server import eventually, served
from tests.browsers import drop
from tests.colours import COLOURS
from tests.videos import frame_number, numbered_frame, write_numbered, write_video

# The first frame is at 5 s on the file's own clock, and at 0 s on that of predictions.
LATE = dict(stamps=range(500, 900, 4))

PIXELS = """selector => {
    const canvas = new OffscreenCanvas(128, 48).getContext("2d");
    canvas.drawImage(document.querySelector(selector), 0, 0, 128, 48);
    return [...canvas.getImageData(0, 0, 128, 48).data];
}"""
# To keep the frame that the click has led to, it stops the clock, which runs on another thread
# even between two lines of a script. Loading the next video resets the rate.
CLICK_AND_PAUSE = """selector => {
    const player = document.querySelector("#player");
    player.pause();
    player.playbackRate = 0;
    document.querySelector(selector).click();
    const plays = !player.paused;
    player.pause();
    return plays;
}"""
SHOW_CLIPS = """async clip_times => {
    const timeline = await import(new URL("timeline.js", document.querySelector("script").src));
    timeline.show({clip_times});
}"""


@pytest.fixture(params=["page", "firefox"], ids=["chromium", "firefox"])
def tab(request):
    return request.getfixturevalue(request.param)


def on(tab, selector, code):
    return tab.evaluate(f"selector => document.querySelector(selector)?.{code}", selector)


def shown_frame(tab, selector):
    return frame_number(np.reshape(tab.evaluate(PIXELS, selector), (48, 128, 4))[..., :3])


def thumbnails(tab, count):
    """Read each once, as soon as the last is drawn, so that none is right only later."""
    canvases = [f"#timeline li:nth-child({n + 1}) canvas" for n in range(count)]
    eventually(lambda: on(tab, canvases[-1], "width"), 200)
    return [shown_frame(tab, canvas) for canvas in canvases]


def numbered_gif(path):
    first, *rest = (Image.fromarray(numbered_frame(number)) for number in range(100))
    first.save(path, save_all=True, append_images=rest, duration=40)
    return path


def check_playback(tab, video):
    clip = "#timeline li:nth-child(16) button"
    drop(tab, video)
    eventually(lambda: on(tab, "#name", "textContent"), video.name)
    eventually(lambda: on(tab, "#player", "currentTime") > 0.1)
    assert on(tab, "#player", "duration") == pytest.approx(4, abs=0.05), video
    assert on(tab, clip, "textContent") == "3.0\xa0s" and tab.evaluate(CLICK_AND_PAUSE, clip)
    eventually(lambda: on(tab, "#player", "seeking"), False)
    eventually(lambda: shown_frame(tab, "#player"), 75)
    assert thumbnails(tab, 20) == list(range(2, 100, 5)), video


def test_every_format_plays_and_a_click_on_a_clip_plays_that_moment(tab, trained, tmp_path):
    videos = [
        write_numbered(tmp_path / "plain.mp4", 100),
        write_numbered(tmp_path / "a.avi", 100, codec="mpeg4"),
        numbered_gif(tmp_path / "a.gif"),
        write_numbered(tmp_path / "a.mov", 100, codec="mjpeg", pix_fmt="yuvj420p"),
        write_numbered(tmp_path / "hevc.mp4", 100, codec="libx265", preset="ultrafast"),
        write_numbered(tmp_path / "a.mkv", 100),
        write_numbered(tmp_path / "late.mp4", 100, **LATE),
        shutil.copy(tmp_path / "a.avi", tmp_path / "avi_named.mp4"),
    ]
    with served(trained) as address:
        tab.goto(address)
        for video in videos:
            check_playback(tab, video)


def test_thumbnails_go_on_after_clips_that_share_a_frame_or_a_time(page, trained, tmp_path):
    """Not in Firefox, where a test's import gives a second copy of the page's modules."""
    middles = [0, 1.01, 1.02, 1.02, 1.02 + 1e-9, 4, 5, 6, 0.5]
    with served(trained) as address:
        page.goto(address)
        drop(page, write_numbered(tmp_path / "a.mp4", 100))
        thumbnails(page, 20)
        page.evaluate(SHOW_CLIPS, [[middle, middle] for middle in middles])
        assert thumbnails(page, len(middles)) == [0, 25, 25, 25, 25, 99, 99, 99, 12]


def test_the_player_goes_to_each_answers_evidence_and_replays_it(tab, colours, tmp_path):
    frames = np.array([COLOURS[name] for name in ("red", "green", "blue", "white")], np.uint8)
    frames = np.tile(frames.repeat(25, 0)[:, None, None], (1, 32, 48, 1))
    video, model = write_video(tmp_path / "late.mp4", frames, **LATE), colours()
    found = model(video, ["is it green?", "is it blue?"])["predictions"]
    marked = {tuple(row["span"]): row for row in found}
    assert np.allclose(list(marked), [(1, 2), (2, 3)], atol=0.2)
    with served(model) as address:
        tab.goto(address)
        drop(tab, video)
        eventually(lambda: on(tab, "#timeline", "children.length"), 20)
        for (start, end), answer in marked.items():
            on(tab, "#timeline li:last-child button", "click()")
            eventually(lambda: on(tab, "#player", "ended"))
            tab.evaluate("text => { document.forms[0].question.value = text }", answer["question"])
            on(tab, "#ask", "requestSubmit()")
            eventually(lambda: on(tab, ".card .result", "hidden"), False)
            assert f"from {start:.1f}\xa0s to {end:.1f}\xa0s." in on(tab, ".card", "textContent")
            assert on(tab, "#player", "currentTime") == pytest.approx(start, abs=0.01)
            clips = [on(tab, f"#timeline li:nth-child({n + 1})", "className") for n in range(20)]
            scores = answer["clip_scores"]
            assert clips == ["chosen" if score > 0.5 else "passed" for score in scores]
            on(tab, ".card .replay", "click()")
            eventually(lambda: on(tab, "#player", "paused"))
            assert end - 0.04 < on(tab, "#player", "currentTime") <= end
        on(tab, ".card:last-child", "click()")
        assert on(tab, "#player", "currentTime") == pytest.approx(next(iter(marked))[0], abs=0.01)

import re
import shutil
import tempfile
from functools import partial

import pytest
from playwright.sync_api import sync_playwright

from mmvqa.apis import VideoQAInferencer
from mmvqa.models.pretrained.reader import Reader, Reply
from mmvqa.registry import MODELS
from tests.browsers import firefox_tab
from tests.colours import colour_of, use_colours, write_colours
from tests.stored import MODEL
from tests.toy import write_tiny_bert


@MODELS.register_module()
class FirstColourReader(Reader):
    def generate(self, frames, questions):
        return [Reply(colour_of(frames[0].pixels) if frames else "none") for _ in questions]


@pytest.fixture(scope="session")
def trained():
    return VideoQAInferencer(MODEL, show_progress=False)


@pytest.fixture(scope="session")
def pretrained(tiny):
    return VideoQAInferencer(
        tiny("blip"), evidence=tiny("siglip"), dtype="float32", show_progress=False
    )


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def seen(monkeypatch):
    """The colour of each frame that is embedded."""
    return use_colours(monkeypatch)


@pytest.fixture
def colours(seen, tiny, bert):
    """Gives a model that finds colours, and names the first that it reads."""
    encoders = dict(evidence=tiny("siglip"), text_model=str(bert), dtype="float32")
    return partial(VideoQAInferencer, "FirstColourReader", show_progress=False, **encoders)


@pytest.fixture
def scenes(tmp_path):
    """A video that is green from 4 to 8 s and from 14 to 16 s, and has subtitles beside it."""
    (tmp_path / "trip.srt").write_text(
        "1\n00:00:01,000 --> 00:00:03,000\nwelcome everyone\n\n"
        "2\n00:00:10,000 --> 00:00:13,000\nthe ferry leaves pier nine\n\n"
        "3\n00:00:17,000 --> 00:00:19,000\nthanks and goodbye\n"
    )
    lengths = ("red", 4), ("green", 4), ("blue", 6), ("green", 2), ("white", 4)
    return write_colours(tmp_path / "trip.mp4", *lengths)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Gives the videos that servers of this test hold."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: [path for path in folder.glob("mmvqa_uploads_*/*/*") if path.is_file()]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test by a script's error, an alert, or a request to another host.

    It agrees to what the page asks, and ``asked`` has the kinds of those dialogs.
    """
    tab, faults = browser.new_page(), []
    tab.asked = []

    def agree(dialog):
        (faults if dialog.type == "alert" else tab.asked).append(dialog.type)
        dialog.accept()

    tab.on("dialog", agree)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.route(
        re.compile(r"^http(?!://127\.0\.0\.1:)"),
        lambda route: faults.append(route.request.url) or route.abort(),
    )
    yield tab
    tab.close()
    assert not faults


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if (program := shutil.which("firefox-esr")) is None:
        pytest.skip("firefox-esr is not installed")
    with firefox_tab(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab

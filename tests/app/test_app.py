"""The page, in Chromium."""

import os
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from mmvqa.apis import VideoQAInferencer
from mmvqa.app import page as app
from mmvqa.cli import build_parser, main
from mmvqa.errors import UserError
from tests.stored import CLIP, MARKUP, MODEL, with_markup_answer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test by opening a dialog, or by asking another host for anything."""
    tab, faults = browser.new_page(), []
    tab.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    tab.route(
        lambda url: urlsplit(url).hostname != "127.0.0.1",
        lambda route: faults.append(route.request.url) or route.abort(),
    )
    yield tab
    tab.close()
    assert not faults


def upload(page, name, content):
    page.set_input_files("input[type=file]", dict(name=name, mimeType="video/mp4", buffer=content))
    expect(page.get_by_label(name, exact=True)).to_be_visible()


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def test_upload_ask_and_see_the_evidence(page, tmp_path):
    model = VideoQAInferencer(with_markup_answer(tmp_path / "model.pth"), show_progress=False)
    with app.serving(model, False, "127.0.0.1", None) as address:
        settings = page.request.get(f"{address}config").json()
        assert settings["analytics_enabled"] is False
        page.goto(address)
        card, mistake = page.locator(".mmvqa"), page.locator(".mmvqa [role=alert]")
        ask(page, "who is there?")
        expect(mistake).to_have_text("Upload a video first.")
        upload(page, "[red] notes.mp4", b"not a video")
        expect(card).to_have_count(0)
        ask(page, "who is there?")
        expect(mistake).to_contain_text("Cannot read the video [red] notes.mp4:")

        page.get_by_role("button", name="Clear").click()
        upload(page, "<img src=x onerror=alert(1)> #1.mp4", CLIP.read_bytes())
        ask(page, " ")
        expect(mistake).to_have_text("The question is empty.")
        ask(page, "who is there?")
        expect(card.get_by_role("heading")).to_have_text(MARKUP)
        expect(card).to_contain_text("46.3%")
        expect(card.get_by_role("img")).to_have_js_property("naturalWidth", 1200)
        expect(card.locator("video")).to_have_js_property("videoWidth", 32)
        ask(page, MARKUP)
        expect(card.get_by_role("paragraph").first).to_have_text(MARKUP)
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        assert len(list(uploads.rglob("*.mp4"))) == 2
    assert not uploads.exists()


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serving = app.serving(VideoQAInferencer(MODEL), False, *taken.getsockname())
        with pytest.raises(UserError, match="another --port"), serving:
            pass


def test_the_command_is_local_by_default_and_explains_a_missing_gradio(monkeypatch, capsys):
    assert build_parser().parse_args(["app", "model.pth"]).host == "127.0.0.1"
    monkeypatch.setattr(app, "find_spec", lambda name: None)
    assert main(["app", str(MODEL)]) == 2
    assert ".[app]" in capsys.readouterr().err

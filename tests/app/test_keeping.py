"""No action on the page loses an answer or a waiting question."""

import pytest
from playwright.sync_api import expect

from mmvqa.app import uploads
from tests.app.test_page import ask, upload
from tests.app_server import eventually, held, served
from tests.colours import write_colours


@pytest.fixture
def model(page, colours, scenes):
    """A served model, whose page has one answer."""
    with served(model := colours()) as address:
        page.goto(address)
        upload(page, scenes)
        expect(ask(page, "is it blue?").locator("h3")).to_have_text("blue")
        yield model


def test_answers_outlast_a_refused_file_and_another_video(stored, page, model, scenes, tmp_path):
    upload(page, b"no video", "notes.mp4")
    expect(page.get_by_role("alert")).to_contain_text("Cannot read the video notes.mp4")
    expect(page.locator("#name")).to_have_text("trip.mp4")
    expect(page.locator("#answers h3")).to_have_text(["blue"])

    other = write_colours(tmp_path / "other.mp4", ("black", 3))
    with held(model) as reached:
        ask(page, "is it white?")
        ask(page, "is it green?")
        eventually(lambda: len(reached), 1)
        upload(page, other, "trip.mp4")
        expect(page.locator("#earlier .card")).to_have_count(3)
        expect(page.locator("#answers .card, .chosen")).to_have_count(0)
    ask(page, "is it blue?")
    expect(page.locator("#answers h3")).to_have_text(["black"])
    expect(page.locator("#earlier h3")).to_have_text(["green", "white", "blue"])
    expect(page.locator("#earlier .card button:enabled:visible, .chosen")).to_have_count(0)
    eventually(lambda: [path.read_bytes() for path in stored()], [other.read_bytes()])

    upload(page, scenes, "renamed.mp4")
    expect(page.locator("#answers h3")).to_have_text(["green", "white", "blue"])
    expect(page.locator("#moments li")).to_have_count(2)
    assert page.asked == []
    page.get_by_role("button", name="Remove these answers").click()
    expect(page.locator(".card")).to_have_count(3)
    assert page.asked == ["confirm"]


def test_a_reload_brings_everything_back(stored, page, model, scenes, seen, monkeypatch):
    with page.expect_popup() as docs:
        page.get_by_role("link").click()
    docs.value.close()
    with held(model) as reached:
        ask(page, "is it white?")
        eventually(lambda: len(reached), 1)
        page.get_by_label("Question", exact=True).fill("half typed")
        page.reload()
        expect(page.locator("#answers h3")).to_have_text(["", "blue"])
    expect(page.locator("#answers h3")).to_have_text(["white", "blue"])
    expect(page.get_by_label("Question", exact=True)).to_have_value("half typed")
    expect(page.locator("#player")).to_have_js_property("videoWidth", 16)
    assert seen == ["red", "green", "blue", "white"] and len(stored()) == 1 and not page.asked

    address = page.url
    monkeypatch.setattr(uploads, "LEFT_SECONDS", 0)
    page.goto(f"{address}health")
    eventually(stored, [])
    page.goto(address)
    expect(page.locator("#video-notes")).to_contain_text("no longer has trip.mp4")
    expect(page.locator("#earlier h3")).to_have_text(["white", "blue"])
    upload(page, scenes)
    expect(page.locator("#answers h3")).to_have_text(["white", "blue"])


def test_a_question_outlasts_the_network_and_is_asked_once_or_cancelled(page, model):
    page.context.set_offline(True)
    expect(ask(page, "is it white?")).to_contain_text("Trying again")
    page.context.set_offline(False)
    expect(page.locator(".card h3")).to_have_text(["white", "blue"])

    with held(model) as reached:
        page.get_by_label("Question", exact=True).fill("is it red?")
        page.get_by_role("button", name="Ask", exact=True).dblclick()
        card = ask(page, "is it green?")
        card.get_by_role("button", name="Cancel").click()
        expect(card.get_by_role("alert")).to_have_text("Cancelled.")
        eventually(lambda: len(reached), 1)
    expect(page.locator(".card h3")).to_have_text(["", "red", "white", "blue"])
    assert reached == ["is it red?"]
    card.get_by_role("button", name="Try again").click()
    expect(card.locator("h3")).to_have_text("green")


def test_an_upload_can_be_cancelled_and_is_not_left_unasked(page, model, scenes):
    page.route("**/page/videos", lambda route: None)
    upload(page, scenes, "slow.mp4")
    ask(page, "is it red?")
    page.locator(".task").get_by_role("button", name="Cancel").click()
    expect(page.locator("#earlier .card")).to_contain_text("The upload was cancelled.")
    page.get_by_role("button", name="Ask about the open video").click()
    expect(page.locator("#answers h3")).to_have_text(["red", "blue"])
    upload(page, scenes, "slow.mp4")
    page.reload()
    expect(page.locator("#answers h3")).to_have_text(["red", "blue"])
    assert page.asked == ["beforeunload"]

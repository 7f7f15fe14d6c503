"""The page's moments, quotes, search, clips and indexing, by keyboard and on a phone."""

from dataclasses import replace
from threading import Event

import pytest
from playwright.sync_api import expect

from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.models.pretrained import ImageTextMatcher
from tests.app.test_page import ask, upload
from tests.app_server import eventually, held, served
from tests.colours import colour_of, write_colours


def tab_to(page, target):
    for _ in range(60):
        if target.evaluate("target => target === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("The Tab key does not get there.")


def press(page, name):
    tab_to(page, page.get_by_role("button", name=name).first)
    page.keyboard.press("Enter")


def enter(page, label, text):
    tab_to(page, page.get_by_label(label, exact=True))
    page.keyboard.type(f"{text}\n")


def test_moments_quotes_search_and_clips_by_keyboard_alone(page, colours, scenes):
    with served(colours(subtitles=scenes.parent)) as address:
        page.goto(address)
        with page.expect_file_chooser() as chooser:
            press(page, "Choose a video")
        chooser.value.set_files(scenes)
        expect(page.get_by_role("button", name="Change video")).to_be_focused()
        card = page.locator(".card").first
        enter(page, "Question", "is it green?")
        when = ["4.0\xa0s to 8.0\xa0s", "14.0\xa0s to 16.0\xa0s"]
        eventually(lambda: sorted(card.locator(".when").all_text_contents()), sorted(when))
        bar = page.locator("#moments").bounding_box()
        boxes = (mark.bounding_box() for mark in page.locator("#moments li").all())
        starts = sorted((box["x"] - bar["x"]) / bar["width"] for box in boxes)
        assert starts == pytest.approx([4 / 20, 14 / 20], abs=0.03)
        with page.expect_download() as download:
            press(page, f"Download {when[1]}")
        assert download.value.suggested_filename == "trip-14.0s.mp4"
        assert scan_video(clip := download.value.path())[-1] == pytest.approx(2, abs=0.1)
        assert colour_of(read_frames(clip, [1])[0]) == "green"
        press(page, "Check this answer")
        expect(card.locator(".verdict")).to_contain_text("depends on the marked clips")
        expect(card).to_be_focused()

        enter(page, "Search this video", "ferry pier")
        expect(card.locator("q")).to_have_text(["the ferry leaves pier nine"])
        expect(page.locator(".chosen span")).to_have_count(3)
        press(page, "Play 10.0")
        assert 10 <= page.locator("#player").evaluate("player => player.currentTime") <= 13
        enter(page, "Search this video", "a giraffe")
        expect(card.locator("h3")).to_have_text("Nothing matches")
        enter(page, "Question", "is it black?")
        expect(card.locator(".evidence")).to_contain_text("Nothing matches.")
        expect(page.locator(".chosen, .passed, #moments li")).to_have_count(0)
        tab_to(page, page.locator(".card").last)
        page.keyboard.press("Enter")
        expect(page.locator("#moments li")).to_have_count(2)
        tab_to(page, page.get_by_role("link"))


def test_an_answer_leaves_playback_and_thumbnails_alone(page, colours, scenes, monkeypatch):
    with served(model := colours()) as address:
        page.goto(address)
        upload(page, scenes)
        expect(page.locator("#timeline canvas[width='200']")).to_have_count(20)
        requests, player = [], page.locator("#player")
        page.on("request", lambda request: requests.append(request.url))
        player.evaluate("player => { player.playbackRate = 0.1; player.currentTime = 0 }")
        expect(ask(page, "is it blue?").locator("h3")).to_have_text("blue")
        expect(page.locator(".chosen")).not_to_have_count(0)
        assert player.evaluate("player => !player.paused && player.currentTime < 8")
        assert requests == [f"{address}page/answer"]

        def decline(batch, forward=model.forward):
            (sample,) = forward(batch)
            sample.prediction = replace(sample.prediction, declined="There is no red car.")
            return [sample]

        monkeypatch.setattr(model, "forward", decline)
        expect(ask(page, "whose is the red car?").locator("h3, .note")).to_have_text(
            ["Declined", "There is no red car.", "Its guess: red"]
        )


def test_indexing_is_shown_and_cancelled_and_goes_on(page, colours, seen, tmp_path, monkeypatch):
    video = write_colours(tmp_path / "long.mp4", ("red", 300), ("green", 300), ("blue", 300), fps=1)
    released, embed = Event(), ImageTextMatcher.embed_frames

    def slowly(self, frames):
        if seen:
            released.wait(60)
        return embed(self, frames)

    monkeypatch.setattr(ImageTextMatcher, "embed_frames", slowly)
    with served(colours()) as address:
        page.goto(address)
        upload(page, video)
        expect(page.locator(".task")).to_contain_text("Indexing… 66%")
        press(page, "Cancel")
        expect(page.locator("#video-notes")).to_contain_text("Indexing was cancelled.")
        eventually(lambda: page.request.get(f"{address}health").json()["queue"], 0)
        released.set()
        expect(ask(page, "why").locator("h3")).to_have_text("red")
        assert seen == ["red", "green"]
        expect(ask(page, "is it blue?").locator("h3")).to_have_text("blue")
        assert seen == ["red", "green", "blue"]


def test_on_a_phone_progress_and_refusals_are_in_view(browser, colours):
    phone = dict(viewport=dict(width=320, height=568), has_touch=True, is_mobile=True)
    with served(model := colours()) as address, browser.new_page(**phone) as page:
        page.goto(address)
        with held(model):
            page.get_by_role("button", name="Try an example").tap()
            expect(page.locator("#timeline canvas[width='200']")).to_have_count(20)
            expect(page.locator(".status")).to_be_in_viewport(ratio=1)
        expect(page.locator(".card h3")).to_be_in_viewport(ratio=1)
        expect(ask(page, "who " * 900).get_by_role("alert")).to_be_in_viewport(ratio=1)
        page.get_by_label("Search this video").fill("red")
        page.get_by_role("button", name="Search", exact=True).tap()
        expect(page.locator(".card h3").first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 320

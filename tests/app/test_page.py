"""The page, in Chromium."""

import errno
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import av
import httpx
from PIL import Image
from playwright.sync_api import expect

from mmvqa.apis import VideoQAInferencer
from mmvqa.app import uploads
from mmvqa.inference.dependence import check_answer
from mmvqa.io import Record
from tests.app_server import eventually, held, served, write_features, write_shots
from tests.browsers import drop
from tests.stored import CLIP, MARKUP, MODEL, with_markup_answer
from tests.videos import write_numbered

expect.set_options(timeout=30_000)


def upload(page, video, name=None):
    content = video if isinstance(video, bytes) else video.read_bytes()
    file = dict(name=name or video.name, mimeType="video/mp4", buffer=content)
    page.set_input_files("input[type=file]", file)


def ask(page, question):
    """Return the question's card, for as long as it is the latest."""
    page.get_by_label("Question", exact=True).fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()
    return page.locator("#answers .card").first


def heading(prediction):
    return f"{prediction['prediction']} {prediction['confidence']:.1%} confident"


def test_two_quick_questions_are_both_answered_and_stay(page, trained):
    questions = ["what color is the wall?", "who is there?"]
    with served(trained) as address:
        page.goto(address)
        expect(page.locator("header")).to_contain_text("model.pth Trained as SparseIGV on GCNBlock")
        expect(page.locator("header")).to_contain_text("one of its 4 training answers")
        upload(page, CLIP)
        with held(trained):
            ask(page, questions[0])
            ask(page, questions[1])
            expect(page.locator(".status")).to_have_text(["Waiting…", re.compile("Answering… ")])
        expected = [heading(trained(CLIP, text)["predictions"][0]) for text in questions[::-1]]
        expect(page.locator(".card h3")).to_have_text(expected)
        expect(page.locator(".source")).to_have_text(["About clip.mp4"] * 2)


def test_the_example_a_choice_and_a_check(page, pretrained, tmp_path):
    video, options = write_shots(tmp_path / "shots.mp4"), ("tea", "coffee", "milk")
    expected = pretrained(video, "why", options)["predictions"][0]
    verdict = check_answer(pretrained, Record("0", str(video), "why", options=options)).sentence
    with served(pretrained) as address:
        page.goto(address)
        page.get_by_role("button", name="Try an example").click()
        expect(page.locator(".card h3")).to_contain_text("confident")
        expect(page.locator("#player")).to_have_js_property("duration", 6)
        upload(page, video)
        page.get_by_text("Multiple choice").click()
        page.get_by_label("Options").fill("tea")
        expect(ask(page, "why").get_by_role("alert")).to_have_text("Give two or more options.")
        page.get_by_label("Options").fill("tea\n\ncoffee\nTea \nmilk\n")
        card = ask(page, "why")
        expect(card.locator("h3")).to_have_text(heading(expected))
        expect(card.locator(".ranking bdi")).to_have_text([t["answer"] for t in expected["top"]])
        card.get_by_role("button", name="Check this answer").click()
        expect(card.locator(".verdict")).to_have_text(verdict)

        expect(ask(page, "who?").locator("h3")).to_contain_text("confident")
        expect(card.locator(".ranking li")).to_have_count(0)
        page.get_by_role("button", name="Use the last question's options").click()
        expect(ask(page, "who?").locator(".ranking li")).to_have_count(3)
        page.get_by_label("Options").fill("\n".join("abcdefghijkl"))
        expect(ask(page, "what?").locator(".ranking li")).to_have_count(12)


def test_mistakes_are_named_and_text_stays_text(page, tmp_path):
    model = VideoQAInferencer(with_markup_answer(tmp_path / "model.pth"), show_progress=False)
    with served(model, upload_mb=1) as address:
        page.goto(address)
        mistake = page.get_by_role("alert")
        ask(page, "who is there?")
        expect(mistake).to_have_text("Upload a video first.")
        upload(page, b"not a video", "<b>notes.mp4")
        expect(mistake).to_contain_text("Cannot read the video <b>notes.mp4: it is no video")
        upload(page, bytes(2 * 10**6), "zeros.mp4")
        expect(mistake).to_contain_text("larger than the limit of 1 MB")

        upload(page, CLIP, name := "<img src=x onerror=alert(1)> #1.mp4")
        ask(page, "\u3000")
        expect(mistake).to_have_text("The question is empty.")
        expect(ask(page, "who is there?").locator("h3 bdi")).to_have_text(MARKUP)
        expect(page.locator(".source")).to_have_text(f"About {name}")
        expect(ask(page, MARKUP).locator(".asked")).to_have_text(MARKUP)
        note = ask(page, "谁\u3000在").locator(".note")
        expect(note).to_contain_text('does not know "谁", "在" in "谁 在"')
        expect(ask(page, "who " * 80).locator(".note")).to_contain_text("reads only the start")
        expect(ask(page, "who " * 600).get_by_role("alert")).to_contain_text("limit of 2,000")

        Image.new("RGB", (40, 30), "blue").save(tmp_path / "still.png")
        upload(page, tmp_path / "still.png")
        expect(ask(page, "who is there?")).to_contain_text("still picture")
        expect(page.locator("#player")).to_have_js_property("videoWidth", 40)
        shown = page.locator("#viewer, #answers").all_inner_texts()
        assert not re.search(r"\d\ss\b", " ".join(shown))


def test_a_busy_a_failing_a_stopped_and_a_restarted_server(page, trained, monkeypatch):
    with served(trained, queue=1) as address, ThreadPoolExecutor(1) as client:
        page.goto(address)
        upload(page, CLIP)
        expect(ask(page, "who is there?").locator("h3")).to_contain_text("nobody")
        with held(trained) as reached:
            form = dict(files={"video": CLIP.read_bytes()}, data={"question": "who?"})
            client.submit(httpx.post, f"{address}ask", trust_env=False, timeout=60, **form)
            eventually(lambda: len(reached), 1)
            expect(ask(page, "who?").get_by_role("alert")).to_contain_text("The server is busy")
        client.shutdown()
        with monkeypatch.context() as patch:
            patch.setattr(type(trained), "forward", lambda *arguments: 1 / 0)
            expect(ask(page, "who?").get_by_role("alert")).to_contain_text("ZeroDivisionError")
    expect(ask(page, "who?")).to_contain_text("The server does not answer. Trying again")
    with served(trained, port=urlsplit(address).port):
        expect(page.locator(".card h3 bdi")).to_have_text([re.compile("."), "nobody"])


def test_a_video_that_cannot_be_shown_says_why(page, trained, tmp_path):
    video = write_numbered(tmp_path / "a.avi", codec="mpeg4")
    with served(trained) as address:
        page.goto(address)
        page.route(
            "**/preview",
            lambda route: (
                route.fulfill(body="no") if route.request.method == "GET" else route.continue_()
            ),
        )
        upload(page, video)
        expect(page.get_by_role("alert")).to_contain_text("This browser cannot play the preview")
        expect(ask(page, "who is there?").locator("h3")).to_contain_text("confident")
        page.evaluate("void (Blob.prototype.arrayBuffer = () => Promise.reject(new Error()))")
        upload(page, video)
        expect(page.get_by_role("alert")).to_contain_text("it is a folder, or has been moved")


def test_a_video_that_is_cut_short_shows_what_it_has(page, trained, tmp_path):
    whole, video = write_numbered(tmp_path / "whole.mp4", 200, g="5"), tmp_path / "cut.mp4"
    header_first = dict(movflags="faststart")
    with av.open(str(whole)) as old, av.open(str(video), "w", options=header_first) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in (p for p in old.demux() if p.size):
            packet.stream = stream
            new.mux(packet)
    with served(trained) as address:
        page.goto(address)
        upload(page, video.read_bytes()[: video.stat().st_size * 2 // 3], "cut.mp4")
        expect(page.locator(".note")).to_contain_text("cut.mp4 is cut short")
        expect(page.locator("#timeline canvas[width='200']")).to_have_count(20)
        assert page.locator("#player").evaluate("player => player.duration") < 6


def test_a_full_disk_a_second_file_and_a_failing_proxy(page, trained, tmp_path, monkeypatch):
    def fill(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with served(trained) as address:
        page.goto(address)
        mistake = page.get_by_role("alert")
        with monkeypatch.context() as patch:
            patch.setattr(uploads.shutil, "copyfileobj", fill)
            upload(page, CLIP)
            expect(mistake).to_contain_text("cannot store the upload: No space left on device.")
        monkeypatch.setattr("mmvqa.app.preview._retime", fill)
        upload(page, write_numbered(tmp_path / "a.avi", 3))
        expect(mistake).to_have_text("Cannot write a preview: No space left on device.")
        drop(page, CLIP, MODEL)
        expect(page.locator(".note")).to_have_text("Only the first file was taken.")
        page.route("**/answer", lambda route: route.fulfill(status=502, body="Bad Gateway"))
        expect(ask(page, "who?").get_by_role("alert")).to_contain_text("failed, with status 502")


def test_a_model_of_features_asks_for_an_id(page, tmp_path):
    model = VideoQAInferencer(MODEL, features=write_features(tmp_path / "features"))
    with served(model) as address:
        page.goto(address)
        page.get_by_role("button", name="For example: who is there?").click()
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("Give a video's id first.")
        page.get_by_label("Video id").fill("three")
        expect(ask(page, "who?").get_by_role("alert")).to_contain_text("has no usable features")
        page.get_by_label("Video id").fill("two")
        ask(page, "who is there?")
        expected = heading(model("two", "who is there?")["predictions"][0])
        expect(page.locator("#answers h3")).to_have_text([expected])
        expect(page.locator("#timeline li")).to_have_text([f"clip {n}" for n in (1, 2, 3, 4)])
        drop(page, CLIP)
        expect(page.locator("#video-notes")).to_contain_text("takes a video's id, and no file")


def test_a_phone_with_the_token_can_read_everything(browser, trained):
    phone = dict(viewport=dict(width=390, height=844))
    login = dict(username="", password="secret")
    with (
        served(trained, "secret") as address,
        browser.new_page(http_credentials=login, **phone) as page,
    ):
        page.goto(address)
        upload(page, CLIP, "long" * 50 + ".avi")
        expect(ask(page, "what" * 100).locator("h3")).to_contain_text("confident")
        sizes = "all => all.map(node => parseFloat(getComputedStyle(node).fontSize))"
        assert min(page.locator("body *:visible").evaluate_all(sizes)) >= 13
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_examples_of_the_services_docs_work_with_a_token(browser, colours, scenes):
    login = dict(username="", password="secret")
    with served(colours(), "secret") as address, browser.new_page(http_credentials=login) as page:

        def reply(route):
            with page.expect_response(f"**/{route}") as response:
                page.get_by_role("button", name="Execute").click()
            assert response.value.status == 200, response.value.text()
            return response.value.json()

        def try_out(route):
            page.get_by_text(f"/{route}", exact=True).click()
            page.get_by_role("button", name="Try it out").click()
            page.set_input_files("input[type=file]", scenes)

        hosts = set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.goto(f"{address}docs")
        try_out("ask")
        page.get_by_role("button", name=re.compile("Add .*item")).click()
        assert [row["options"] for row in reply("ask")["predictions"]] == [None, None]
        fields = {
            name: page.locator(f"tr[data-property-name={name}]") for name in ("options", "window")
        }
        for field in fields.values():
            field.locator("input[type=text]").fill(field.locator("code").inner_text())
        row = reply("ask")["predictions"][0]
        assert (row["options"], row["window"]) == (["tea", "coffee"], [2, 5.5])
        each = [["yes, it is", "no"], ["1", "2"]]
        fields["options"].locator("input[type=text]").fill(json.dumps(each))
        assert [row["options"] for row in reply("ask")["predictions"]] == each
        page.get_by_text("/ask", exact=True).click()
        try_out("find")
        assert reply("find")["warnings"] == []
        page.locator("tr[data-property-name=text] input").fill("blue")
        assert [round(moment["start"]) for moment in reply("find")["moments"]] == [8]
        assert hosts - {None} == {"127.0.0.1"}

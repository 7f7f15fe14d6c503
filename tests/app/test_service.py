"""The service, over real connections on this machine."""

import errno
import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

from mmvqa.apis import VideoQAInferencer
from mmvqa.app import gate, uploads
from mmvqa.cli import main
from tests.app_server import eventually, held, served, write_features, write_shots
from tests.stored import CLIP, MODEL
from tests.toy import write_color_video

QUESTIONS = ["what color is the wall?", "who is there?"]


def call(method, url, **settings):
    return httpx.request(method, url, trust_env=False, timeout=60, **settings)


def post(address, video=CLIP, question="who is there?", headers=None, **fields):
    file = video if isinstance(video, tuple) else (video.name, video.read_bytes())
    data = {"question": question, **fields}
    return call("POST", f"{address}ask", files={"video": file}, data=data, headers=headers)


def queue(address):
    return call("GET", f"{address}health").json()["queue"]


@contextmanager
def started(address, length, body=b"", kind="multipart/form-data; boundary=x"):
    """Send a request's headers, and as much of its body as is given."""
    place = urlsplit(address)
    with socket.create_connection((place.hostname, place.port), 30) as connection:
        head = f"POST /ask HTTP/1.1\r\nHost: {place.netloc}\r\nContent-Length: {length}\r\n"
        connection.sendall(f"{head}Content-Type: {kind}\r\n\r\n".encode() + body)
        yield connection


@pytest.fixture(scope="module")
def address(trained):
    with served(trained, questions=3) as url:
        yield url


def test_eight_clients_each_get_what_ask_says_of_their_own_video(trained, tmp_path, stored, capsys):
    videos, expected = [write_color_video(tmp_path / f"{n}" / "a.mp4", n) for n in range(8)], []
    for video in videos:
        assert main(["ask", str(MODEL), str(video), *QUESTIONS, "--json"]) == 0
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        expected.append([row | dict(video="a.mp4", options=None, window=None) for row in rows])
    assert len({rows[0]["confidence"] for rows in expected}) == 8
    with served(trained) as address, ThreadPoolExecutor(8) as clients:
        with held(trained):
            replies = [clients.submit(post, address, video, QUESTIONS) for video in videos]
            eventually(lambda: len(stored()), 8)
            assert queue(address) == 8
        assert [reply.result().json()["predictions"] for reply in replies] == expected
        assert stored() == []


def test_options_and_a_window_are_those_of_the_inferencer(pretrained, tmp_path):
    video = write_shots(tmp_path / "shots.mp4")
    with served(pretrained) as address:
        for options in ["a", "bc"], [["a", "bc"], ["d", "e", "f"]], [[], ["d", "e"]]:
            reply = post(address, video, QUESTIONS, options=json.dumps(options), window="[1, 3]")
            asked = pretrained(video, QUESTIONS, options, window=(1, 3))["predictions"]
            for row, expected in zip(reply.json()["predictions"], asked, strict=True):
                assert (row["top"], row["window"]) == (expected["top"], [1, 3])
        assert row["options"] == ["d", "e"]
        plain = post(address, video, options="tea, coffee,tea", window="1,3.5").json()
        (row,) = plain["predictions"]
        assert (row["options"], row["window"]) == (["tea", "coffee", "tea"], [1, 3.5])
        assert plain["warnings"] == ['The option "tea" is repeated, which splits its confidence.']
        many = json.dumps(["a"] * 201)
        assert "limit of 200" in post(address, options=many).json()["detail"]


def test_warnings_go_to_the_client(address, tmp_path):
    whole = write_shots(tmp_path / "whole.mkv", g="5").read_bytes()
    reply = post(address, ("cut.mkv", whole[: len(whole) * 3 // 4]), "who is asdf?").json()
    assert reply["warnings"][0].startswith("cut.mkv is cut short")
    assert 'does not know "asdf"' in reply["warnings"][1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (dict(video=("a.mp4", b"")), "Cannot read the video a.mp4: it is empty."),
        (dict(video=("../b\x9b.mp4", b"words")), "video ../b\\x9b.mp4: it is no video"),
        (dict(video=("c.txt", b"words\n" * 900)), "c.txt: it is a text file"),
        (dict(question=[]), "question: Field required."),
        (dict(question=["who?", " "]), "Question 2 is empty."),
        (dict(question=["who?"] * 4), "4 questions are more than the limit of 3."),
        (dict(question="w" * 2001), "limit of 2,000 characters"),
        (dict(options='["a", "b"]'), "Leave out the options."),
        (dict(options="[a, b]"), "options: Invalid JSON"),
        (dict(options=["[]", "[]"]), "Give `options` once."),
        (dict(option="a"), "option: Extra inputs are not permitted."),
        (dict(window="[2, 1]"), "cannot run from 2 to 1 s"),
        (dict(window="[50, 60]"), "lies outside its video"),
    ],
)
def test_a_mistake_gets_its_cause(fields, cause, address):
    reply = post(address, **fields)
    assert reply.status_code == 422 and cause in reply.json()["detail"]
    assert "mmvqa_uploads" not in reply.text


def test_two_videos_are_refused_and_a_full_disk_is_named(address, monkeypatch):
    def fill(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    files = [("video", ("a.mp4", CLIP.read_bytes()))] * 2
    assert call("POST", f"{address}ask", files=files, data={"question": "who?"}).status_code == 400
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", fill)
    for route in "ask", "find", "page/videos":
        reply = call("POST", address + route, files={"video": bytes(2**20 + 1)})
        assert reply.status_code == 507 and "No space left" in reply.json()["detail"]


def test_json_is_told_to_be_a_form(address):
    reply = call("POST", f"{address}ask", json=dict(question="who?"))
    assert reply.status_code == 422 and "Send a form" in reply.json()["detail"]


def test_nothing_that_a_request_names_is_read(address):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        for name in str(CLIP), f"http://127.0.0.1:{other.getsockname()[1]}/a.mp4":
            reply = call("POST", f"{address}ask", data=dict(video=name, question="who?"))
            assert reply.status_code == 422 and "no path and no URL" in reply.text
            for suffix, playlist in [
                ("ffconcat", f"ffconcat version 1.0\nfile '{name}'\n"),
                ("m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{name}\n#EXT-X-ENDLIST\n"),
            ]:
                assert post(address, (f"a.{suffix}", playlist.encode())).status_code == 422
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_model_of_features_takes_an_id(tmp_path):
    ask = VideoQAInferencer(MODEL, features=write_features(tmp_path / "features"))
    with served(ask) as address:

        def by_id(name):
            return call("POST", f"{address}ask", data=dict(video_id=name, question=QUESTIONS))

        row = by_id("two").json()["predictions"][0]
        expected = ask("two", QUESTIONS)["predictions"][0]
        assert (row["video"], row["top"]) == ("two", expected["top"])
        assert by_id(str(tmp_path / "features" / "two")).status_code == 422
        assert "video_id: Field required" in post(address).text


def test_an_oversized_upload_is_refused_before_its_body_is_sent(trained, stored):
    with served(trained, upload_mb=1) as address:
        with started(address, 2**30) as connection:
            assert connection.recv(99).startswith(b"HTTP/1.1 413")
        part = b'--x\r\nContent-Disposition: form-data; name="video"; filename="a"\r\n\r\n'
        chunks = iter([part, *[bytes(10**5)] * 30])
        kind = {"Content-Type": "multipart/form-data; boundary=x"}
        for reply in (
            post(address, ("zeros.mp4", bytes(3 * 10**6))),
            call("POST", f"{address}ask", content=chunks, headers=kind),
        ):
            assert reply.status_code == 413 and "limit of 1 MB" in reply.json()["detail"]
        assert post(address).status_code == 200 and stored() == []


def test_the_page_and_the_service_share_a_queue_that_has_a_limit(trained):
    with served(trained, queue=2) as address, ThreadPoolExecutor(2) as clients:
        files = {"video": CLIP.read_bytes()}
        key = call("POST", f"{address}page/videos", files=files).json()["id"]
        body = dict(video=key, question="what?", options=[])
        with held(trained) as reached:
            first = clients.submit(post, address)
            eventually(lambda: len(reached), 1)
            second = clients.submit(call, "POST", f"{address}page/answer", json=body)
            eventually(lambda: queue(address), 2)
            third = post(address)
            assert len(reached) == 1
        assert third.status_code == 503 and third.headers["Retry-After"]
        assert first.result().status_code == 200
        assert json.loads(second.result().text.splitlines()[0]) == {"ahead": 1}
        assert post(address).status_code == 200


def test_a_client_that_leaves_or_stalls_loses_its_place(trained, stored, monkeypatch):
    form = httpx.Request("POST", "/", files={"video": CLIP.read_bytes()}, data={"question": "gone"})
    with served(trained) as address, ThreadPoolExecutor(1) as client:
        with held(trained) as reached:
            first = client.submit(post, address)
            eventually(lambda: len(reached), 1)
            with started(address, len(form.read()), form.read(), form.headers["Content-Type"]):
                eventually(lambda: len(stored()), 2)
            eventually(lambda: (queue(address), len(stored())), (1, 1))
        assert first.result().status_code == post(address).status_code == 200
        assert reached == ["who is there?"]
        monkeypatch.setattr(gate, "_STALLED_SECONDS", 0.1)
        with started(address, 1000) as connection:
            assert connection.recv(99).startswith(b"HTTP/1.1 408")


def test_a_token_is_needed_everywhere_but_for_the_health(trained):
    with served(trained, token="se:cret") as address:
        assert call("GET", f"{address}health").json() == dict(status="ok", queue=0)
        for offered in "", "Bearer se:cre", "Basic !", "Basic c2U6Y3JldA==":
            assert post(address, headers={"Authorization": offered}).status_code == 401
        for path in "", "docs", "openapi.json", "page/model":
            assert call("GET", address + path).status_code == 401
            assert call("GET", address + path, auth=("anyone", "se:cret")).status_code == 200
        headers = {"Authorization": "Bearer se:cret", "Host": "proxy.example"}
        assert post(address, headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
    ],
)
def test_other_sites_cannot_use_it(headers, status, address):
    assert post(address, headers=headers).status_code == status


def test_the_openapi_document_describes_what_is_returned(address):
    document = call("GET", f"{address}openapi.json").json()
    assert document["paths"].keys() == {"/ask", "/find", "/health"}
    assert "multipart/form-data" in document["paths"]["/ask"]["post"]["requestBody"]["content"]
    assert "3 questions" in document["info"]["description"]
    fields = document["components"]["schemas"]["DumpRow"]["properties"]
    assert fields.keys() == post(address).json()["predictions"][0].keys()


def test_videos_of_pages_go_when_there_are_too_many_or_they_are_idle(trained, stored, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_KEPT", 2)
    with served(trained) as address:

        def add():
            files = {"video": CLIP.read_bytes()}
            return call("POST", f"{address}page/videos", files=files).json()["id"]

        def status(key):
            body = dict(video=key, question="who?", options=[])
            return call("POST", f"{address}page/answer", json=body).status_code

        first, second = add(), add()
        assert status(first) == 200
        third = add()
        assert (status(second), len(stored())) == (410, 2)
        monkeypatch.setattr(uploads, "IDLE_SECONDS", 0)
        status(first)
        eventually(lambda: [path.parent.name for path in stored()], [third])
        monkeypatch.setattr(uploads, "IDLE_SECONDS", 60)
        monkeypatch.setattr(uploads, "LEFT_SECONDS", 0)
        call("PUT", f"{address}page/videos/{third}?left=true")
        eventually(stored, [])
    assert stored() == []

"""Audits and questions through a mock of an OpenAI-compatible server, on loopback."""

import base64
import io
import json
import signal
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from mmvqa.cli import main
from tests import biased_models
from tests.biased_models import write_questions

KEY = "sk-not-a-real-key"


class Handler(BaseHTTPRequestHandler):
    """Answers rightly, unless the server's `fault` gives a status, a body or a hang."""

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        request = json.loads(body)
        *images, text = request["messages"][0]["content"]
        with server.lock:
            server.requests.append((self.headers["Authorization"], request))
            fault = server.fault(len(server.requests), text["text"], len(images))
        if fault == "hang":
            server.released.wait()
            return
        if isinstance(fault, int):
            self.reply(fault, {"error": {"message": f"No: {self.headers['Authorization']}"}})
            return
        files = (base64.b64decode(image["image_url"]["url"].split(",")[1]) for image in images)
        frames = np.array([Image.open(io.BytesIO(file)) for file in files])
        said = biased_models.perfect(frames, "", None) if images else "red"
        said = next((line[0] for line in text["text"].split("\n") if line[3:] == said), said)
        choice = {"message": {"content": f"{said.title()}."}, "finish_reason": "stop"}
        server.answered[body] += fault is None
        self.reply(200, fault or {"choices": [choice]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answered, server.fault = [], Counter(), lambda *_: None
        server.lock, server.released = threading.Lock(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def ann(clips, tmp_path):
    path = write_questions(tmp_path / "q.json", clips, 12)
    rows = [row | {"question": f"ball {n}?"} for n, row in enumerate(json.loads(path.read_text()))]
    path.write_text(json.dumps(rows))
    return path


def arguments(server, ann, *flags):
    line = "audit", "my/model", "--endpoint", server.url, "--ann", ann, "--scenes", "colors"
    return list(map(str, [*line, "--out", ann.parent / "out", *flags]))


def audit(server, ann, *flags):
    assert main(arguments(server, ann, *flags)) == 0
    return json.loads((ann.parent / "out" / "audit.json").read_text())


def test_passing_faults_are_retried_and_nothing_is_asked_twice(server, ann, capsys):
    server.fault = lambda number, *_: {3: 429, 4: 500, 9: "hang", 20: 503}.get(number)
    found = audit(server, ann, "--timeout", 2, "--request-options", '{"max_tokens": null}')
    assert "up to 120 requests" in capsys.readouterr().err
    assert set(server.answered.values()) == {1} and 90 < len(server.answered) <= 120
    (model,) = found["models"]
    assert model["accuracy"]["value"] == model["circular"]["accuracy"]["value"] == 100
    assert found["failures"] == {} and found["checkpoints"] == {}
    assert {key for key, _ in server.requests} == {f"Bearer {KEY}"}
    assert {len(request["messages"][0]["content"]) - 1 for _, request in server.requests} == {
        0,
        1,
        8,
    }
    assert server.requests[0][1].keys() == {"model", "messages", "temperature"}

    server.requests.clear()
    assert audit(server, ann, "--request-options", '{"max_tokens": null}') == found
    assert server.requests == []


def test_a_failed_request_is_never_scored_and_a_cut_reply_is_wrong(server, ann, capsys):
    cut = {"choices": [{"message": {"content": "<think>So"}, "finish_reason": "length"}]}
    faults = {"Ball 0?": 500, "Ball 1?": {"detail": "no completion"}, "Ball 2?": cut}
    faults["Reply w"] = None  # The check that the server is alive.
    server.fault = lambda _, text, images: faults.get(text[:7], None if images else 400)
    found = audit(server, ann, "--retries", 1)
    (model,) = found["models"]
    assert (found["questions"], model["accuracy"]["value"]) == (10, 90)
    assert found["failures"]["model"]["questions"] == [f"q{n}.mp4_0" for n in range(2)]
    assert sum(found["failures"]["model"]["requests"].values()) == 3 + 9
    assert "no_video" not in model["probes"] and "10 of 12 questions" in found["summary"]
    assert sum("Ball 0?" in str(request) for _, request in server.requests) == 2
    written = [path.read_text() for path in (ann.parent / "out").iterdir()]
    assert not any(KEY in text for text in (*written, *capsys.readouterr()))

    server.fault = lambda *_: None
    assert audit(server, ann)["questions"] == 12 and set(server.answered.values()) <= {0, 1}


@pytest.mark.parametrize(("status", "advice"), [(401, "right key"), (404, "/v1"), (500, "goes on")])
def test_a_server_that_never_answers_stops_the_audit_early(server, ann, capsys, status, advice):
    server.fault = lambda *_: status
    assert main(arguments(server, ann, "--retries", 0)) == 2
    printed = capsys.readouterr().err
    assert advice in printed and KEY not in printed and len(server.requests) <= 9
    assert not (ann.parent / "out" / "audit.json").exists()


def test_a_kill_loses_no_finished_reply(server, ann):
    hung = threading.Semaphore(0)
    server.fault = lambda number, *_: None if number <= 30 else hung.release() or "hang"
    line = [sys.executable, "-m", "mmvqa", *arguments(server, ann, "--parallel", 1)]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        reached = hung.acquire(timeout=120)
        process.send_signal(signal.SIGKILL)
    assert reached and len(server.answered) == 30
    with (ann.parent / "out" / "replies.jsonl").open("a") as file:
        file.write('\n{"cut sho')
    server.fault = lambda *_: None
    assert audit(server, ann)["models"][0]["accuracy"]["value"] == 100
    assert set(server.answered.values()) == {1}


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@x/v1", "http://x/?key=secret"])
def test_an_address_that_could_hold_a_key_is_refused(url, ann, capsys):
    assert main(["audit", "model", "--endpoint", url, "--ann", str(ann)]) == 2
    printed = capsys.readouterr().err
    assert "The endpoint" in printed and "secret" not in printed


def test_ask_puts_a_question_and_a_table_to_a_server(server, ann, clips, capsys):
    ask = ["ask", "my/model", "--endpoint", server.url]
    assert main([*ask, str(clips / "002.mp4"), "which?", "--frames", "4"]) == 0
    assert "Blue." in capsys.readouterr().out
    assert len(server.requests[0][1]["messages"][0]["content"]) == 5

    table = [*ask, "--table", str(ann), "--out", str(out := ann.with_name("said.jsonl"))]
    server.fault = lambda _, text, images: 400 if "Ball 3?" in text else None
    assert main(table) == 0 and "11 of 12 rows, and 1 failed" in capsys.readouterr().out
    server.fault = lambda *_: None
    assert main(table) == 0 and set(server.answered.values()) == {1}
    capsys.readouterr()
    assert main(["score", str(out), "--ann", str(ann), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == 100

"""A model on a server, through a mock on loopback."""

import json
import threading
import time

import pytest

from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.testing import check_reader
from tests import jobs
from tests.chat_server import chat_server, completion
from tests.toy import write_color_video


@pytest.fixture
def video(tmp_path):
    return write_color_video(tmp_path / "a.mp4", 0)


@pytest.fixture
def table(video):
    rows = [f"a.mp4,ball {number}?,red" for number in range(32)]
    video.with_name("q.csv").write_text("\n".join(["video,question,answer", *rows]))
    return video.with_name("q.csv")


def run(command, url, table, *flags):
    out = table.with_name("out")
    words = {
        "ask": ["--table", table, "--out", out / "found.jsonl"],
        "test": ["--ann", table, "--work-dir", out, "--dump", out / "found.jsonl"],
        "audit": ["--ann", table, "--out", out, "--scenes", "colors"],
    }[command]
    return main(list(map(str, [command, "my/model", "--endpoint", url, *words, *flags])))


def test_it_keeps_the_contract():
    with chat_server(lambda _, text, frames: completion(f"{len(frames)} {text}")) as server:
        check_reader(dict(type="mmvqa.ServerReader", model="m", endpoint=server.url))


@pytest.mark.parametrize("command", ["ask", "test"])
def test_a_kill_keeps_every_paid_reply(command, table):
    hung = threading.Semaphore(0)

    def reply(number, *_):
        if 28 < number <= 32:
            return hung.release() or (lambda handler: handler.hang())
        return completion("Red.")

    with chat_server(reply) as server:
        process = jobs.start(run, command, server.url, table)
        # Each of the four threads has stored its last reply before it sends its next request.
        assert all(hung.acquire(timeout=jobs.PATIENCE) for _ in range(4))
        process.kill()
        assert jobs.finish(process) == [-9] and run(command, server.url, table) == 0
    assert len(server.requests) == 32 + 4


@pytest.mark.parametrize("command", ["ask", "test", "audit"])
def test_a_reply_that_is_no_answer_is_shown_as_failed_and_asked_again(command, table, capsys):
    faults = {
        "Ball 0?": completion("Red, or so I", "length"),
        "Ball 1?": completion("Red", "content_filter"),
        "Ball 2?": completion(""),
        "Ball 3?": 400,
    }
    with chat_server(lambda _, text, __: faults.get(text[:7], completion("Red."))) as server:
        assert run(command, server.url, table) == 0
        printed = " ".join("".join(capsys.readouterr()).split())
        assert run(command, server.url, table, "--strict") == 3
        if command != "audit":
            assert "--max-new-tokens" in printed and len(server.requests) == 32 + 4
            capsys.readouterr()
            main(
                [
                    "score",
                    str(table.with_name("out") / "found.jsonl"),
                    "--ann",
                    str(table),
                    "--json",
                ]
            )
            scores = json.loads(capsys.readouterr().out)
            assert (scores["accuracy"], scores["failed"]) == (87.5, 4)
        failed, server.requests[:] = set(faults), []
        faults.clear()
        assert run(command, server.url, table, "--strict") == 0
    assert {r["messages"][0]["content"][-1]["text"][:7] for r in server.requests} == failed


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nSlow: "])
def test_a_reply_that_trickles_times_out(start, video, capsys):
    def trickle(handler):
        handler.wfile.write(start)
        while not handler.server.released.is_set():  # It never ends by itself.
            time.sleep(0.05)
            try:
                handler.wfile.write(b" ")
            except OSError:
                return

    flags = "--timeout", "0.3", "--retries", "1"
    with chat_server(lambda *_: trickle) as server:
        assert main(["ask", "m", str(video), "who?", "--endpoint", server.url, *flags]) == 2
    assert "--timeout" in capsys.readouterr().err and len(server.requests) == 2


@pytest.mark.parametrize(("limit", "sent"), [(None, 4096), (300, 300)])
def test_a_reasoning_model_gets_the_fields_that_it_takes(limit, sent, video):
    refusals = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    }

    def reply(*_):
        for field in refusals.keys() & server.requests[-1]:
            return lambda handler: handler.send(400, {"error": {"message": refusals[field]}})
        return completion("Dog.")

    with chat_server(reply) as server, pytest.warns(UserWarning) as warned:
        ask = VideoQAInferencer("m", endpoint=server.url, max_new_tokens=limit)
        for _ in range(2):
            assert ask(video, "who?")["predictions"][0]["prediction"] == "dog"
    assert len(server.requests) == 4 and len(warned) == 2
    assert server.requests[-1]["max_completion_tokens"] == sent


def test_ollama_gets_a_warning_that_names_its_setting(video):
    reply = completion("Dog.", system_fingerprint="fp_ollama")
    with chat_server(lambda *_: reply) as server, pytest.warns(match="OLLAMA_CONTEXT_LENGTH"):
        VideoQAInferencer("m", endpoint=server.url)(video, "who?")


def test_the_flags_shape_the_request(video):
    flags = "--frames", "3", "--prompt", "Think first.", "--max-new-tokens", "99"
    with chat_server(lambda *_: completion("B")) as server:
        asked = ["ask", "m", str(video), "who?", "--options", "me", "you"]
        assert main([*asked, "--endpoint", server.url, *flags]) == 0
    (request,) = server.requests
    *images, text = request["messages"][0]["content"]
    assert (len(images), request["max_tokens"]) == (3, 99)
    assert text["text"] == "Who?\nA. me\nB. you\nThink first."


def test_a_worse_rerun_keeps_the_earlier_output(table, capsys):
    out, faults = table.with_name("out") / "found.jsonl", {}
    with chat_server(lambda _, text, __: faults.get(text[:7]) or faults["all"]) as server:
        faults["all"] = completion("Red.")
        assert run("ask", server.url, table) == 0
        complete, faults["all"] = out.read_text(), completion("So", "length")
        assert run("ask", server.url, table) == 2 and out.read_text() == complete
        faults.update({"all": completion("Blue."), "Ball 3?": 400})
        assert run("ask", server.url, table) == 0 and "found.previous" in capsys.readouterr().err
    assert out.with_stem("found.previous").read_text() == complete != out.read_text()


def test_no_setting_of_the_users_is_overridden(table):
    with chat_server(lambda *_: completion("Red.")) as server:
        limit = "--prompt", "Think.", "--request-options", '{"max_completion_tokens": 4000}'
        assert run("test", server.url, table, *limit, "--cfg-options", "model.num_frames=2") == 0
    assert server.requests[0].keys() == {
        "model",
        "messages",
        "temperature",
        "max_completion_tokens",
    }
    assert server.requests[0]["max_completion_tokens"] == 4000
    assert len(server.requests[0]["messages"][0]["content"]) == 3

"""``mmvqa serve`` and ``mmvqa app``, as commands."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from mmvqa.app import server
from mmvqa.cli import build_parser, main
from tests.stored import CLIP, MODEL


def test_the_page_starts_behind_a_proxy_and_a_kill_removes_its_uploads(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        settings = dict(http_proxy=f"http://127.0.0.1:{proxy.getsockname()[1]}", no_proxy="")
        environment = os.environ | settings | dict(TMPDIR=str(tmp_path))
        command = [sys.executable, "-m", "mmvqa", "app", MODEL]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as app:
            try:
                address = app.stdout.readline().split()[1]
                files = {"video": CLIP.read_bytes()}
                httpx.post(f"{address}page/videos", files=files, trust_env=False, timeout=60)
                assert address.startswith("http://127.0.0.1:")
                assert len(list(tmp_path.glob("mmvqa_uploads_*/*/*"))) == 1
            finally:
                app.terminate()
    assert app.returncode == 0 and not list(tmp_path.glob("mmvqa_uploads_*"))


@pytest.fixture
def settings(monkeypatch):
    """What a command would serve with. Whatever host it names, it listens on this machine alone."""
    given = []

    @contextmanager
    def run_server(ask, listener, *more):
        given.extend(more)
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(server, "run_server", run_server)
    monkeypatch.setattr(server, "listen", lambda *place: socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.delenv("MMVQA_TOKEN", raising=False)
    return given


@pytest.mark.parametrize("command", ["app", "serve"])
def test_listening_elsewhere_warns_unless_there_is_a_token(command, settings, monkeypatch, capsys):
    def errors(*flags):
        assert main([command, str(MODEL), *flags]) == 0
        return capsys.readouterr().err

    assert build_parser().parse_args([command, "model.pth"]).host == "127.0.0.1"
    assert errors("--max-queue", "3") == "" and settings[0].queue == 3
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    assert "Anyone who can reach" in errors()
    assert errors("--token", "one") == "" and settings[-1] == "one"
    monkeypatch.setenv("MMVQA_TOKEN", "two")
    assert errors() == "" and settings[-1] == "two"


def test_a_mistake_does_not_wait_for_the_model(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "absent.pth", "--port", str(port)]) == 2
        assert "another --port" in capsys.readouterr().err
        with server.listen("127.0.0.1", range(port, port + 100)) as next_free:
            assert next_free.getsockname()[1] > port
    assert main(["serve", "absent.pth", "--token", ""]) == 2
    assert "cannot be empty" in capsys.readouterr().err

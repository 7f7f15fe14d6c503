"""`mmvqa serve` under several clients: its answers, its speed and its memory. It needs Linux.

Each client posts a video of its own, again and again.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

_QUESTIONS = ["what is the man doing?", "who is there?"]
_MMVQA = [sys.executable, "-m", "mmvqa"]


def _megabytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) // 1024


def _asked(model: str, video: Path) -> list[dict[str, Any]]:
    printed = subprocess.check_output([*_MMVQA, "ask", model, video, *_QUESTIONS, "--json"])
    overrides = {"video": video.name, "options": None, "window": None}
    return [json.loads(line) | overrides for line in printed.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", nargs="+", type=Path, help="one for each client")
    parser.add_argument("--rounds", type=int, default=25)
    args = parser.parse_args()
    expected = [_asked(args.model, video) for video in args.videos]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def post(video: Path) -> Any:
        form: dict[str, Any] = {"files": {"video": (video.name, video.read_bytes())}}
        form |= {"data": {"question": _QUESTIONS}, "timeout": None, "trust_env": False}
        return httpx.post(f"http://127.0.0.1:{port}/ask", **form).json()["predictions"]

    command = [*_MMVQA, "serve", args.model, "--port", str(port)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
        ThreadPoolExecutor(len(args.videos)) as clients,
    ):
        try:
            assert server.stdout is not None
            server.stdout.readline()
            print("Requests", "Equal to ask", "Seconds each", "Server's MB", sep="\t")
            equal = 0
            for done in range(1, args.rounds + 1):
                start, count = time.perf_counter(), len(args.videos)
                replies = zip(clients.map(post, args.videos), expected, strict=True)
                equal += sum(found == wanted for found, wanted in replies)
                each = f"{(time.perf_counter() - start) / count:.2f}"
                print(done * count, equal, each, _megabytes(server.pid), sep="\t", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()

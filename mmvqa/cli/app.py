"""Serve a web page on which to ask a model about a video."""

import argparse
import signal
import threading
from contextlib import suppress

from mmvqa.cli.asking import add_model_arguments, inferencer_from, plain_warnings


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError("must be a number from 1 to 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: %(default)s). The page has no login",
    )
    parser.add_argument("--port", type=_port, help="(default: the first free one from 7860)")


def run(args: argparse.Namespace) -> None:
    from mmvqa.app.page import require_gradio, serving

    require_gradio()
    # A stop by `kill` must remove the uploads too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with plain_warnings(), suppress(KeyboardInterrupt):
        ask = inferencer_from(args, show_progress=False)
        with serving(ask, bool(args.features), args.host, args.port) as address:
            print(f"Open {address} in a browser. Ctrl+C stops the page.", flush=True)
            threading.Event().wait()

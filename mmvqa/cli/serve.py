"""Serve a model over HTTP, for other programs to ask."""

import argparse
import os
import signal
import threading
from contextlib import suppress

from mmvqa.app.limits import Limits
from mmvqa.cli.model_flags import add_model_arguments, inferencer_from
from mmvqa.cli.startup import starting
from mmvqa.cli.terminal import warn
from mmvqa.errors import UserError

_PORTS = range(8000, 8001)  # Programs must find it where they left it.


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError("must be a number from 1 to 65535")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, and at least 1")
    return int(text)


def add_server_arguments(parser: argparse.ArgumentParser, default_port: str) -> None:
    add_model_arguments(parser)
    add = parser.add_argument_group("the service").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=_port, help=f"(default: {default_port})")
    add("--token", help="what clients must send (default: MMVQA_TOKEN, which `ps` does not show)")
    for flag, default, meaning in (
        ("--max-upload-mb", Limits.upload_mb, "a request's size"),
        ("--max-questions", Limits.questions, "a request's questions"),
        ("--max-queue", Limits.queue, "the requests in progress"),
    ):
        add(flag, type=_count, default=default, metavar="N", help=f"{meaning} (default: {default})")


def serve(args: argparse.Namespace, default_ports: range, greeting: str) -> None:
    """Serve until stopped. ``greeting`` is printed with the address in its braces."""
    from mmvqa.app.server import is_local, listen, run_server

    token = os.environ.get("MMVQA_TOKEN") if args.token is None else args.token
    if token is not None and not (token and all("!" <= character <= "~" for character in token)):
        raise UserError("The token must be ASCII without spaces, and cannot be empty.")
    limits = Limits(args.max_upload_mb, args.max_questions, args.max_queue)
    ports = range(args.port, args.port + 1) if args.port else default_ports
    # A stop by `kill`, or by closing the terminal, must remove the uploads too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # A port that is taken must not wait for a model to load.
    with listen(args.host, ports) as listener, suppress(KeyboardInterrupt):
        if token is None and not is_local(listener):
            warn(
                f"Anyone who can reach {args.host or 'this machine'} can upload videos and use "
                "the model. Set MMVQA_TOKEN or --token."
            )
        with starting(args.checkpoint):
            ask = inferencer_from(args, show_progress=False)
        with run_server(ask, listener, limits, token) as url:
            print(greeting.format(url), flush=True)
            threading.Event().wait()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_arguments(parser, str(_PORTS[0]))


def run(args: argparse.Namespace) -> None:
    serve(args, _PORTS, "Serving {0}ask, with its docs at {0}docs. Ctrl+C stops it.")

"""The ``mmvqa`` command. Each sub-command imports what it needs only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from mmvqa import __version__
from mmvqa.cli.repeats import Parser
from mmvqa.cli.terminal import plain_warnings
from mmvqa.errors import UserError
from mmvqa.io.cache.room import limit
from mmvqa.io.files import atomic_write
from mmvqa.launch import ERROR_FOLDER
from mmvqa.messages import printable

# Each is a module here with a docstring, ``add_arguments(parser)`` and ``run(args)``.
COMMANDS = (
    "demo",
    "train",
    "test",
    "ask",
    "find",
    "app",
    "serve",
    "eval",
    "audit",
    "repair",
    "export",
    "prepare",
    "sweep",
    "check",
    "score",
    "cache",
)
_LESS_MEMORY = (
    "To ask a model in less memory, lower --frames, give --dtype bfloat16 or float16, or spread it "
    "over several GPUs with --device auto. To train, lower train_dataloader.batch_size, or for a "
    "chat model set model.backbone.with_cp=True and model.backbone.dtype=bfloat16."
)


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="mmvqa", description="Video question answering that resists shortcuts.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"mmvqa.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def report(mistake: object) -> int:
    """Tell the user of a mistake, and return the exit status for it."""
    if folder := os.environ.get(ERROR_FOLDER):
        with atomic_write(Path(folder, f"{os.getpid()}.txt")) as file:
            file.write(str(mistake).encode(errors="backslashreplace"))
    else:
        lines = (printable(line, 2000) for line in f"error: {mistake}".split("\n"))
        print(*lines, sep="\n", file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake that the user can fix."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words, argparse.Namespace(words=words))
    try:
        limit()  # A mistake in it must not pass for a cache that is read-only.
        with plain_warnings():
            status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except UserError as error:
        return report(error)
    except RuntimeError as error:
        if not isinstance(error, getattr(sys.modules.get("torch"), "OutOfMemoryError", ())):
            raise
        return report(f"{'. '.join(str(error).split('. ')[:2])}.\n{_LESS_MEMORY}")
    except KeyboardInterrupt:
        if ERROR_FOLDER not in os.environ:  # A launcher speaks for its ranks.
            print("\nStopped.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0

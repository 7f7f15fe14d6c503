"""The ``mmvqa`` command. Each sub-command imports what it needs only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from mmvqa import __version__
from mmvqa.errors import UserError

# Each is a module here with a docstring, ``add_arguments(parser)`` and ``run(args)``.
COMMANDS: tuple[str, ...] = ("check", "score")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmvqa", description="Video question answering that resists shortcuts."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"mmvqa.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake that the user can mend."""
    args = build_parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

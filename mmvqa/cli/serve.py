"""Serve a model over HTTP, for other programs to ask."""

import argparse

from mmvqa.cli.serving import add_server_arguments, serve

_PORTS = range(8000, 8001)  # Programs must find it where they left it.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_arguments(parser, str(_PORTS[0]))


def run(args: argparse.Namespace) -> None:
    serve(args, _PORTS, "Serving {0}ask, with its docs at {0}docs. Ctrl+C stops it.")

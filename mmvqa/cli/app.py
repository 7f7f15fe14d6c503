"""Serve a web page on which to ask a model about a video."""

import argparse

from mmvqa.cli.serve import add_server_arguments, serve

_PORTS = range(7860, 7960)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_arguments(parser, f"the first free one from {_PORTS[0]}")


def run(args: argparse.Namespace) -> None:
    serve(args, _PORTS, "Open {0} in a browser. Ctrl+C stops the page.")

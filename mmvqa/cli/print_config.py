"""Print a config with its bases and options resolved. It needs no dataset and no download."""

import argparse

from mmengine import Config

from mmvqa.cli.options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--epochs", type=int, metavar="N", help="how long to train")


def run(args: argparse.Namespace) -> None:
    settings = config_from(args).to_dict()
    del settings["launcher"]  # Each command sets its own.
    print(Config(settings).pretty_text, end="")

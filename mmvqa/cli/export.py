"""Write a fine-tuned checkpoint's adapters in peft's format."""

import argparse
from pathlib import Path

from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.messages import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a file that fine-tuning left")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="the folder to write"
    )
    add_imports_argument(parser)


def run(args: argparse.Namespace) -> None:
    from mmvqa.checkpoints.adapters import export_adapters

    import_modules(args.imports)
    export_adapters(args.checkpoint, args.out)
    print(printable(f"Adapters: {args.out}", 2000))

"""What the commands that ask a model share."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.apis import VideoQAInferencer


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a .pth file that training left")
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="FILE",
        help="precomputed features, as HDF5 files or folders of .npy files; a video is then an id",
    )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU, if any)")
    add_imports_argument(parser)


def inferencer_from(args: argparse.Namespace, show_progress: bool = True) -> "VideoQAInferencer":
    from mmvqa.apis import VideoQAInferencer

    import_modules(args.imports)
    return VideoQAInferencer(
        args.checkpoint, features=args.features, device=args.device, show_progress=show_progress
    )


def warn(message: object, *details: object, **more: object) -> None:
    print(f"warning: {printable(message, 2000)}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show a warning as one line, without the source code that it came from."""
    with warnings.catch_warnings():
        warnings.showwarning = warn
        yield

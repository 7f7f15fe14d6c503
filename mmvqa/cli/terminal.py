"""Warnings, as a terminal shows them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from mmvqa.messages import printable


def warn(message: object, *details: object, **more: object) -> None:
    print(f"warning: {printable(message, 2000)}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show a warning as one line, without the source code that it came from."""
    with warnings.catch_warnings():
        warnings.showwarning = warn
        yield

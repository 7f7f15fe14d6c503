"""Progress for long work: a bar on a terminal, an occasional line in a log."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

from mmvqa.messages import printable

_SECONDS_BETWEEN_LINES = 15

Watcher = Callable[[str, float], object]
"""Takes the description of some work, and the share of it that is done."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class _Bar(tqdm):
    monitor_interval = 0  # No thread may be left when a dataloader forks.


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Send this thread's progress to a function, and show none. It can raise to stop the work."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress(
    description: str, total: int, transient: bool = False
) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the number of items done. Only local rank 0 shows anything.

    A ``transient`` bar is erased when it ends.
    """
    if watcher := _watcher.get():
        yield lambda done: watcher(description, min(done / max(total, 1), 1))
        return
    in_log = not sys.stderr.isatty()
    with _Bar(
        desc=printable(description),
        total=total,
        leave=in_log or not transient,
        disable=total == 0 or os.environ.get("LOCAL_RANK", "0") != "0",
        bar_format="{desc}: {n_fmt}/{total_fmt}" + ("\n" if in_log else " |{bar}| {remaining}"),
        position=0 if in_log else None,  # A log has no cursor to move between bars.
        miniters=1,
        mininterval=_SECONDS_BETWEEN_LINES if in_log else 0.1,
        delay=_SECONDS_BETWEEN_LINES * in_log,
    ) as bar:
        yield lambda done: bar.update(done - bar.n)

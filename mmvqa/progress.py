"""Progress for long work: a bar on a terminal, an occasional line in a log."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(
    description: str, total: int, transient: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items done. Only local rank 0 shows anything.

    A ``transient`` bar is erased when it ends.
    """
    console = Console(stderr=True)
    if total == 0 or os.environ.get("LOCAL_RANK", "0") != "0":
        yield lambda done: None
    elif console.is_terminal:
        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=transient) as bar:
            task = bar.add_task(description, total=total)
            yield lambda done: bar.update(task, completed=done)
    else:
        shown_at = time.monotonic()

        def show(done: int) -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES:
                console.out(f"{description}: {done}/{total}", highlight=False)
                shown_at = time.monotonic()

        yield show

"""The seconds that a new process spends on importing torch and transformers."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

from mmvqa.errors import UserError
from mmvqa.io.video.frame_times import keep_frame_times
from mmvqa.messages import printable


def is_first_rank() -> bool:
    """Say so under torchrun or srun, before torch can."""
    return os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0"


def _scan(video: str) -> None:
    with suppress(UserError):  # Whatever reads the video next will tell of its fault.
        keep_frame_times(Path(video))


@contextmanager
def starting(what: str, video: str | None = None) -> Iterator[None]:
    """Surround the slow imports, or a model's loading. Say so at once, and scan a video too."""
    if "torch" in sys.modules:  # Another program has called the command, and owns the process.
        yield
        return
    if is_first_rank():
        print(printable(f"Loading {what}...", 1000), file=sys.stderr)
    scanner = Thread(target=_scan, args=[video], daemon=True)
    if video and os.path.isfile(video):  # noqa: PTH113
        scanner.start()
    # The imports make a million objects that live to the end. Searching those for garbage, again
    # and again and once more at the exit, would take a fifth of the time.
    gc.disable()
    try:
        import_module("mmvqa.registry")  # Before mmengine, which it keeps from importing too much.
        yield
    finally:
        gc.freeze()
        gc.enable()
    if scanner.is_alive():
        scanner.join()

"""One process of a distributed job. It leaves its errors to the launcher, and never outlives it."""

import os
import runpy
import shutil
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from mmvqa.io.files import atomic_write
from mmvqa.launch import ERROR_FOLDER, LAUNCHER_PID

_SECONDS_BETWEEN_LOOKS = 0.1


def _end_with(launcher: int, folder: str) -> None:
    """torchrun gives each rank a session of its own, so it would train on after a ``kill -9``."""
    while os.getppid() == launcher:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    shutil.rmtree(folder, ignore_errors=True)
    leads_group = os.getpgrp() == os.getpid()  # Then the group is this rank and its workers.
    (os.killpg if leads_group else os.kill)(os.getpid(), signal.SIGKILL)


def main() -> None:
    folder = os.environ[ERROR_FOLDER]
    launcher = int(os.environ[LAUNCHER_PID])
    threading.Thread(target=_end_with, args=(launcher, folder), daemon=True).start()
    try:
        runpy.run_module("mmvqa", run_name="__main__")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        # When one rank fails the others lose their connection, and their tracebacks mislead.
        with atomic_write(Path(folder, f"{os.environ['RANK']}.crash")) as file:
            file.write(traceback.format_exc().encode(errors="backslashreplace"))
        sys.exit(1)


if __name__ == "__main__":
    main()

"""Results that are written down as they come, so that a stopped run repeats no work."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from mmvqa.errors import UserError


class Journal:
    """JSON values by key, in a file that only grows. Without a path, in memory alone.

    Attributes:
        entries: What earlier runs left, and what has been added since.
    """

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock = path, Lock()
        self.entries: dict[str, Any] = {}
        for line in path.read_bytes().splitlines() if path and path.is_file() else ():
            with suppress(TypeError, ValueError):  # A kill may have cut a line.
                self.entries.update(json.loads(line))

    def add(self, entries: Mapping[str, Any]) -> None:
        """Have these on disk. Any thread may call this."""
        with self._lock:
            self.entries.update(entries)
            if self.path is None:
                return
            try:
                with self.path.open("a") as file:
                    # The line break comes first, to end a line that was cut.
                    print(f"\n{json.dumps(entries)}", end="", file=file, flush=True)
                    os.fsync(file.fileno())
            except OSError as error:
                raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error

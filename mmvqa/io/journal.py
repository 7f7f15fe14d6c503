"""Results that are written down as they come, so that a stopped run repeats no work."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from mmvqa.errors import UserError


class Journal:
    """JSON values by key, in a file that only grows. Without a path, in memory alone.

    Args:
        path: The file.
        others: Files to read as well, such as those of other ranks.

    Attributes:
        entries: What earlier runs left, and what has been added since.
    """

    def __init__(self, path: Path | None, others: Iterable[Path] = ()) -> None:
        self.path, self._lock = path, Lock()
        self.entries: dict[str, Any] = {}
        for file in filter(Path.is_file, {*others, path} if path else others):
            for line in file.read_bytes().splitlines():
                with suppress(TypeError, ValueError):  # A kill may have cut a line.
                    self.entries.update(json.loads(line))

    def add(self, entries: Mapping[str, Any]) -> None:
        """Have these on disk. Any thread may call this."""
        with self._lock:
            self.entries.update(entries)
            if self.path is None:
                return
            try:
                with self.path.open("a+b") as file:
                    file.seek(max(file.tell() - 1, 0))
                    was_cut = file.read(1) not in (b"", b"\n")
                    file.write(b"\n" * was_cut + json.dumps(entries).encode() + b"\n")
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error

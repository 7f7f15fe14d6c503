"""How large the cache is, and which entries go when it is too large.

An entry's time of change is that of its last use. Each job that uses entries holds a lock, whose
name tells when it began, and nothing that was used since then is dropped.
"""

import atexit
import math
import os
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from mmvqa.errors import UserError

KINDS = {
    "towers": "frames through a pretrained model's vision tower",
    "index": "the index of frames and text",
    "speech": "transcripts",
    "features": "features for training",
    "texts": "questions through a text encoder",
    "frames": "the times of frames",
    "thumbnails": "tiny frames, to find copies",
    "traits": "videos' quirks",
    "fingerprints": "videos' hashes",
}
# No job counts on finding these again.
_SPARE = ("towers", "traits", "fingerprints")
LIMIT_VARIABLE, _USUAL_GB = "MMVQA_CACHE_GB", 10
# The size is measured again after this share of the limit has been written, in whole blocks.
_SLACK, _BLOCK = 0.05, 4096
_SKEW = 30  # The seconds by which a file server's clock may lag.


class Entry(NamedTuple):
    used: float
    size: int
    kind: str
    path: str


def limit() -> tuple[float, Collection[str]]:
    """Return the most bytes, and the kinds that count. Unasked, no costly entry is ever dropped."""
    if not (text := os.environ.get(LIMIT_VARIABLE)):
        return _USUAL_GB * 1e9, ["towers"]
    with suppress(ValueError):
        if (gigabytes := float(text)) >= 0:
            return gigabytes * 1e9, KINDS
    raise UserError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 20, not {text!r}.")


def entries(root: Path, kinds: Collection[str]) -> Iterator[Entry]:
    for kind in kinds:
        for folder, _, names in os.walk(root / kind):
            for path in (Path(folder, name) for name in names if not name.endswith(".partial")):
                with suppress(OSError):  # Another process has dropped it.
                    state = path.lstat()
                    yield Entry(state.st_mtime, state.st_size, kind, str(path))


@lru_cache(8)
def join_jobs(root: Path, needs_all: bool = False) -> tuple[int, FileLock | None]:
    """Announce this process until it ends. Return when it began, and the lock that says so."""
    began = 0 if needs_all else int(time.time()) - _SKEW
    path = root / "locks" / f"job-{began}-{uuid.uuid4().hex}"
    try:
        (lock := FileLock(path, thread_local=False)).acquire()
    except OSError:  # The cache is read-only.
        return 0, None
    atexit.register(path.unlink, missing_ok=True)
    return began, lock


def mark_used(root: Path, path: Path) -> None:
    try:
        if path.stat().st_mtime < join_jobs(root)[0] + _SKEW:
            os.utime(path)
    except PermissionError:  # It is another user's, so nothing can show which ones this job needs.
        join_jobs(root, needs_all=True)
    except OSError:  # It is absent, or the cache is read-only.
        pass


def _oldest_job(root: Path) -> float:
    """Return when the oldest running job began."""
    starts = []
    for path in (root / "locks").glob("job-[0-9]*-*"):
        try:
            with FileLock(path, timeout=0):  # It was killed.
                path.unlink(missing_ok=True)
        except OSError:  # A timeout, or another user's lock.
            starts.append(int(path.name.split("-")[1]))
    return min(starts, default=math.inf)


def drop_oldest(root: Path, kinds: Collection[str], keep: float) -> int:
    """Drop entries until ``keep`` bytes are left, or only those in use. Return the bytes left."""
    found = sorted(entries(root, kinds))
    left, in_use_since = sum(entry.size for entry in found), _oldest_job(root)
    for entry in found:
        if left <= keep:
            break
        with suppress(OSError):
            path = Path(entry.path)
            if entry.kind in _SPARE or path.lstat().st_mtime < in_use_since:
                path.unlink()
                left -= entry.size
    return left


def note_written(root: Path, path: Path) -> None:
    """Count a new entry, and now and then make room. A byte of the tally stands for a block."""
    most, kinds = limit()
    if not any(path.is_relative_to(root / kind) for kind in kinds):
        return
    with suppress(OSError), (root / "written").open("ab") as tally:
        tally.write(bytes(-(-path.stat().st_size // _BLOCK)))
        if tally.tell() * _BLOCK >= _SLACK * most:
            tally.truncate(0)
            drop_oldest(root, kinds, (1 - _SLACK) * most)

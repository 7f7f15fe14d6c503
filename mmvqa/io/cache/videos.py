"""Cached clip features: one entry per video and stream."""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.cache.store import cache_root, digest
from mmvqa.io.files import atomic_write
from mmvqa.io.records import Span

# File times are coarse: a file this young could change again and keep them.
_SETTLED_SECONDS = 2
_FINGERPRINT = re.compile("[0-9a-f]{32}")


def fingerprint(video: Path) -> str:
    """Return a hash of the whole content of a video file, or of a folder of frames.

    It is remembered for as long as the file's size and its two change times stay the same.
    """
    try:
        files = sorted(f for f in video.iterdir() if f.is_file()) if video.is_dir() else [video]
        states = [(str(file.resolve()), file.stat()) for file in files]
        identity = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states]
        memo = cache_root() / "fingerprints" / digest(identity)
        with suppress(OSError, UnicodeError):
            if _FINGERPRINT.fullmatch(remembered := memo.read_text()):
                return remembered
        hashes = []
        for file in files:
            with file.open("rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
    except OSError as error:
        raise UserError(f"Cannot read {video}: {error.strerror}.") from error
    result = digest(hashes)
    if all(time.time() - state.st_ctime > _SETTLED_SECONDS for _, state in states):
        with suppress(UserError), atomic_write(memo) as memo_file:  # The cache may be read-only.
            memo_file.write(result.encode())
    return result


def footage_key(video: Path, window: Span | None) -> str:
    """Return the name of a video's entries, or of those of one window of it."""
    content = fingerprint(video)
    return content if window is None else digest([content, *map(float, window)])


def entry_path(stream_key: str, footage: str) -> Path:
    """Return the file of an entry, which holds ``features`` ``[K, C]`` and ``times`` ``[K, 2]``."""
    return cache_root() / "features" / stream_key / f"{footage}.safetensors"

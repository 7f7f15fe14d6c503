"""Cached clip features: one entry per video and stream."""

import hashlib
import json
import re
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.cache.store import cache_root, digest
from mmvqa.io.files import atomic_write, write_json
from mmvqa.io.records import Span
from mmvqa.io.video.folders import stated_rate
from mmvqa.io.video.traits import Traits, inspect_video
from mmvqa.messages import printable

# File times are coarse: a file this young could change again and keep them.
_SETTLED_SECONDS = 2
_WARNINGS = 5
_FINGERPRINT = re.compile("[0-9a-f]{32}")


def fingerprint(video: Path) -> str:
    """Return a hash of the whole content of a video file, or of a folder of frames and its rate."""
    content = _content_hash(video)
    rate = stated_rate(video) if video.is_dir() else None
    return content if rate in (None, 1) else digest([content, "fps", rate])


def _content_hash(video: Path) -> str:
    """It is remembered for as long as the file's size and its two change times stay the same."""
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


def traits(video: Path) -> Traits:
    """Return what ``inspect_video`` does. It is remembered for the video's content."""
    return _traits(video, fingerprint(video))


@lru_cache(maxsize=2**16)  # For a cache that is read-only.
def _traits(video: Path, content: str) -> Traits:
    memo = cache_root() / "traits" / f"{content}.json"
    with suppress(OSError, TypeError, ValueError):
        return Traits(**json.loads(memo.read_bytes()))
    found = inspect_video(video)
    with suppress(UserError):  # The cache may be read-only.
        write_json(memo, asdict(found))
    return found


def warn_of_flaws(videos: Iterable[Path]) -> None:
    """Warn of each video whose answers may be worse than they seem."""
    notes = [f"{printable(path, 1000)} {note}." for path in videos if (note := traits(path).note)]
    for note in notes[:_WARNINGS]:
        warnings.warn(note, stacklevel=2)
    if len(notes) > _WARNINGS:
        more = len(notes) - _WARNINGS
        warnings.warn(
            f"{more:,} more videos have such flaws. `mmvqa check` lists them.", stacklevel=2
        )


def footage_key(video: Path, window: Span | None = None, in_time: bool = False) -> str:
    """Return the name of a video's entries: its hash, with whatever else changes its clips."""
    traits = _traits(video, content := fingerprint(video))
    changes: list[object] = [*map(float, window or ())]
    changes += ["as displayed"] * (not traits.is_plain)
    changes += ["in time"] * (in_time and traits.is_uneven)
    return digest([content, *changes]) if changes else content


def entry_path(stream_key: str, footage: str) -> Path:
    """Return the file of an entry, which holds ``features`` ``[K, C]`` and ``times`` ``[K, 2]``."""
    return cache_root() / "features" / stream_key / f"{footage}.safetensors"

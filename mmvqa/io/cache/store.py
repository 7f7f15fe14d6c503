"""Cache entries: where they live, how they are checked, and who computes them."""

import hashlib
import json
import os
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from mmvqa.errors import UserError
from mmvqa.io.cache.room import join_jobs, mark_used, note_written
from mmvqa.io.files import atomic_write, make_folder, remove_partial_files
from mmvqa.progress import progress

FORMAT_VERSION = 1
# No write takes this long, so a temporary file of this age is a killed job's.
_ABANDONED_SECONDS = 3600
_PATIENCE = 120

_private: ContextVar[Path | None] = ContextVar("private_cache", default=None)


def cache_root() -> Path:
    folder = _private.get() or Path(os.environ.get("MMVQA_CACHE") or "~/.cache/mmvqa").expanduser()
    return folder / f"v{FORMAT_VERSION}"


@contextmanager
def private_cache(folder: Path) -> Iterator[None]:
    """Have this thread use a folder in place of the user's cache."""
    token = _private.set(folder)
    try:
        yield
    finally:
        _private.reset(token)


def digest(description: object) -> str:
    """Return a name for anything that JSON can hold."""
    text = json.dumps(description, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return str(checksum)


def _layout(arrays: Mapping[str, np.ndarray]) -> str:
    return digest({name: (array.dtype.str, array.shape) for name, array in arrays.items()})


def write_entry(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    checks = {"crc32": _checksum(packed), "layout": _layout(packed)}
    if is_shared := _private.get() is None:
        join_jobs(cache_root())
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(packed, checks))
    if is_shared:
        note_written(cache_root(), path)


def read_entry(path: Path) -> dict[str, np.ndarray] | None:
    """Return an entry's arrays, or None if it is absent or damaged."""
    if _private.get() is None:
        mark_used(cache_root(), path)
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            checks = file.metadata() or {}
    except (OSError, SafetensorError, TypeError):
        return None
    if "layout" in checks and checks["layout"] != _layout(arrays):
        return None
    return arrays if _checksum(arrays) == checks.get("crc32") else None


def is_writable() -> bool:
    with suppress(UserError):
        make_folder(cache_root() / "locks")
        return True
    return False


def tidy(folder: Path) -> None:
    """Remove the temporary files that killed jobs left in a folder of the cache."""
    remove_partial_files(folder, _ABANDONED_SECONDS)


def _claim(name: str, wait: bool) -> ExitStack | None:
    """Lock a name until the result is closed. Return None if another process has it."""
    locks, claim = cache_root() / "locks", ExitStack()
    try:
        locks.mkdir(parents=True, exist_ok=True)
        claim.enter_context(FileLock(locks / name, timeout=_PATIENCE if wait else 0))
    except Timeout:
        return None
    except OSError as error:
        raise UserError(
            f"Cannot write to the cache: {error}. Set MMVQA_CACHE to a writable folder."
        ) from error
    return claim


def share_work(
    description: str | None,
    names: Sequence[str],
    work: Callable[[str], None],
    start: Callable[[str], None] = lambda name: None,
    ahead: int = 0,
) -> None:
    """Call ``start`` and then ``work`` on every name, while no other process has that name.

    Both must return at once if the result is already there. A name that another process holds is
    put off until the end, so ranks and jobs divide the work without a process group that could
    time out, and take over from one that dies. ``start`` runs up to ``ahead`` names early, so it
    can set off in the background what ``work`` will need. Without a ``description``, showing
    progress is left to ``work``.
    """
    claimed: deque[tuple[str, ExitStack]] = deque()

    def take(name: str, wait: bool) -> bool:
        if (claim := _claim(name, wait)) is not None:
            claimed.append((name, claim))
            start(name)
        return claim is not None

    def finish(leaving: int) -> None:
        while len(claimed) > leaving:
            name, claim = claimed.popleft()
            with claim:
                work(name)

    with progress(description or "", len(names) if description else 0) as show:
        try:
            put_off = []
            for seen, name in enumerate(names, 1):
                if not take(name, wait=False):
                    put_off.append(name)
                finish(leaving=ahead)
                show(seen - len(claimed))
            finish(leaving=0)  # Waiting for one name while holding another could deadlock.
            for name in put_off:
                while not take(name, wait=True):
                    print(
                        "Waiting for another job. If none is running, a killed one on another "
                        f"machine left its lock: delete {cache_root() / 'locks' / name}",
                        file=sys.stderr,
                    )
                finish(leaving=0)
            show(len(names))
        finally:
            for _, claim in claimed:
                claim.close()

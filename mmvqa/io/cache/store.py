"""Cache entries: where they live, how they are checked, and who computes them."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.progress import progress

FORMAT_VERSION = 1


def cache_root() -> Path:
    folder = Path(os.environ.get("MMVQA_CACHE") or "~/.cache/mmvqa").expanduser()
    return folder / f"v{FORMAT_VERSION}"


def digest(description: object) -> str:
    """Return a name for anything that JSON can hold."""
    text = json.dumps(description, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return str(checksum)


def write_entry(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(packed, {"crc32": _checksum(packed)}))


def read_entry(path: Path) -> dict[str, np.ndarray] | None:
    """Return an entry's arrays, or None if it is absent or damaged."""
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            expected = (file.metadata() or {}).get("crc32")
    except (OSError, SafetensorError):
        return None
    return arrays if _checksum(arrays) == expected else None


def share_work(description: str, names: Sequence[str], work: Callable[[str], None]) -> None:
    """Call ``work`` on every name, while no other process is working on that name.

    ``work`` must return at once if its result is already there. A name that another process holds
    is put off until the end, so ranks and jobs divide the work without a process group that could
    time out, and take over from one that dies.
    """
    if not names:
        return
    locks = cache_root() / "locks"
    try:
        locks.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write to the cache: {error}. Set MMVQA_CACHE to a writable folder."
        ) from error
    with progress(description, len(names)) as show:
        put_off = []
        for seen, name in enumerate(names, 1):
            try:
                with FileLock(locks / name, blocking=False):
                    work(name)
            except Timeout:
                put_off.append(name)
            show(seen)
        for name in put_off:
            with FileLock(locks / name):
                work(name)

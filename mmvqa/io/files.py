"""Writing files so that a crash or a full disk never leaves half of one."""

import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mmvqa.errors import UserError


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces ``path`` once it is complete and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_json(path: Path, value: Any, allow_nan: bool = True) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=2, allow_nan=allow_nan).encode() + b"\n")


def make_folder(folder: str | Path, advice: str = "") -> None:
    """Make a folder, and make sure that it can be written to, before work is spent on it."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = error.strerror or error
        raise UserError(
            f"Cannot write to the folder {folder}: {reason}. {advice}".strip()
        ) from error


def _is_read_from(file: Path, source: Path) -> bool:
    """Say whether a file is this input, or part of this folder of features, frames or weights."""
    if not source.is_dir():
        return file.samefile(source)
    folders = file.resolve().parents
    if file.suffix == ".npy":
        return any(map(source.samefile, folders))
    is_part = file.suffix.lower() in (".png", ".jpg") or (source / "config.json").is_file()
    return is_part and source.samefile(folders[0])


def refuse_overwriting(
    outputs: Iterable[str | Path], inputs: Iterable[str | Path | None], flag: str
) -> None:
    """Stop if an output is one of the inputs, under any name. An input need not exist."""
    existing = list(map(Path, filter(os.path.isfile, outputs)))
    for source in filter(os.path.exists, filter(None, inputs)) if existing else ():
        for output in existing:
            if _is_read_from(output, Path(source)):
                raise UserError(
                    f"Writing {output} would overwrite an input of this command. "
                    f"Choose another {flag}."
                )


def files_under(path: str | Path) -> list[Path]:
    """Return a file, or all in a folder but the hidden ones, or none if there is no such path."""
    if not os.path.isdir(path):  # noqa: PTH112
        return [Path(path)] if os.path.isfile(path) else []  # noqa: PTH113
    found = sorted(filter(Path.is_file, Path(path).rglob("*")))
    return [file for file in found if "/." not in f"/{file.relative_to(path).as_posix()}"]


def files_named_by(settings: Iterable[object]) -> list[Path]:
    """Return the files that some values name, each alone or in a list."""
    lists = (value if isinstance(value, list | tuple) else [value] for value in settings)
    names = (name for values in lists for name in values if isinstance(name, str | Path) and name)
    return [file for name in dict.fromkeys(names) for file in files_under(name)]


def file_stamp(path: Path) -> object:
    """Return something that changes when a file does, or a folder's files. None if it is gone."""
    try:
        files = [path, *sorted(filter(Path.is_file, path.iterdir()))] if path.is_dir() else [path]
        return tuple((s.st_dev, s.st_ino, s.st_size, s.st_ctime_ns) for s in map(Path.stat, files))
    except OSError:
        return None


def remove_partial_files(folder: Path, older_than: float = 0) -> None:
    """Remove what killed writers left. Where others may be writing, give an age in seconds."""
    for partial in folder.glob(".*.????????.partial"):
        with suppress(OSError):
            if not older_than or time.time() - partial.stat().st_mtime > older_than:
                partial.unlink()

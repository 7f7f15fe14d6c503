"""The checkpoint files of a work dir. Each step leaves it fit to resume if the job is killed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from mmvqa.errors import UserError
from mmvqa.io.files import remove_partial_files

# The dataloader workers of a killed job share its lock, and take up to five seconds to end.
_LOCK_SECONDS = 15.0


def _by_epoch(folder: Path, prefix: str) -> dict[int, Path]:
    pattern = re.compile(re.escape(prefix) + r"epoch_(\d+)\.pth")
    names = (pattern.fullmatch(file.name) for file in folder.iterdir())
    return dict(sorted((int(name[1]), folder / name[0]) for name in names if name))


def epoch_files(folder: Path) -> dict[int, Path]:
    """Return each ``epoch_N.pth`` by its N, ascending."""
    return _by_epoch(folder, "")


def best_files(folder: Path, metric: str) -> dict[int, Path]:
    """Return each ``best_<metric>_epoch_N.pth`` by its N, ascending."""
    return _by_epoch(folder, f"best_{metric}_")


def set_aside(files: Sequence[Path], timestamp: str) -> Path:
    """Move files, in order, to a new ``before_<time>`` folder beside them, and return it."""
    names = (f"before_{timestamp}" + (f"_{number}" if number else "") for number in count())
    aside = next(path for path in map(files[0].with_name, names) if not path.exists())
    aside.mkdir()
    for file in files:
        file.rename(aside / file.name)
    return aside


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other training jobs out of a work dir, and clear what a killed one left half written."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=_LOCK_SECONDS))
        except Timeout:
            raise UserError(
                f"Another job is training in {folder}. Stop it, or choose another --work-dir. "
                f"If none is, a killed job on another machine left its lock: delete {folder}/.lock."
            ) from None
        except (NotImplementedError, OSError):
            pass  # A file system without locks must not stop the training.
        remove_partial_files(folder)
        yield

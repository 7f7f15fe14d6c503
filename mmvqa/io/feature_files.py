"""Precomputed features: the published HDF5 layouts, and folders of .npy files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

import h5py
import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.video_finder import ID_PREFIXES

_ID_NAMES = ("ids", "vid")
# Appearance comes before motion, whatever the order of the files.
_FEATURE_NAMES = (
    "feat",
    "CLIP_I",
    "resnet_features",
    "res152_features",
    "resnext_features",
    "3dres152_features",
)
_NEXTQA_WIDTH = 4096


class _Source(Protocol):
    path: Path
    name: str
    rows: dict[str, Any]

    def read(self, row: Any) -> np.ndarray: ...


def _id_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class _HDF5Array:
    def __init__(self, path: Path, name: str, ids: list[str]) -> None:
        self.path, self.name = path, name
        self.rows = {video: row for row, video in enumerate(ids)}
        self._array: Any = None
        self._opened_by: int | None = None

    def read(self, row: int) -> np.ndarray:
        if self._opened_by != os.getpid():  # A handle must not cross a fork.
            self._array, self._opened_by = h5py.File(self.path, "r")[self.name], os.getpid()
        return self._array[row]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_array": None, "_opened_by": None}


class _NpyFolder:
    name = "npy"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = {
            file.relative_to(path).with_suffix("").as_posix(): file for file in path.rglob("*.npy")
        }
        if not self.rows:
            raise UserError(f"{path} holds no .npy file. Give a folder with one file per video.")

    def read(self, row: Path) -> np.ndarray:
        return np.load(row, allow_pickle=False)


def _hdf5_arrays(path: Path) -> Iterator[_HDF5Array]:
    with h5py.File(path, "r") as file:
        arrays = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        id_name = next((name for name in _ID_NAMES if name in arrays), None)
        names = [name for name in _FEATURE_NAMES if name in arrays]
        names = names or [name for name, array in arrays.items() if array.ndim >= 3]
        if id_name is None or not names:
            raise UserError(
                f"{path} holds {sorted(file)[:10]}. A feature file needs the video ids, named "
                "'ids' or 'vid', and an array of [videos, clips, channels]."
            )
        ids = [_id_text(value) for value in arrays[id_name][:].ravel().tolist()]
        if len(set(ids)) < len(ids):
            repeated = next(video for row, video in enumerate(ids) if video in ids[:row])
            raise UserError(f"{path} has more than one row for the id {repeated!r}. Keep one.")
        for name in names:
            if len(arrays[name]) != len(ids):
                raise UserError(f"{path} has {len(ids)} ids but {len(arrays[name])} {name!r} rows.")
            yield _HDF5Array(path, name, ids)


def _open(path: Path) -> list[_Source]:
    if path.is_dir():
        return [_NpyFolder(path)]
    if not path.exists():
        raise UserError(f"The feature file {path} does not exist. Check --features.")
    try:
        return list(_hdf5_arrays(path))
    except OSError as error:
        raise UserError(
            f"{path} is not a readable HDF5 file ({error}). --features takes HDF5 files, "
            "or folders of .npy files."
        ) from error


class FeatureFiles:
    """Reads one video's features at a time, by id.

    Among the files, new ids add videos, and a repeated id adds a stream.
    """

    def __init__(self, paths: Sequence[str | Path]) -> None:
        unique = dict.fromkeys(Path(path).resolve() for path in paths)
        order = {name: rank for rank, name in enumerate(_FEATURE_NAMES)}
        self._sources = sorted(
            (source for path in unique for source in _open(path)),
            key=lambda source: order.get(source.name, len(order)),
        )

    def _rows(self, video: str) -> Iterator[tuple[_Source, Any]]:
        names = [video, video.removesuffix(PurePosixPath(video).suffix)]
        names += [prefix + video for prefix in ID_PREFIXES]
        for source in self._sources:
            name = next((name for name in names if name in source.rows), None)
            if name is not None:
                yield source, source.rows[name]

    def __contains__(self, video: str) -> bool:
        return any(self._rows(video))

    def read(self, video: str) -> list[np.ndarray]:
        """Return the video's streams, each ``[K, C]``, or raise a UserError."""
        streams: list[np.ndarray] = []
        for source, row in self._rows(video):
            try:
                array = source.read(row)
            except (OSError, ValueError, EOFError) as error:
                raise UserError(f"unreadable in {source.path} ({error})") from error
            if array.ndim not in (2, 3) or array.size == 0 or array.dtype.kind not in "fiu":
                raise UserError(
                    f"{array.dtype} {array.shape} in {source.path}, not numbers [clips, channels]"
                )
            if array.ndim == 3:  # HCRN keeps every frame of a clip.
                array = array.mean(1, dtype=np.float32)
            if not np.isfinite(array).all():
                raise UserError(f"not finite in {source.path}")
            if not array.any():
                raise UserError(f"all zeros in {source.path}, the mark of a failed extraction")
            joined = source.name == "feat" and array.shape[1] == _NEXTQA_WIDTH
            streams += np.split(array, 2, axis=1) if joined else [array]
        if not streams:
            raise UserError("in none of the feature files")
        if len({len(stream) for stream in streams}) > 1:
            raise UserError(f"its streams have {[len(stream) for stream in streams]} clips")
        return streams

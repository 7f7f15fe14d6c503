"""Loading and sampling clip features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.cache.store import read_entry
from mmvqa.io.cache.videos import entry_path, fingerprint
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.video.sampling import sample_clips
from mmvqa.registry import TRANSFORMS

# Videos have many questions each, so each process keeps this much of what it last read.
_RECENT_BYTES = 64 * 2**20

_Loaded = tuple[np.ndarray, np.ndarray | None]


@TRANSFORMS.register_module()
class LoadFeatures:
    """Adds ``clips`` ``[K, C]``, the streams side by side, and ``clip_times`` ``[K, 2]`` or None.

    ``prepare_config`` fills in the arguments, from the config's ``features``.

    Args:
        files: Precomputed features to read.
        streams: Which of the files' streams to keep, counted from 0. By default, all.
        cache_keys: Or else, the cached streams to read.
    """

    def __init__(
        self,
        files: Sequence[str] | None = None,
        streams: Sequence[int] | None = None,
        cache_keys: Sequence[str] = (),
    ) -> None:
        if not files and not cache_keys:
            raise ValueError("LoadFeatures has no source. Pass the config through prepare_config.")
        self.files = FeatureFiles(files) if files else None
        self.streams, self.cache_keys = streams, cache_keys
        self._recent: dict[str, _Loaded] = {}
        self._recent_bytes = 0

    def _read(self, video: str, filename: str | None) -> _Loaded:
        if self.files is not None:
            streams = self.files.read(video)
            kept = streams if self.streams is None else [streams[i] for i in self.streams]
            return np.concatenate(kept, 1, dtype=np.float32), None
        if filename is None:
            raise UserError(f"The video {video!r} is missing from the data root.")
        content = fingerprint(Path(filename))
        found = (read_entry(entry_path(key, content)) for key in self.cache_keys)
        entries = [entry for entry in found if entry is not None]
        if len(entries) < len(self.cache_keys):
            raise UserError(
                f"The cache has no valid features for {filename}: the video or the cache has "
                "changed since the config was prepared. `mmvqa prepare CONFIG` extracts them."
            )
        return np.concatenate([entry["features"] for entry in entries], 1), entries[0]["times"]

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        video = results["record"].video
        if video not in self._recent:
            while self._recent_bytes > _RECENT_BYTES:
                self._recent_bytes -= self._recent.pop(next(iter(self._recent)))[0].nbytes
            self._recent[video] = self._read(video, results.get("filename"))
            self._recent_bytes += self._recent[video][0].nbytes
        clips, times = self._recent[video]
        return results | {"clips": clips.copy(), "clip_times": times}


@TRANSFORMS.register_module()
class SampleFeatures:
    """Keeps one of the loaded clips from each of ``num_clips`` equal segments.

    Args:
        num_clips: How many to keep.
        random: Take any clip of a segment, not its middle one. For training only.
    """

    def __init__(self, num_clips: int, random: bool = False) -> None:
        self.num_clips, self.random = num_clips, random

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        offsets = np.random.random(self.num_clips) if self.random else None
        sampled = sample_clips(len(results["clips"]), self.num_clips, offsets=offsets)
        times = results["clip_times"]
        if times is not None:
            first, after = sampled.segments.T
            times = np.stack([times[first, 0], times[after - 1, 1]], 1)
        return results | {"clips": results["clips"][sampled.frames[:, 0]], "clip_times": times}


@TRANSFORMS.register_module()
class KeepTrueSpans:
    """Keeps only the clips that overlap the question's true spans.

    It tells the model where the evidence is, so it measures a ceiling, never a result.
    """

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        record, times = results["record"], results["clip_times"]
        if not record.spans or times is None:
            raise UserError(f"KeepTrueSpans needs spans and clip times; {record.id!r} lacks them.")
        overlap = np.max(
            [
                np.minimum(times[:, 1], end) - np.maximum(times[:, 0], at)
                for at, end in record.spans
            ],
            axis=0,
        )
        kept = (overlap > 1e-3) | (overlap == overlap.max())
        return results | {"clips": results["clips"][kept], "clip_times": times[kept]}

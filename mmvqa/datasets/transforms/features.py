"""Loading and sampling clip features."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from mmvqa.errors import UserError
from mmvqa.features.sources import CachedFeatures, Features, FeatureSource, PrecomputedFeatures
from mmvqa.io.video.sampling import frames_in, sample_clips
from mmvqa.messages import quoted
from mmvqa.registry import TRANSFORMS

# Videos have many questions each, so each process keeps this much of what it last read.
_RECENT_BYTES = 64 * 2**20


def _size(features: Features) -> int:
    return min(features[0].nbytes, _RECENT_BYTES)


@TRANSFORMS.register_module()
class LoadFeatures:
    """Adds ``clips`` ``[K, C]``, the streams side by side, and ``clip_times`` ``[K, 2]`` or None.

    Precomputed clips have no times. They are taken to be equal, if the record has a ``duration``.
    Of a record with a ``window``, the clips are that part's.
    ``prepare_config`` fills in the arguments, from the config's ``features``.

    Args:
        files: Precomputed features to read.
        streams: Which of the files' streams to keep, counted from 0. By default, all.
        cache_keys: Or else, the cached streams to read.
        source: Or else, a source that is already built.
        equal_in: How the cached streams were sampled, as in ``features``.
    """

    def __init__(
        self,
        files: Sequence[str] | None = None,
        streams: Sequence[int] | None = None,
        cache_keys: Sequence[str] = (),
        source: FeatureSource | None = None,
        equal_in: str = "time",
    ) -> None:
        if not (files or cache_keys or source):
            raise ValueError("LoadFeatures has no source. Pass the config through prepare_config.")
        self.source = source or (
            PrecomputedFeatures(files, streams) if files else CachedFeatures(cache_keys, equal_in)
        )
        self._recent: LRUCache[object, Features] = LRUCache(_RECENT_BYTES, _size)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        record, file = results["record"], results.get("filename")
        key = record.video, record.window, results.get("stamp")
        if (found := self._recent.get(key)) is None:
            path = Path(file) if file else None
            found = self._recent[key] = self.source.read(record.video, path, record.window)
        clips, times = found
        if times is None and record.duration:
            edges = np.linspace(0, record.duration, len(clips) + 1)
            kept = frames_in(record.window, edges)
            clips, times = clips[kept], np.stack([edges[:-1], edges[1:]], 1)[kept]
        elif times is None and record.window:
            raise UserError(
                f"Question {quoted(record.id)} has a window, and precomputed features have no "
                "times to find it by. Use the videos, or read whole videos with --column window= "
                '(in a config, ann_options=dict(columns=dict(window=""))).'
            )
        return results | {
            "clips": clips.copy(),
            "clip_times": None if times is None else times.copy(),
        }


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
        if not record.spans and record.answer is None:
            warnings.warn(
                "This model was trained on the true evidence alone. A new question has none, so "
                "it gets the whole video, and may answer badly.",
                stacklevel=2,
            )
            return results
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

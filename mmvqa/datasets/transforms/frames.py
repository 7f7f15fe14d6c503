"""Sampling and decoding frames."""

from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from mmvqa.datasets.transforms.mmaction import FrameResults
from mmvqa.errors import UserError
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import read_frames
from mmvqa.io.video.sampling import sample_clips
from mmvqa.registry import TRANSFORMS


@TRANSFORMS.register_module()
class SampleClips:
    """Picks a clip from each of ``num_clips`` equal segments of the video at ``filename``.

    Adds ``frame_indices`` ``[K, clip_len]`` and ``clip_times`` ``[K, 2]``, the segments' seconds.

    Args:
        num_clips: The number of segments.
        clip_len: The frames in a clip.
        frame_interval: The step between them.
        random: Centre a clip anywhere in its segment, not in the middle. For training only.
    """

    def __init__(
        self, num_clips: int, clip_len: int, frame_interval: int = 1, random: bool = False
    ) -> None:
        self.shape, self.random = (num_clips, clip_len, frame_interval), random
        self._last: LRUCache[object, np.ndarray] = LRUCache(1)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        filename = results.get("filename")
        if filename is None:
            raise UserError(f"The video {results['record'].video!r} is missing from the data root.")
        if (times := self._last.get(key := (filename, results.get("stamp")))) is None:
            times = self._last[key] = frame_times(Path(filename))
        offsets = np.random.random(self.shape[0]) if self.random else None
        clips = sample_clips(len(times) - 1, *self.shape, offsets=offsets)
        return results | {"frame_indices": clips.frames, "clip_times": clips.times(times)}


@TRANSFORMS.register_module()
class SampleFrames(SampleClips):
    """``SampleClips`` for clips of one frame."""

    def __init__(self, num_frames: int, random: bool = False) -> None:
        super().__init__(num_frames, clip_len=1, random=random)


@TRANSFORMS.register_module()
class DecodeFrames:
    """Decodes ``frame_indices``, and adds ``clips``: uint8 RGB ``[K, clip_len, H, W, 3]``.

    MMAction2's transforms can follow it. They see the same frames as ``imgs``.

    Args:
        decoder: ``"pyav"`` or ``"decord"``.
    """

    def __init__(self, decoder: str = "pyav") -> None:
        self.decoder = decoder
        self._last: LRUCache[object, np.ndarray] = LRUCache(1)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        file, indices = results["filename"], results["frame_indices"]
        if (key := (file, results.get("stamp"), indices.tobytes())) not in self._last:
            self._last[key] = read_frames(file, indices.ravel(), self.decoder)
        frames = self._last[key].copy()
        return FrameResults(results, clips=frames.reshape(*indices.shape, *frames.shape[1:]))

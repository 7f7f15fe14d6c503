"""Narrowing a long video down to the part that a question is about, coarse to fine."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from mmvqa.devices import local_device
from mmvqa.io.video.reading import read_frames
from mmvqa.io.video.sampling import Clips, Timeline, sample_clips
from mmvqa.models.pretrained import ImageTextMatcher
from mmvqa.models.pretrained.evidence import STANDS_OUT
from mmvqa.models.pretrained.frames import Frame
from mmvqa.progress import progress
from mmvqa.registry import MODELS, building

SECONDS_PER_CLIP = 4.0
"""The search goes on while its clips would be longer than this."""

# The most frames of the first pass, which all questions share, and of each later one.
_COARSE, _FINE = 128, 32
_PIXELS_PER_FRAME = 384 * 384


def peak(matches: np.ndarray) -> slice | None:
    """Return the clips around the best match, with one to spare each side, if it stands out."""
    best, usual = int(matches.argmax()), float(np.median(matches))
    if matches[best] - usual < STANDS_OUT:
        return None
    low = np.flatnonzero(matches < (matches[best] + usual) / 2)
    return slice(
        max(low[low < best], default=0), min(low[low > best], default=len(matches) - 1) + 1
    )


def around(first: int, after: int, total: int, count: int) -> Clips:
    """Cut a video into clips: most in one part of it, and a few on either side for contrast."""
    before, later = min(count // 5, first), min(count // 5, total - after)
    parts = (0, first, before), (first, after, count - before - later), (after, total, later)
    cuts = [(start, sample_clips(end - start, number)) for start, end, number in parts if number]
    return Clips(
        np.concatenate([start + clips.frames for start, clips in cuts]),
        np.concatenate([start + clips.segments for start, clips in cuts]),
    )


class VideoSearch:
    """Holds a few small frames and their embeddings at a time, however long the video is.

    Args:
        settings: The config of an ``ImageTextMatcher``.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self._passes: LRUCache[object, np.ndarray] = LRUCache(64)

    @cached_property
    def matcher(self) -> ImageTextMatcher:
        with building():
            held = ImageTextMatcher.borrowed(self.settings)
            return held or MODELS.build(dict(self.settings)).to(local_device())

    def _embed(self, path: Path, indices: np.ndarray) -> np.ndarray:
        frames = read_frames(path, indices.tolist(), max_pixels=len(indices) * _PIXELS_PER_FRAME)
        parts = []
        with progress(f"Searching {path.name}", len(frames), transient=True) as show:
            for start in range(0, len(frames), 8):
                parts.append(self.matcher.embed_frames([*map(Frame.of, frames[start : start + 8])]))
                show(min(start + 8, len(frames)))
        return np.concatenate(parts)

    def clips(
        self, path: Path, stamp: object, timeline: Timeline, question: str, count: int
    ) -> Clips:
        """Return ``count`` clips of the timeline's moments that cover them all."""
        times, total = timeline.times, len(timeline.frames)
        first, after, most = 0, total, _COARSE
        while (wanted := math.ceil((times[after] - times[first]) / SECONDS_PER_CLIP)) > count:
            if (length := after - first) <= count:
                break
            clips = sample_clips(length, min(wanted, most, length))
            frames = timeline.frames[first + clips.frames[:, 0]]
            if (key := (path, stamp, frames.tobytes())) not in self._passes:
                self._passes[key] = self._embed(path, frames)
            if (found := peak(self._passes[key] @ self.matcher.embed_texts([question])[0])) is None:
                break
            inside = first + clips.segments[found]
            first, after, most = int(inside[0, 0]), int(inside[-1, 1]), _FINE
            if after - first > length / 2:
                break
        return around(first, after, total, count)

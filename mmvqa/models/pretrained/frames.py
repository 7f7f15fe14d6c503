"""Frames that are known by their content, so that work on one is never done twice."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache
from PIL import Image
from torch import Tensor

from mmvqa.devices import return_freed_memory
from mmvqa.models.pretrained.stored_tower import StoredTower


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture of a video.

    Attributes:
        pixels: uint8 RGB ``[H, W, 3]``.
        key: Their hash.
        time: When it is shown, in seconds from the video's start.
        interval: The seconds from one frame to the next, on average, or 0 if that is unknown.
        duration: When the video ends, or the window that is asked about. 0 if that is unknown.
    """

    pixels: np.ndarray
    key: bytes
    time: float = 0.0
    interval: float = 0.0
    duration: float = 0.0

    @classmethod
    def of(cls, pixels: np.ndarray, time: float = 0.0) -> "Frame":
        pixels = np.ascontiguousarray(pixels)
        return cls(pixels, hashlib.sha256(pixels.data).digest() + str(pixels.shape).encode(), time)

    @property
    def image(self) -> Image.Image:
        """The form that every processor reads rightly, whatever its height and width."""
        return Image.fromarray(self.pixels)


class FrameCache:
    """One tensor for each of the latest frames, up to a total size.

    With a ``tower``, each is also kept on disk for later launches, bit for bit.
    """

    def __init__(self, megabytes: int, tower: StoredTower | None = None) -> None:
        limit, self._tower = megabytes * 2**20, tower
        self._kept: LRUCache[bytes, Tensor] = LRUCache(limit, lambda kept: min(kept.nbytes, limit))

    def get(
        self, frames: Sequence[Frame], compute: Callable[[list[Frame]], Iterable[Tensor]], step: int
    ) -> list[Tensor]:
        """Return each frame's tensor, computing those that are lacking ``step`` at a time."""
        found = {frame.key: self._kept[frame.key] for frame in frames if frame.key in self._kept}
        for key in {frame.key for frame in frames} - found.keys():
            if self._tower and (stored := self._tower.read(key)) is not None:
                found[key] = self._kept[key] = stored
        lacking = list({frame.key: frame for frame in frames if frame.key not in found}.values())
        for start in range(0, len(lacking), step):
            part = lacking[start : start + step]
            for frame, value in zip(part, compute(part), strict=True):
                # A view would keep its whole batch alive.
                found[frame.key] = self._kept[frame.key] = value.clone() if step > 1 else value
                if self._tower:
                    self._tower.write(frame.key, value)
        if lacking:
            return_freed_memory()
        return [found[frame.key] for frame in frames]

"""The frames of a video that differ, and the stretch of time that each stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mmvqa.io.video.reading import pass_frames, reduced

LOOKS_A_STEP = 4
"""How often a thumbnail is taken, for each frame that may be kept. It places the cuts."""

_PIXELS, _THUMBNAIL = 384 * 384, (64, 64)
# A frame differs if more values of its thumbnail than these have changed by this much, of 255.
_VALUES, _CHANGE = 15, 10
# A cut changes the average value by this much, and by this many times what the motion before did.
_CUT, _SUDDEN = 14, 1.7
_BATCH = 8

Embed = Callable[[list[np.ndarray]], np.ndarray]
"""Maps uint8 RGB frames to their vectors ``[N, C]``."""


@dataclass(frozen=True)
class _Look:
    pixels: np.ndarray
    thumbnail: np.ndarray


class _Stretches:
    """Takes evenly spaced looks at a video, and ends a stretch at each cut and after each step."""

    def __init__(self, embed: Embed) -> None:
        self.embed, self.seen = embed, 0
        self.ends: list[int] = []
        self.pictures: list[int] = []  # The place of each stretch's vector.
        self.vectors: list[np.ndarray] = []
        self._thumbnails: list[np.ndarray] = []
        self._waiting: list[np.ndarray] = []
        self._open: list[_Look] = []
        self._last: _Look | None = None
        self._motion = [0.0, 0.0]

    def add(self, look: _Look) -> None:
        change = float(np.abs(look.thumbnail - (self._last or look).thumbnail).mean())
        if change > max(_CUT, _SUDDEN * min(self._motion)) or len(self._open) == LOOKS_A_STEP:
            self._close()
        self._motion = [self._motion[1] if self.seen > 1 else change, change]
        self._open.append(look)
        self._last, self.seen = look, self.seen + 1

    def _picture(self, look: _Look) -> int:
        for place, known in reversed(list(enumerate(self._thumbnails))):
            if np.count_nonzero(np.abs(look.thumbnail - known) > _CHANGE) <= _VALUES:
                return place
        self._thumbnails.append(look.thumbnail)
        self._waiting.append(reduced(look.pixels, _PIXELS))
        if len(self._waiting) == _BATCH:
            self._embed()
        return len(self._thumbnails) - 1

    def _embed(self) -> None:
        if self._waiting:
            self.vectors.extend(self.embed(self._waiting))
        self._waiting = []

    def _close(self) -> None:
        picture = self._picture(self._open[len(self._open) // 2])
        if self.pictures[-1:] == [picture]:
            self.ends.pop()
        else:
            self.pictures.append(picture)
        self.ends.append(self.seen)
        self._open = []

    def finish(self) -> None:
        self._close()
        self._embed()


def look_edges(frame_times: np.ndarray, step: float) -> np.ndarray:
    """Return the seconds at which the looks start, and then the video's end."""
    first, last, look = frame_times[0], frame_times[-1], step / LOOKS_A_STEP
    return np.append(first + look * np.arange(max(round((last - first) / look), 1)), last)


def distinct_frames(
    path: Path,
    frame_times: np.ndarray,
    edges: np.ndarray,
    embed: Embed,
    show: Callable[[float], object],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds ``[K, 2]`` and the vector ``[K, C]`` of each stretch of one picture.

    A frame is considered after each cut, and at least once in ``LOOKS_A_STEP`` looks. It is
    embedded only if it differs from all that were.

    Args:
        path: A video file, or a folder of frames.
        frame_times: Each frame's start, and then the video's end.
        edges: Some neighbours among the ``look_edges``.
        embed: It gets a few frames at a time.
        show: Takes the seconds of the video that are done.
    """
    shown = frame_times[:-1].searchsorted((edges[:-1] + edges[1:]) / 2, "right") - 1
    stretches = _Stretches(embed)

    def take(position: int, pixels: np.ndarray) -> None:
        nonlocal stretches
        if position == shown[0]:  # The decoder may have to start again.
            stretches = _Stretches(embed)
        thumbnail = Image.fromarray(pixels).resize(_THUMBNAIL, Image.Resampling.BOX)
        look = _Look(pixels, np.asarray(thumbnail, np.int16))
        while stretches.seen < len(shown) and shown[stretches.seen] == position:
            stretches.add(look)
        show(edges[stretches.seen] - edges[0])

    pass_frames(path, set(shown.tolist()), take, "pyav")
    stretches.finish()
    ends = np.array([0, *stretches.ends])
    spans = np.stack([edges[ends[:-1]], edges[ends[1:]]], 1)
    return spans, np.array(stretches.vectors)[stretches.pictures]

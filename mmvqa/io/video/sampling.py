"""Which frames make up each clip."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Clips:
    """K clips of a video.

    Attributes:
        frames: ``[K, clip_len]`` frame indices.
        segments: ``[K, 2]``, the first frame of the part of the video that each clip stands for,
            and one past its last.
    """

    frames: np.ndarray
    segments: np.ndarray

    def times(self, frame_times: np.ndarray) -> np.ndarray:
        """Return each segment in seconds, given each frame's start and then the video's end."""
        return frame_times[self.segments]


def sample_clips(
    total: int,
    num_clips: int,
    clip_len: int = 1,
    frame_interval: int = 1,
    offsets: np.ndarray | None = None,
) -> Clips:
    """Cut ``total`` frames into equal segments, and centre a clip on one frame of each.

    A clip that would run over either end of the video is moved inside it. A video with too few
    frames repeats some.

    Args:
        total: The number of frames.
        num_clips: The number of segments.
        clip_len: The frames in a clip.
        frame_interval: The step between them.
        offsets: Where in each segment the centre lies, from 0 up to 1. By default, the middle.
    """
    edges = np.arange(num_clips + 1) * total // num_clips
    starts, ends = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
    centres = starts + ((ends - starts) * (0.5 if offsets is None else offsets)).astype(int)
    reach = (clip_len - 1) * frame_interval
    first = np.clip(centres - (reach + 1) // 2, 0, max(total - 1 - reach, 0))
    frames = np.minimum(first[:, None] + np.arange(clip_len) * frame_interval, total - 1)
    return Clips(frames, np.stack([starts, ends], 1))

"""Which frames make up each clip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.records import Span

# Frame times are rounded, in the file and in the annotations.
_SAME_TIME = 1e-3
_MAX_MOMENTS = 1_000_000

EQUAL_IN = ("time", "frames")
"""What a video's segments can be equal in. The two differ only if its frame rate varies."""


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


def is_uneven(frame_times: np.ndarray) -> bool:
    """Say whether frames stray from a steady rate by over 2% of the video, and by over 2 frames."""
    first, last, count = frame_times[0], frame_times[-1], len(frame_times)
    stray = np.abs(frame_times - np.linspace(first, last, count)).max()
    return bool(stray > (last - first) * max(0.02, 2 / count))


@dataclass(frozen=True, slots=True)
class Timeline:
    """The moments of a video that clips are sampled among.

    Attributes:
        frames: ``[N]``, the frame that is shown at each.
        times: ``[N + 1]``, each one's start in seconds, and then the last one's end.
    """

    frames: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, frame_times: np.ndarray, window: Span | None, steady: bool) -> "Timeline":
        """Return the frames of a window. With ``steady``, they are repeated to one fixed rate."""
        frames, times = np.arange(len(frame_times) - 1), frame_times
        if steady:
            step = max(np.median(np.diff(times)), (times[-1] - times[0]) / _MAX_MOMENTS)
            count = max(round((times[-1] - times[0]) / step), len(frames))
            times = np.linspace(times[0], times[-1], count + 1)
            frames = frame_times.searchsorted((times[:-1] + times[1:]) / 2, "right") - 1
        part = frames_in(window, times)
        return cls(frames[part], times[part.start : part.stop + 1])


def frames_in(window: Span | None, frame_times: np.ndarray) -> range:
    """Return the frames that are shown during a window, given their starts and the video's end.

    Raises:
        UserError: If the window lies outside the video.
    """
    if window is None:
        return range(len(frame_times) - 1)
    start, end = window
    if start >= frame_times[-1] or end < frame_times[0]:
        raise UserError(
            f"A question's window, {start:g} to {end:g} s, lies outside its video of "
            f"{frame_times[-1]:g} s. Use the untrimmed video, or correct the window."
        )
    first = max(int(frame_times[:-1].searchsorted(start + _SAME_TIME, "right")) - 1, 0)
    return range(first, max(int(frame_times[:-1].searchsorted(end - _SAME_TIME)), first + 1))


def frames_at(fps: float | None, seconds: float, most: int) -> int:
    """Return how many frames a rate takes of some seconds. Without a rate, the most."""
    # The sum of some clips' seconds must round as their video's length does.
    return min(max(round(round(fps * seconds, 6)), 1), most) if fps else most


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


def clips_around(times: np.ndarray, spans: Sequence[Span], count: int) -> Clips | None:
    """Cut a video into clips: most within some spans, and as many in each, and a few between them.

    ``times`` are the frames' starts, and then the end. Return None if the clips are too few.
    """
    total, middles = len(times) - 1, (times[:-1] + times[1:]) / 2
    firsts = np.minimum(middles.searchsorted([start for start, _ in spans]), total - 1)
    afters = np.maximum(middles.searchsorted([end for _, end in spans]), firsts + 1)
    edges = np.unique([0, *firsts, *afters, total])
    inside = ((firsts[:, None] <= edges[:-1]) & (edges[1:] <= afters[:, None])).any(0)
    lengths, others = np.diff(edges), (~inside).sum()
    each = min(count - others, count * 3 // 5 if others else count) // inside.sum()
    if each < 1 or total < count:
        return None
    numbers = np.minimum(np.where(inside, each, 1), lengths)
    while numbers.sum() < count:  # The longest clips that are left are cut further.
        numbers[np.lexsort((lengths / numbers, ~inside & (numbers < lengths)))[-1]] += 1
    parts = list(zip(edges, map(sample_clips, lengths, numbers), strict=False))
    return Clips(
        np.concatenate([start + clips.frames for start, clips in parts]),
        np.concatenate([start + clips.segments for start, clips in parts]),
    )

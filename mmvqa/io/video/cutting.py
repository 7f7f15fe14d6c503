"""Writing some seconds of a video as a clip that browsers play."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.records import Span
from mmvqa.io.video.audio import has_sound, read_sound
from mmvqa.io.video.encoding import H264, NOMINAL_RATE, FrameEncoder, SoundEncoder, writing_mp4
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import pass_frames
from mmvqa.io.video.sampling import frames_in
from mmvqa.messages import printable
from mmvqa.progress import progress

_TICKS_A_SECOND = 90_000
_SOUND = 48_000, "stereo"


def _frames_and_edges(video: Path, span: Span) -> tuple[range, np.ndarray]:
    """Return the frames of a span, and the second at which each starts and then the last ends."""
    times, (start, end) = frame_times(video), span
    if not start <= end or end < 0 or start >= times[-1]:
        raise UserError(
            f"Cannot cut {start:g} to {end:g} s from {printable(video, 1000)}, which runs from 0 "
            f"to {times[-1]:g} s."
        )
    start, end = max(start, 0), min(end, times[-1])
    frames = frames_in((start, max(end, times[0])), times)
    if len(frames) == 2 and end - start < np.diff(times[frames.start :][:3]).min() - 1e-6:
        frames = frames_in(((start + end) / 2,) * 2, times)
    if len(frames) == 1:
        end = max(end, start + 1 / NOMINAL_RATE)
    return frames, np.array([start, *times[frames.start + 1 : frames.stop], end])


def _with_even_sides(pixels: np.ndarray) -> np.ndarray:
    """The H.264 that browsers play has no odd sizes, so the last row or column is repeated."""
    height, width = pixels.shape[:2]
    return np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")


def cut_clip(video: Path, span: Span, out: Path) -> None:
    """Write what a player shows and plays during a span, as H.264 and AAC in an MP4 file.

    Args:
        video: A video file, or a folder of frames.
        span: Seconds on the clock of ``scan_video``. What lies outside the video is left out, and
            a span shorter than a frame gives one frame.
        out: The file to write. It appears only when it is whole.

    Raises:
        UserError: If the span has nothing of the video, or a file cannot be read or written.
    """
    if out.exists() and video.exists() and out.samefile(video):
        raise UserError(f"The clip would overwrite its video, {printable(video, 1000)}.")
    frames, edges = _frames_and_edges(video, span)
    ticks = np.round((edges - edges[0]) * _TICKS_A_SECOND).astype(int)
    steps = np.arange(len(ticks))  # Frames that share a stamp each get a tick.
    ticks = (np.maximum.accumulate(ticks - steps) + steps).tolist()
    with (
        writing_mp4(out) as file,
        closing(read_sound(video, edges[0], *_SOUND)) as blocks,
        progress(f"Cutting {out.name}", len(frames), transient=True) as show,
    ):
        picture = FrameEncoder(file, "libx264", H264, Fraction(1, _TICKS_A_SECOND))
        sound = SoundEncoder(file, blocks, *_SOUND) if has_sound(video) else None
        done = 0

        def add(position: int, pixels: np.ndarray) -> None:
            nonlocal done
            if position == frames.start + done:  # A reader that starts over repeats frames.
                picture.add(_with_even_sides(pixels), *ticks[done : done + 2])
                show(done := done + 1)
                if sound:
                    sound.fill(ticks[done] / _TICKS_A_SECOND)

        pass_frames(video, set(frames), add, "pyav")
        picture.finish()
        if sound:
            sound.finish()

"""A video's sound, on the clock of its frames."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from mmvqa.io.video.display import is_leap
from mmvqa.io.video.packets import can_restart_its_clock, container_name, open_video, unreadable
from mmvqa.io.video.pyav_reader import PyAVReader

SPEECH_RATE = 16_000

# Stamps are rounded, so sound that is within this many seconds of its stamp just carries on.
_SLACK = 0.03
# A decoder needs a few packets before it gives the right samples.
_RUN_UP = 1.0
# Left alone, FFmpeg mixes channels of floats into more than the full scale.
_MIXING = {"rematrix_maxval": "1"}


def _track(container: InputContainer) -> av.AudioStream | None:
    tracks = container.streams.audio
    return min(tracks, key=lambda track: not track.disposition & Disposition.default, default=None)


def has_sound(video: Path) -> bool:
    if video.is_dir():
        return False
    with open_video(video) as (container, _):
        return _track(container) is not None


def stated_length(video: Path) -> float:
    """Return the seconds that a file claims, or 0. It is good enough for showing progress."""
    with open_video(video) as (container, _):
        return (container.duration or 0) / av.time_base


def _shifts(video: Path) -> list[float]:
    """Return what takes a stamp to the frames' clock, for each of the files that were joined."""
    reader = PyAVReader(video)
    with closing(reader.every_frame()) as frames:
        _, first = next(frames, (0, None))
    if first is None or reader.display is None:
        raise unreadable(video, "it has no frames")
    shifts = [reader.display.start - (first.time or 0)]
    with open_video(video) as (container, stream):
        if container_name(container) == "avi":  # Its streams all start at once.
            return [0.0]
        last, end = None, -np.inf
        for packet in container.demux(stream) if can_restart_its_clock(container) else ():
            if packet.pts is not None and packet.dts is not None and packet.time_base:
                shown, decoded = (float(at * packet.time_base) for at in (packet.pts, packet.dts))
                if last is not None and is_leap(decoded - last):
                    shifts.append(shifts[-1] + end - shown)
                    end = shown
                last, end = decoded, max(end, shown + (packet.duration or 0) * packet.time_base)
    return shifts


def _timed_frames(video: Path, start: float) -> Generator[tuple[float | None, av.AudioFrame]]:
    """Yield the frames from a little before ``start``, each with its time if it states one."""
    shifts, last = deque(_shifts(video)), None
    with open_video(video) as (container, _):
        if (track := _track(container)) is None:
            return
        if track.codec_context is None:
            raise unreadable(video, "the codec of its sound is unknown")
        track.codec_context.thread_count, is_damaged, is_heard = 1, False, False
        for packet in container.demux(track):
            if packet.pts is not None and packet.time_base:
                stamp = float(packet.pts * packet.time_base)
                # A leap that the picture does not share is a gap in the sound.
                if len(shifts) > 1 and last is not None:
                    step, if_joined = stamp + shifts[0] - last, stamp + shifts[1] - last
                    if is_leap(step) and abs(if_joined) < abs(step):
                        shifts.popleft()
                if (last := stamp + shifts[0]) < start - _RUN_UP:
                    continue
            try:
                frames = track.decode(packet)
            except av.FFmpegError:  # As in a player, a damaged packet is a silent moment.
                frames, is_damaged = [], True
            for frame in frames:
                is_heard = True
                yield None if frame.time is None else frame.time + shifts[0], frame
        if is_damaged and not is_heard:
            raise unreadable(video, "its sound is damaged")


def _resampled(
    video: Path, start: float, rate: int, layout: str
) -> Generator[tuple[float, np.ndarray]]:
    """Yield a time, and the samples ``[N, channels]`` that are heard from then."""
    stretch, kind, begins, expected = 0, None, 0.0, 0.0

    def unbroken(timed: tuple[float | None, av.AudioFrame]) -> int:
        """Number the stretches that have one format and no gap."""
        nonlocal stretch, kind, begins, expected
        time, frame = timed
        now = frame.format.name, frame.layout.name, frame.sample_rate
        if now != kind or (time is not None and abs(time - expected) > _SLACK):
            stretch, kind = stretch + 1, now
            begins = expected = expected if time is None else time
        expected += frame.samples / frame.sample_rate
        return stretch

    with closing(_timed_frames(video, start)) as timed_frames:
        for _, frames in groupby(timed_frames, unbroken):
            resampler, time = av.AudioResampler("fltp", layout, rate, None, _MIXING, 1), begins
            for frame in chain((frame for _, frame in frames), [None]):
                for part in resampler.resample(frame):
                    yield time, np.nan_to_num(part.to_ndarray().T).clip(-1, 1)
                    time += part.samples / rate


def read_sound(
    video: Path, start: float = 0, rate: int = SPEECH_RATE, layout: str = "mono"
) -> Generator[np.ndarray]:
    """Yield the default track in short blocks of float32 ``[N, channels]``, or nothing if none.

    Counting through the blocks, sample ``i`` is heard at ``start + i / rate`` on the clock of
    ``scan_video``. Where the track starts late or has a gap, the samples are zeros.
    """
    if not has_sound(video):
        return
    done = 0
    with closing(_resampled(video, start, rate, layout)) as parts:
        for time, samples in parts:
            place = round((time - start) * rate)
            while done < place:
                yield (gap := np.zeros((min(place - done, rate), samples.shape[1]), np.float32))
                done += len(gap)
            if len(samples := samples[done - place :]):
                yield samples
                done += len(samples)

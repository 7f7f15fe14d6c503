"""Decoding with PyAV. It never asks FFmpeg to seek, which often lands on the wrong frame."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from threading import Event

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from mmvqa.io.video.display import Display, is_leap
from mmvqa.io.video.packets import (
    PacketIndex,
    can_restart_its_clock,
    check_size,
    index_packets,
    open_video,
    unreadable,
)
from mmvqa.progress import progress

Keep = Callable[[int, np.ndarray], None]
"""Takes a frame's index and its pixels. A later call for the same index replaces an earlier."""

LONG_VIDEO = 10_000
"""From this many frames on, decoding shows progress, and a scan relies on the packets."""

_FALLBACK_RATE = 25
_PACKETS_BEFORE_A_JOIN = 2


class _IrregularError(Exception):
    """The decoded frames are not those that the packets promised."""


class PyAVReader:
    """Reads one file. Once ``cancelled`` is set, it stops with an error."""

    def __init__(self, path: Path, cancelled: Event | None = None) -> None:
        self.path, self.cancelled = path, cancelled or Event()
        self.display: Display | None = None
        self._may_leap = False
        self._reformatter = VideoReformatter()

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        """Return a frame of this file as it is displayed, in uint8 RGB."""
        assert self.display is not None
        try:
            # With more threads, a process forked after any conversion deadlocks in its first.
            rgb = self._reformatter.reformat(frame, *self.display.size, format="rgb24", threads=1)
        except (av.FFmpegError, OSError) as error:
            reason = "FFmpeg cannot convert its colour space to RGB. Encode it as BT.709"
            raise unreadable(self.path, reason) from error
        return self.display.turn(rgb.to_ndarray())

    def _note(
        self, container: InputContainer, stream: av.VideoStream, frame: av.VideoFrame
    ) -> None:
        if self.display is None:
            self.display = Display.of(container, stream, frame)
            self._may_leap = can_restart_its_clock(container)
            check_size(self.path, *self.display.size)

    def every_frame(self) -> Generator[tuple[int, av.VideoFrame]]:
        with open_video(self.path) as (container, stream):
            damage, position, is_suspect = None, 0, False
            for packet, is_whole in _packets(container, stream):
                if damage is not None and packet.size:  # Only the last packet may be cut short.
                    raise damage
                try:
                    # Half a packet would decode to a blend of its frame and the one before.
                    if not is_whole:
                        raise av.InvalidDataError(0, "a packet is damaged")
                    is_suspect |= packet.is_corrupt
                    for frame in stream.decode(packet):
                        if is_suspect and frame.is_corrupt:  # So it was a loss, and no join.
                            raise unreadable(self.path, "a packet is damaged")
                        self._note(container, stream, frame)
                        yield position, frame
                        position += 1
                except av.InvalidDataError as error:
                    damage = error

    def _frames_up_to(
        self, wanted: Collection[int], index: PacketIndex
    ) -> Generator[tuple[int, av.VideoFrame]]:
        """Yield the first frame, and those from the restart before each wanted frame up to it."""
        ahead, restarts = deque(sorted({0, *wanted})), sorted(index.restarts)
        position = start = 0
        with open_video(self.path) as (container, stream), suppress(av.FFmpegError):
            for number, packet in enumerate(container.demux(stream)):
                if number < index.restarts[start]:
                    continue
                for frame in stream.decode(packet):
                    if frame.pts is None or frame.interlaced_frame or frame.is_corrupt:
                        raise _IrregularError
                    if start and frame.pts < index.stamps[start]:  # Shown before its key frame.
                        continue
                    checkable = index.stamped_in_order or position in index.restarts
                    if checkable and frame.pts != index.stamps[position]:
                        raise _IrregularError
                    self._note(container, stream, frame)
                    yield position, frame
                    if position == ahead[0]:
                        ahead.popleft()
                        if not ahead:
                            return
                    position += 1
                restart = restarts[bisect_right(restarts, ahead[0]) - 1]
                if index.restarts[restart] > number:
                    stream.codec_context.flush_buffers()
                    position = start = restart
        raise _IrregularError

    @contextmanager
    def _watched(
        self, frames: Generator[tuple[int, av.VideoFrame]], total: int
    ) -> Iterator[Iterator[tuple[int, av.VideoFrame]]]:
        """Show how far through ``total`` frames the decoding is, and close the file after it."""

        def watch() -> Iterator[tuple[int, av.VideoFrame]]:
            for position, frame in frames:
                if self.cancelled.is_set():
                    raise unreadable(self.path, "reading was cancelled")
                show(position + 1)
                yield position, frame

        bar = progress(f"Decoding {self.path.name}", total, transient=True)
        with closing(frames), bar if total >= LONG_VIDEO else nullcontext(int) as show:
            yield watch()

    def read(self, wanted: Collection[int], keep: Keep, index: PacketIndex | None = None) -> None:
        """Pass on each wanted frame that the video has."""
        last = max(wanted)
        index = index or index_packets(self.path, last)

        def take(frames: Generator[tuple[int, av.VideoFrame]]) -> None:
            with self._watched(frames, last + 1) as watched:
                for position, frame in watched:
                    if position in wanted:
                        keep(position, self.pixels(frame))
                    if position == last:
                        return

        if index.restarts and last < len(index.stamps):
            with suppress(_IrregularError):
                return take(self._frames_up_to(wanted, index))
        return take(self.every_frame())

    def times_from_packets(self, index: PacketIndex) -> np.ndarray | None:
        """Return what ``scan`` would for a long video, from its packets and its two ends."""
        if not index.restarts or len(index.stamps) < LONG_VIDEO:
            return None
        total = len(index.stamps)
        with (
            suppress(_IrregularError),
            self._watched(self._frames_up_to([total - 1], index), total) as frames,
        ):
            ((_, last),) = deque(frames, maxlen=1)
            tick = last.time_base
            assert tick is not None
            return self._times(
                index.stamps * float(tick.numerator) / tick.denominator, _length(last)
            )
        return None

    def scan(self, index: PacketIndex, wanted: Collection[int], keep: Keep) -> np.ndarray:
        """Decode every frame, pass on the wanted ones, and return all starts and then the end."""
        starts: list[float] = []
        length = shift = 0.0
        with self._watched(self.every_frame(), len(index.stamps)) as frames:
            for position, frame in frames:
                untimed = starts[-1] + length if starts else 0.0
                start = untimed if frame.time is None else frame.time + shift
                if starts and self._may_leap and is_leap(start - starts[-1]):
                    start, shift = untimed, shift + untimed - start
                starts.append(start)
                length = _length(frame)
                if position in wanted:
                    keep(position, self.pixels(frame))
        if not starts:
            raise unreadable(self.path, "it has no frames")
        # An AVI stamps its frames in decoding order, not in the order they are shown.
        return self._times(np.sort(starts), length)

    def _times(self, starts: np.ndarray, last_length: float) -> np.ndarray:
        assert self.display is not None
        return np.append(starts, starts[-1] + last_length) - starts[0] + self.display.start


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
    """Yield each packet, and whether it is whole.

    Where two transport streams are joined, FFmpeg takes a packet just before the join for damaged.
    """
    packets, ahead = container.demux(stream), deque[av.Packet]()
    while (packet := ahead.popleft() if ahead else next(packets, None)) is not None:
        is_whole = not packet.is_corrupt
        if not is_whole and can_restart_its_clock(container):
            ahead.extend(islice(packets, _PACKETS_BEFORE_A_JOIN - len(ahead)))
            is_whole = any(later.is_keyframe for later in ahead)
        yield packet, is_whole


def _length(frame: av.VideoFrame) -> float:
    return float(frame.duration * (frame.time_base or 0)) or 1 / _FALLBACK_RATE

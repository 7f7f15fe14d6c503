"""Putting frames and sound into a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write

NOMINAL_RATE = 25
"""What an encoder is told to expect. Each frame has its own time."""

H264 = {"preset": "veryfast", "crf": "20", "bf": "0"}
"""With frames stored out of order, players misjudge the length of a file whose rate varies."""

_BT_601 = 6  # FFmpeg's number for the matrix that it converts RGB by.


@contextmanager
def writing_mp4(path: Path) -> Iterator[OutputContainer]:
    """Yield a file that appears once it is whole, and that plays before it is all downloaded."""
    with atomic_write(path) as file:
        try:
            # To move the index to the front, FFmpeg opens the file again by its name.
            with av.open(f"file:{file.name}", "w", "mp4", {"movflags": "faststart"}) as out:
                yield out
        except av.FFmpegError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}.") from error


class FrameEncoder:
    """Adds a video stream to a file. Its times are counted in ``tick`` seconds."""

    def __init__(
        self, out: OutputContainer, codec: str, options: dict[str, str], tick: Fraction
    ) -> None:
        stream = out.add_stream(codec, NOMINAL_RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.thread_count, context = 1, stream.codec_context
        context.time_base, context.colorspace, context.color_range = tick, _BT_601, ColorRange.MPEG
        self._out, self._stream, self._reformatter = out, stream, VideoReformatter()
        self._lengths: dict[int | None, int] = {}

    def add(self, pixels: np.ndarray, start: int, end: int) -> None:
        """Show uint8 RGB ``[H, W, 3]`` for these ticks. The first frame sets the size."""
        if not self._stream.codec_context.is_open:
            self._stream.height, self._stream.width = pixels.shape[:2]
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
        frame = self._reformatter.reformat(frame, format="yuv420p", threads=1)
        frame.pts, self._lengths[start] = start, end - start
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._lengths.pop(packet.pts, packet.duration)
            self._out.mux(packet)


class SoundEncoder:
    """Adds an AAC stream to a file, and fills it from blocks of float32 ``[N, channels]``."""

    def __init__(
        self, out: OutputContainer, blocks: Iterator[np.ndarray], rate: int, layout: str
    ) -> None:
        self._stream = out.add_stream("aac", rate, layout=layout)
        self._out, self._blocks, self._done = out, blocks, 0
        self._silence = np.zeros((rate, self._stream.layout.nb_channels), np.float32)
        self._left = self._silence[:0]

    def fill(self, seconds: float) -> None:
        """Write the sound up to this time. After the last block, it is silence."""
        while (wanted := round(seconds * self._stream.rate) - self._done) > 0:
            block = self._left if len(self._left) else next(self._blocks, self._silence)
            samples, self._left = np.ascontiguousarray(block[:wanted].T), block[wanted:]
            frame = av.AudioFrame.from_ndarray(samples, "fltp", self._stream.layout.name)
            frame.sample_rate, frame.pts = self._stream.rate, self._done
            self._out.mux(self._stream.encode(frame))
            self._done += frame.samples

    def finish(self) -> None:
        self._out.mux(self._stream.encode())

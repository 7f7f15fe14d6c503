"""A small copy of a video that browsers play, on the clock that predictions use."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from threading import Event

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from mmvqa.errors import UserError
from mmvqa.io.video.encoding import NOMINAL_RATE, FrameEncoder
from mmvqa.io.video.packets import PacketIndex, container_name, index_packets, open_video
from mmvqa.io.video.pyav_reader import PyAVReader

_LONGEST_SIDE = 640
_TICK = Fraction(1, 1000)
_AT_ONCE = 0.1
# Of Matroska, only WebM: with H.264 in it, Firefox seeks to the wrong frame.
_BROWSER_CODECS = {"mov": ("h264", "hevc", "vp9", "av1"), "matroska": ("vp8", "vp9", "av1")}
# VP8 in WebM needs no licence, so even browsers without H.264 have it.
_ENCODER = {"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "1500k", "g": "25"}


def has_one_frame(path: Path) -> bool:
    with closing(PyAVReader(path).every_frame()) as frames:
        return len(list(islice(frames, 2))) == 1


def _is_turned_by_its_codec(container: InputContainer, stream: av.VideoStream) -> bool:
    """A decoder that is told nothing of the container finds only the codec's own turn."""
    decoder = av.CodecContext.create(stream.codec_context.name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.extradata = stream.codec_context.extradata
    first = av.Packet(bytes(next(container.demux(stream))))
    return any(frame.rotation for frame in decoder.decode(first) + decoder.decode())


def may_play_as_it_is(path: Path) -> bool:
    """Say whether a browser that has the codec would show what the model sees, at its times."""
    reader = PyAVReader(path)
    with closing(reader.every_frame()) as frames:
        _, first = next(frames)
    assert reader.display is not None
    with open_video(path) as (container, stream):
        layout, codec = container_name(container), stream.codec_context.codec.canonical_name
        return (
            codec in _BROWSER_CODECS.get(layout, ())
            and len(container.streams.video) == 1
            and bool(container.duration)  # A browser cannot seek in a file that states none.
            and abs(first.time or 0) <= _AT_ONCE
            and not reader.display.is_mirrored
            # Browsers read no turn from the codec's own messages, or from Matroska.
            and (
                not first.rotation
                or (layout == "mov" and not _is_turned_by_its_codec(container, stream))
            )
        )


class _SmallReader(PyAVReader):
    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        assert self.display is not None
        width, height = self.display.size
        scale = min(_LONGEST_SIDE / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        self.display = replace(self.display, size=size)
        return super().pixels(frame)


def _encode(
    reader: PyAVReader, index: PacketIndex, out: OutputContainer, report: Callable[[float], object]
) -> np.ndarray:
    """Write every frame at a steady rate, and return their true times."""
    encoder = FrameEncoder(out, "libvpx", _ENCODER, Fraction(1, NOMINAL_RATE))

    def add(position: int, pixels: np.ndarray) -> None:
        encoder.add(pixels, position, position + 1)
        report(position / max(len(index.stamps), position + 1))

    times = reader.scan(index, range(sys.maxsize), add)
    encoder.finish()
    return times


def _retime(draft: Path, times: np.ndarray, path: Path) -> None:
    ticks = np.round(times / float(_TICK)).astype(int)
    ticks[0] = 0  # Browsers differ on a late first frame: some move the clock to it.
    with av.open(str(draft)) as old, av.open(str(path), "w", format="webm") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux():
            if packet.pts is not None and packet.time_base:
                position = round(packet.pts * packet.time_base * NOMINAL_RATE)
                start, end = ticks[position : position + 2].tolist()
                packet.stream, packet.time_base = stream, _TICK
                packet.pts, packet.dts, packet.duration = start, start, end - start
                new.mux(packet)


def write_preview(
    video: Path, path: Path, report: Callable[[float], object], cancelled: Event
) -> None:
    """Write a silent WebM file, and ``report`` the share that is done.

    The frames' times are known only once all are decoded, so they are put in afterwards.
    """
    draft, whole = path.with_suffix(".draft"), path.with_suffix(".whole")
    try:
        with av.open(str(draft), "w", format="webm") as out:
            times = _encode(_SmallReader(video, cancelled), index_packets(video), out, report)
        _retime(draft, times, whole)
        draft.unlink()
        whole.replace(path)
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"Cannot write a preview: {error.strerror}.") from error

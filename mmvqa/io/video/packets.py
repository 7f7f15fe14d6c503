"""What a video's packets say about its frames, without decoding any.

Reading packets is about a hundred times quicker than decoding them, but a packet is not always a
frame, nor a key frame a place to start. This module vouches only for streams where it can tell.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from mmvqa.errors import UserError
from mmvqa.messages import printable

MAX_PIXELS = 40_000_000
"""The most that a frame may have. 8K has 33 million."""

FULL_HD = 2048 * 1152
"""With some room. Extractors reduce a larger frame as it is decoded."""

_STILL_CODECS = ("mjpeg", "png")
_CODECS = {
    "mov": ("h264", "hevc", "vp9", "av1"),
    "matroska": ("h264", "hevc", "vp9", "av1"),
    "avi": ("h264",),
}
# More frames than any codec shows before a key frame that it stores first.
_REORDER_MARGIN = 64
# FFmpeg renders these kinds of text as video.
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")
# With no protocol allowed, a playlist cannot make FFmpeg open the files and URLs that it names.
_THIS_FILE_ONLY = {"protocol_whitelist": "none"}


def unreadable(path: Path, reason: object) -> UserError:
    return UserError(f"Cannot read the video {printable(path, 1000)}: {reason}.")


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        reason = f"its {width}×{height} pixels are more than the limit of {MAX_PIXELS:,}"
        raise unreadable(path, f"{reason}. Scale it down")


def container_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def can_restart_its_clock(container: InputContainer) -> bool:
    """Say whether files of this kind, such as MPEG-TS, stay valid when joined end to end."""
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def _is_still(stream: av.VideoStream) -> bool:
    return stream.codec_context is None or stream.codec_context.name in _STILL_CODECS


def _open(path: Path, file: BinaryIO) -> InputContainer:
    try:
        return av.open(file, "r", container_options=_THIS_FILE_ONLY, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        fault = "it is no video, or is damaged" if path.stat().st_size else "it is empty"
        raise unreadable(path, fault) from error


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An open file, not a name, so that FFmpeg takes no name for a URL or a pattern.
        with path.open("rb") as file, _open(path, file) as container:
            stream = container.streams.best("video") if container.streams.video else None
            if not isinstance(stream, av.VideoStream):
                raise unreadable(path, "it has no video stream")
            if _is_still(stream):  # A thumbnail can be marked as the default track.
                moving = (track for track in container.streams.video if not _is_still(track))
                stream = next(moving, stream)
            if stream.disposition & Disposition.attached_pic:
                raise unreadable(path, "it has only sound, and a cover picture")
            if stream.codec_context is None:
                raise unreadable(path, "its codec is unknown")
            if stream.codec_context.codec.canonical_name in _TEXT_CODECS:
                raise unreadable(path, "it is a text file")
            if stream.codec_context.name == "webp" and not stream.width:
                raise unreadable(path, "FFmpeg cannot decode animated WebP. Save it as GIF or MP4")
            check_size(path, stream.width, stream.height)
            stream.thread_count = 1
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise unreadable(path, error.strerror or error) from error


def video_codec(path: Path) -> str:
    """Return the name of the file's video codec, or raise a UserError if it holds no video."""
    with open_video(path) as (_, stream):
        return stream.codec_context.codec.canonical_name


@dataclass(frozen=True)
class PacketIndex:
    """A video's packets.

    Attributes:
        stamps: The time stamp of each packet that is shown, ascending.
        restarts: Each frame from which decoding can start afresh, and its packet's number. Empty
            unless every packet is known to hold one frame: otherwise even the count is a guess.
        stamped_in_order: Whether frame ``i`` bears ``stamps[i]``. In an AVI only restarts do.
    """

    stamps: np.ndarray
    restarts: dict[int, int] = field(default_factory=dict)
    stamped_in_order: bool = True


class _NalUnits:
    """Reads the headers of the units that H.264 and HEVC packets are made of."""

    def __init__(self, codec: str, extradata: bytes) -> None:
        self.hevc = codec == "hevc"
        place = 21 if self.hevc else 4
        has_lengths = len(extradata) > place and extradata[0] == 1
        self.length_size = (extradata[place] & 3) + 1 if has_lengths else 0
        self.first_settings: set[bytes] | None = None

    def _split(self, data: bytes) -> Iterator[bytes]:
        if not self.length_size:
            yield from data.split(b"\0\0\1")[1:]
            return
        end = 0
        while end < len(data):
            start = end + self.length_size
            end = start + int.from_bytes(data[end:start])
            yield data[start:end]

    def is_restart(self, packet: av.Packet) -> bool | None:
        """Return None unless the packet is one picture, under the first packet's settings."""
        pictures, settings = [], set()
        for unit in self._split(bytes(packet)):
            if len(unit) < 3:
                continue
            if self.hevc:
                kind = unit[0] >> 1 & 63
                is_slice, is_setting, body = kind < 32, 32 <= kind <= 34, unit[2]
                stands_alone = 19 <= kind <= 21
            else:  # Of H.264's key frames, only an IDR picture promises to need no earlier one.
                kind = unit[0] & 31
                is_slice, is_setting, body = kind in (1, 5), kind in (7, 8), unit[1]
                stands_alone = kind == 5
            if is_slice and body & 128:  # The bit marks a picture's first slice.
                pictures.append(stands_alone)
            elif is_setting:
                settings.add(unit.rstrip(b"\0"))
        if self.first_settings is None:
            self.first_settings = settings
        return pictures[0] if len(pictures) == 1 and settings <= self.first_settings else None


def index_packets(path: Path, last_frame: int | None = None) -> PacketIndex:
    """List the packets: all, or enough of them to find every frame up to ``last_frame``."""
    stamps: list[int] = []
    restarts: dict[int, int] = {}
    with open_video(path) as (container, stream):
        layout, context = container_name(container), stream.codec_context
        codec = context.codec.canonical_name if context else ""
        regular = codec in _CODECS.get(layout, ())
        units = _NalUnits(codec, context.extradata or b"") if codec in ("h264", "hevc") else None
        for number, packet in enumerate(container.demux(stream)):
            if not packet.size:
                continue
            if regular:
                restart = units.is_restart(packet) if units else packet.is_keyframe
                regular = bool(restart) if number == 0 else restart is not None
                regular &= packet.pts is not None and not packet.is_corrupt
            if not packet.is_discard:
                stamps.append(packet.pts or 0)
                if regular and restart:
                    restarts[stamps[-1]] = number
            if last_frame is not None and (
                not regular or len(stamps) > last_frame + _REORDER_MARGIN
            ):
                break
    ordered = np.sort(np.array(stamps, np.int64))
    if not regular or not stamps or not np.diff(ordered).all():
        return PacketIndex(ordered)
    frames = ordered.searchsorted(list(restarts)).tolist()
    places = dict(sorted(zip(frames, restarts.values(), strict=True)))
    return PacketIndex(ordered, places | {0: 0}, layout != "avi")

"""What is unusual about a video, from its packets and its first frames."""

from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from mmvqa.io.video.display import is_leap
from mmvqa.io.video.folders import by_counter, frame_files, has_16_bits, images_in, read_image
from mmvqa.io.video.packets import (
    FULL_HD,
    can_restart_its_clock,
    container_name,
    open_video,
    unreadable,
)
from mmvqa.io.video.pyav_reader import PyAVReader
from mmvqa.io.video.sampling import is_uneven

_TIMED_AS_A_WHOLE = ("matroska", "flv")  # Their length is that of all their streams.
_UNKNOWN_COUNT = 2**30  # What an AVI that was written to a pipe states.
_HDR = {16: "PQ", 18: "HLG"}  # FFmpeg's numbers for the transfer functions.


@dataclass(frozen=True)
class Traits:
    """What decides a video's cache entries, and what its user should be told.

    Attributes:
        is_plain: Whether its first video stream, at most rotated and timed from its first frame, is
            what a player shows, and is small enough to be read unreduced. The cache's earliest
            entries and decord assume so.
        is_uneven: Whether its frame rate varies so much that equal counts are not equal times.
        note: Why answers about it may be worse than they seem, or ``""``.
    """

    is_plain: bool
    is_uneven: bool = False
    note: str = ""


def _folder_traits(folder: Path) -> Traits:
    files = frame_files(folder)
    read_image(files[0])
    with Image.open(files[0]) as first:
        in_order = files == sorted(images_in(folder), key=by_counter)
        return Traits(in_order and not has_16_bits(first) and first.width * first.height <= FULL_HD)


def _promised_length(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the seconds that the header states. Other formats' lengths are only estimates."""
    name, tick = container_name(container), float(stream.time_base or 0)
    if name in _TIMED_AS_A_WHOLE:
        return (container.duration or 0) / av.time_base
    frames = stream.frames if stream.frames < _UNKNOWN_COUNT else 0
    return {"mov": stream.duration or 0, "avi": frames}.get(name, 0) * tick


def _read_packets(container: InputContainer, stream: av.VideoStream) -> tuple[np.ndarray, float]:
    """Return the video packets' seconds and then their end, and the length that is there."""
    whole_file = container_name(container) in _TIMED_AS_A_WHOLE
    stamps, end, stream_end = [], 0.0, 0.0
    with suppress(av.FFmpegError):  # Decoding will say whether the damage matters.
        for packet in container.demux() if whole_file else container.demux(stream):
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or not packet.time_base or packet.is_corrupt or packet.is_discard:
                continue
            ends = float((stamp + (packet.duration or 0)) * packet.time_base)
            end = max(end, ends)
            if packet.stream.index == stream.index:
                stamps.append(float(stamp * packet.time_base))
                stream_end = max(stream_end, ends)
    return np.array([*stamps, stream_end]), end if whole_file else end - min(stamps, default=0)


def inspect_video(path: Path) -> Traits:
    """Read a video's traits, or raise a UserError if it cannot be read at all."""
    if path.is_dir():
        return _folder_traits(path)
    reader = PyAVReader(path)
    with closing(reader.every_frame()) as decoded:
        if not (frames := [frame for _, frame in islice(decoded, 2)]):
            raise unreadable(path, "it has no frames")
        reader.pixels(frames[0])
    display = reader.display
    assert display is not None
    with open_video(path) as (container, stream):
        stamps, length = _read_packets(container, stream)
        promised, is_first = (
            _promised_length(container, stream),
            stream == container.streams.video[0],
        )
        is_joined = can_restart_its_clock(container) and any(map(is_leap, np.diff(stamps)))
    notes = []
    if length < promised - max(0.5, 0.02 * promised):
        notes.append(f"is cut short: only {length:.1f} of its {promised:.1f} s can be read")
    if transfer := _HDR.get(frames[0].color_trc):
        notes.append(
            f"is HDR ({transfer}), which is read without tone mapping and looks washed out. "
            "Export it as SDR"
        )
    is_plain = (
        is_first
        and not (display.is_mirrored or display.start or is_joined)
        and display.size[0] == frames[0].width
        and frames[0].width * frames[0].height <= FULL_HD
        and frames[0].rotation == frames[-1].rotation
    )
    return Traits(is_plain, not is_joined and is_uneven(np.sort(stamps)), ", and ".join(notes))

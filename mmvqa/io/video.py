"""Frame-exact video reading."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from mmvqa.errors import UserError
from mmvqa.io.video_finder import IMAGE_SUFFIXES

DECODERS = ("pyav", "decord")
_FALLBACK_RATE = 25


def _unreadable(path: Path, reason: object) -> UserError:
    return UserError(f"Cannot read the video {path}: {reason}.")


def _frame_files(folder: Path) -> list[Path]:
    """Return a folder's images in the order of their numbers: 2.jpg before 10.jpg."""
    images = (file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(
        (file for file in images if not file.name.startswith(".")),
        key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name),
    )


def _read_image(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise _unreadable(file.parent, f"{file.name} is no readable image") from error


def _decode(path: Path) -> Iterator[av.VideoFrame]:
    """Decode from the first frame on. Seeking, and the header's frame count, are often wrong."""
    try:
        # An open file, not a name, so that FFmpeg takes no name for a URL or a pattern.
        with path.open("rb") as file, av.open(file, "r", metadata_errors="ignore") as container:
            if not container.streams.video:
                raise _unreadable(path, "it has no video stream")
            stream = container.streams.video[0]
            stream.thread_count = 1
            damage = None
            for packet in container.demux(stream):
                if damage is not None and packet.size:  # Only the last packet may be cut short.
                    raise damage
                try:
                    # Half a packet would decode to a blend of its frame and the one before.
                    if packet.is_corrupt:
                        raise av.InvalidDataError(0, "a packet is damaged")
                    yield from stream.decode(packet)
                except av.InvalidDataError as error:
                    damage = error
    except (av.FFmpegError, OSError) as error:
        raise _unreadable(path, error.strerror or error) from error


def scan_video(path: str | Path) -> np.ndarray:
    """Decode a whole video, and return each frame's start in seconds and then the video's end.

    A folder of images is read as a video of one frame per second.
    """
    path = Path(path)
    if path.is_dir():
        stamps = [(float(i), 1.0) for i, _ in enumerate(map(_read_image, _frame_files(path)))]
    else:
        stamps = []
        for frame in _decode(path):
            length = float(frame.duration * (frame.time_base or 0)) or 1 / _FALLBACK_RATE
            start = frame.time
            if start is None:
                start = sum(stamps[-1]) if stamps else 0.0
            stamps.append((start, length))
    if not stamps:
        raise _unreadable(path, "it has no frames")
    # An AVI stamps its frames in decoding order, not in the order they are shown.
    starts = np.sort([start for start, _ in stamps])
    return np.append(starts, starts[-1] + stamps[-1][1]) - starts[0]


def _read_folder(path: Path, wanted: set[int]) -> dict[int, np.ndarray]:
    files = _frame_files(path)
    if not files:
        return {}
    size = _read_image(files[0]).size
    return {i: np.asarray(_read_image(files[i]).resize(size)) for i in wanted if i < len(files)}


def _read_pyav(path: Path, wanted: set[int]) -> dict[int, np.ndarray]:
    frames, size, reformatter = {}, None, VideoReformatter()
    with closing(_decode(path)) as decoded:  # type: ignore[type-var]
        for index, frame in enumerate(decoded):
            size = size or (frame.width, frame.height)  # A stream may change size midway.
            if index in wanted:
                # With more threads, a process forked after any conversion deadlocks in its first.
                rgb = reformatter.reformat(frame, *size, format="rgb24", threads=1).to_ndarray()
                frames[index] = np.rot90(rgb, round(frame.rotation / 90))
                if len(frames) == len(wanted):
                    break
    return frames


def read_frames(path: str | Path, indices: Sequence[int], decoder: str = "pyav") -> np.ndarray:
    """Return the frames at ``indices``, in that order, as uint8 RGB ``[N, H, W, 3]``.

    Args:
        path: A video file, or a folder of images. Frames come out upright.
        indices: Counted from 0, in the order frames are shown. They may repeat.
        decoder: ``"pyav"``, or ``"decord"``, which is used for the files it reads correctly.

    Raises:
        UserError: If the video is unreadable, or has no such frame.
    """
    path, order = Path(path), [int(index) for index in indices]
    if decoder not in DECODERS:
        raise UserError(f"The decoder must be one of {', '.join(DECODERS)}, not {decoder!r}.")
    if not order:
        return read_frames(path, [0], decoder)[:0]
    if min(order) < 0:
        raise UserError(f"Frames are counted from 0, so {path} has no frame {min(order)}.")
    frames = None
    if path.is_dir():
        frames = _read_folder(path, set(order))
    elif decoder == "decord":
        from mmvqa.io.decord_reader import read_with_decord

        frames = read_with_decord(path, sorted(set(order)))
    if frames is None:
        frames = _read_pyav(path, set(order))
    if absent := set(order) - frames.keys():
        raise UserError(f"{path} ends before frame {min(absent)}.")
    return np.stack([frames[index] for index in order])

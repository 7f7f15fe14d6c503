"""Frame-exact video reading."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.io.video.decord_reader import read_with_decord
from mmvqa.io.video.folders import frame_files, read_image, scan_folder
from mmvqa.io.video.packets import PacketIndex, index_packets
from mmvqa.io.video.pyav_reader import Keep, PyAVReader

DECODERS = ("pyav", "decord")


def _read(
    reader: PyAVReader, wanted: set[int], keep: Keep, decoder: str, index: PacketIndex | None = None
) -> None:
    path, absent = reader.path, set(wanted)

    def note(position: int, pixels: np.ndarray) -> None:
        absent.discard(position)
        keep(position, pixels)

    if path.is_dir():
        files = frame_files(path)
        size = read_image(files[0]).size
        for position in sorted(wanted.intersection(range(len(files)))):
            note(position, np.asarray(read_image(files[position]).resize(size)))
    elif decoder != "decord" or not read_with_decord(path, sorted(wanted), note):
        reader.read(wanted, note, index)
    if absent:
        raise UserError(f"{path} ends before frame {min(absent)}.")


def sample_video(
    path: Path,
    choose: Callable[[int], Collection[int]],
    keep: Keep,
    decoder: str = "pyav",
    cancelled: Event | None = None,
) -> np.ndarray:
    """``scan_video`` and ``read_frames`` in one, decoding once if the packets foretell the count.

    Args:
        path: A video file, or a folder of images.
        choose: Maps a number of frames to the frames wanted. If the first count proves wrong, it
            is called again with the true one, and those frames are passed on anew.
        keep: Takes each chosen frame as soon as it is decoded. No frame is held here.
        decoder: As for ``read_frames``.
        cancelled: Another thread sets this to have the decoding stop.

    Returns:
        What ``scan_video`` does.
    """
    reader, index = PyAVReader(path, cancelled), None
    if path.is_dir():
        times = scan_folder(path)
    elif (listed := reader.times_from_packets(index := index_packets(path))) is not None:
        times = listed
    else:
        guess = len(index.stamps) if decoder == "pyav" else 0
        times = reader.scan(index, set(choose(guess) if guess else ()), keep)
        if len(times) - 1 == guess:
            return times
        if len(times) - 1 != len(index.stamps):
            index = PacketIndex(index.stamps)
    if wanted := set(choose(len(times) - 1)):
        _read(reader, wanted, keep, decoder, index)
    return times


def pass_frames(
    path: Path, wanted: set[int], keep: Keep, decoder: str, cancelled: Event | None = None
) -> None:
    """Pass on these frames alone, as ``sample_video`` does, of a video that has been scanned."""
    _read(PyAVReader(path, cancelled), wanted, keep, decoder)


def scan_video(path: str | Path) -> np.ndarray:
    """Return each frame's start in seconds on a player's clock, and then the video's end.

    It decodes the whole video, and so finds any damage, unless the video is long and its packets
    are known to hold one frame each. A folder of images is a video of one frame per second.
    """
    return sample_video(Path(path), lambda total: (), lambda position, pixels: None)


def read_frames(
    path: str | Path, indices: Sequence[int], decoder: str = "pyav", max_pixels: int | None = None
) -> np.ndarray:
    """Return the frames at ``indices``, in that order, as uint8 RGB ``[N, H, W, 3]``.

    Args:
        path: A video file, or a folder of images. Frames come out as a player shows them.
        indices: Counted from 0, in the order frames are shown. They may repeat.
        decoder: ``"pyav"``, or ``"decord"``, which is used for the files it reads correctly.
        max_pixels: Shrink the frames, as each is decoded, to have this many pixels together.

    Raises:
        UserError: If the video is unreadable, or has no such frame.
    """
    if len(indices) == 0:
        return read_frames(path, [0], decoder)[:0]
    return read_frame_sets(Path(path), [(indices, max_pixels)], decoder)[0]


def reduced(pixels: np.ndarray, most: float) -> np.ndarray:
    """Return a frame with at most this many pixels. With 0, it keeps its size."""
    height, width = pixels.shape[:2]
    if not most or (scale := (most / height / width) ** 0.5) >= 1:
        return pixels
    size = max(int(width * scale), 1), max(int(height * scale), 1)
    return np.asarray(Image.fromarray(pixels).resize(size, reducing_gap=2))


def read_frame_sets(
    path: Path, sets: Sequence[tuple[Sequence[int], int | None]], decoder: str
) -> list[np.ndarray]:
    """``read_frames`` for several pairs of ``indices`` and ``max_pixels``, in one pass."""
    orders = [[int(index) for index in indices] for indices, _ in sets]
    wanted = {index for order in orders for index in order}
    if decoder not in DECODERS:
        raise UserError(f"The decoder must be one of {', '.join(DECODERS)}, not {decoder!r}.")
    if min(wanted) < 0:
        raise UserError(f"Frames are counted from 0, so {path} has no frame {min(wanted)}.")
    frames: list[dict[int, np.ndarray]] = [{} for _ in sets]

    def keep(index: int, pixels: np.ndarray) -> None:
        for order, (_, max_pixels), kept in zip(orders, sets, frames, strict=True):
            if index in order:
                kept[index] = reduced(pixels, (max_pixels or 0) / len(order))

    _read(PyAVReader(path), wanted, keep, decoder)
    pairs = zip(orders, frames, strict=True)
    return [np.stack([kept[index] for index in order]) for order, kept in pairs]

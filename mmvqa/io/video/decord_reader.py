"""decord, kept to what it reads correctly.

decord 0.6 silently returns wrong frames when it seeks in AVI files, in open groups of pictures
(HEVC's default), to key frames that need earlier ones, and in MP4s trimmed by stream copy. It
misreads MPEG transport streams even in sequence, and cannot open GIF or AV1 at all.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from mmvqa.errors import UserError
from mmvqa.io.files import file_stamp
from mmvqa.io.video.packets import index_packets, open_video
from mmvqa.io.video.pyav_reader import Keep
from mmvqa.io.video.traits import inspect_video

_CODECS = ("h264", "hevc", "mpeg4", "vp9")
_INDEXED_CONTAINERS = ("mov", "matroska")
_FRAMES_AT_ONCE = 16


@lru_cache(maxsize=2**16)
def _is_plain(path: Path, stamp: object) -> bool:
    return inspect_video(path).is_plain


def _plan(path: Path) -> tuple[Literal["seek", "sequential"], int] | None:
    """Return how decord can read the file, and its packet count; None if it cannot."""
    if not _is_plain(path, file_stamp(path)):
        return None
    with open_video(path) as (container, stream):
        can_seek = container.format.name.startswith(_INDEXED_CONTAINERS)
        if stream.name not in _CODECS or not (can_seek or container.format.name == "avi"):
            return None
        count, keys, last_key = 0, 0, 0
        for packet in container.demux(stream):
            if packet.is_discard:
                return None
            if packet.size:
                count, keys = count + 1, keys + packet.is_keyframe
                stamp = packet.pts or 0
                last_key = stamp if packet.is_keyframe else last_key
                can_seek &= stamp >= last_key
    can_seek = can_seek and keys == len(index_packets(path).restarts)
    return "seek" if can_seek else "sequential", count


def read_with_decord(path: Path, indices: Sequence[int], keep: Keep) -> bool:
    """Pass on the frames at ascending ``indices``. Return False if the file is one for PyAV."""
    try:
        import decord
    except ImportError as error:
        raise UserError("decord is not installed. Use the decoder 'pyav'.") from error
    plan = _plan(path)
    if plan is None or indices[-1] >= plan[1]:
        return False
    try:
        # The reader must not outlive this call: one held open across a fork hangs.
        reader = decord.VideoReader(str(path.absolute()), num_threads=1)
        if len(reader) != plan[1]:
            return False
        if plan[0] == "seek":
            for at in range(0, len(indices), _FRAMES_AT_ONCE):
                part = list(indices[at : at + _FRAMES_AT_ONCE])
                for index, pixels in zip(part, reader.get_batch(part).asnumpy(), strict=True):
                    keep(index, pixels)
        else:
            wanted = set(indices)
            for index in range(indices[-1] + 1):
                frame = reader.next()
                if index in wanted:
                    keep(index, frame.asnumpy())
    except (decord.DECORDError, RuntimeError, StopIteration):
        return False
    return True

"""decord, kept to what it reads correctly.

decord 0.6 silently returns wrong frames when it seeks in AVI files, in open groups of pictures
(HEVC's default) and in MP4s trimmed by stream copy. It cannot open GIF or AV1 at all.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import av
import numpy as np

from mmvqa.errors import UserError

_CODECS = ("h264", "hevc", "mpeg4", "vp9")
_INDEXED_CONTAINERS = ("mov", "matroska")


def _plan(path: Path) -> tuple[Literal["seek", "sequential"], int] | None:
    """Return how decord can read the file, and its packet count; None if it cannot."""
    try:
        with path.open("rb") as file, av.open(file, "r", metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].name not in _CODECS:
                return None
            can_seek = container.format.name.startswith(_INDEXED_CONTAINERS)
            count, last_key = 0, 0
            for packet in container.demux(video=0):
                if packet.is_discard:
                    return None
                if packet.size:
                    count += 1
                    stamp = packet.pts or 0
                    last_key = stamp if packet.is_keyframe else last_key
                    can_seek &= stamp >= last_key
    except (av.FFmpegError, OSError):
        return None
    return "seek" if can_seek else "sequential", count


def read_with_decord(path: Path, indices: Sequence[int]) -> dict[int, np.ndarray] | None:
    """Return the frames at ascending ``indices``, or None if the file is one for PyAV."""
    try:
        import decord
    except ImportError as error:
        raise UserError("decord is not installed. Use the decoder 'pyav'.") from error
    plan = _plan(path)
    if plan is None or indices[-1] >= plan[1]:
        return None
    try:
        # The reader must not outlive this call: one held open across a fork hangs.
        reader = decord.VideoReader(str(path.absolute()), num_threads=1)
        if len(reader) != plan[1]:
            return None
        if plan[0] == "seek":
            return dict(zip(indices, reader.get_batch(list(indices)).asnumpy(), strict=True))
        wanted = set(indices)
        frames = ((index, reader.next()) for index in range(indices[-1] + 1))
        return {index: frame.asnumpy() for index, frame in frames if index in wanted}
    except (decord.DECORDError, RuntimeError, StopIteration):
        return None

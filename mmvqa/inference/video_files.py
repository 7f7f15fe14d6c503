"""Checking a file that a user offers as a video, before any work is spent on it."""

import os
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.video.packets import open_video
from mmvqa.messages import printable


def video_codec(path: Path) -> str:
    """Return the name of the file's video codec, or raise a UserError if it holds no video."""
    with open_video(path) as (_, stream):
        return stream.codec_context.codec.canonical_name


def check_video(name: str) -> None:
    """Accept a video file or a folder of frames. A pipe is refused: it cannot be read twice."""
    if not name:
        raise UserError("No video is given.")
    # Unlike Path's methods, these say no to a name that is too long, and do not raise.
    if os.path.isfile(name):  # noqa: PTH113
        video_codec(Path(name))
    elif not os.path.isdir(name):  # noqa: PTH112
        fault = "is not a file" if os.path.exists(name) else "does not exist"  # noqa: PTH110
        raise UserError(f"The video {printable(name, 1000)} {fault}.")

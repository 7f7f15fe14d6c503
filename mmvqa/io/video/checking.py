"""Whether what a user names is one video."""

import os
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.video.folders import images_in
from mmvqa.io.video.packets import video_codec
from mmvqa.io.video_finder import videos_below
from mmvqa.messages import printable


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
    elif not images_in(Path(name)) and videos_below(Path(name)):
        raise UserError(
            f"{printable(name, 1000)} is a folder of videos, and not one video. To ask about each, "
            "list them in a table and give --table FILE --videos FOLDER. To search them all, use "
            "`mmvqa find TEXT FOLDER`."
        )

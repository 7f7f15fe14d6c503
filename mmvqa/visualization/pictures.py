"""Evidence pictures for many questions, and the folder that they go to."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write, file_stamp
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span


def _frames(video: Path, times: Sequence[Span], stamp: object) -> list[np.ndarray] | None:
    from mmvqa.visualization.evidence import clip_frames

    try:
        return clip_frames(video, times)
    except UserError as error:  # Its features may be cached, and a picture must not end a run.
        warnings.warn(f"{error} Its picture has no frames.", stacklevel=2)
        return None


class Illustrator:
    """Draws answers' evidence, and keeps the small frames of the last ``videos`` that it read."""

    def __init__(self, videos: int = 1) -> None:
        self._frames = lru_cache(videos)(_frames)

    def draw(self, record: Record, prediction: Prediction, video: Path | None) -> Image.Image:
        """Draw the strip. Without a video or clip times, its clips are blank."""
        from mmvqa.visualization.evidence import draw_strip  # Matplotlib is slow to import.

        times = prediction.clip_times
        if times and is_still(prediction):
            times = times[:1]
            prediction = replace(
                prediction, clip_scores=None, clip_times=None, span=None, moments=None
            )
        frames = self._frames(video, tuple(times), file_stamp(video)) if video and times else None
        return draw_strip(frames, prediction, record)


def is_still(prediction: Prediction) -> bool:
    """Say whether all clips are one frame, so that their times and scores tell nothing."""
    times = prediction.clip_times or ()
    return len(times) > 1 and len(set(map(tuple, times))) == 1


def picture_path(folder: str | Path, number: int) -> Path:
    """Name a picture by its question's place. An id is the user's text, and is never a path."""
    return Path(folder, f"{number:05d}.png")


def pictures_in(folder: str | Path) -> list[Path]:
    """Return the first file that pictures could replace, as in a folder of frames, if any."""
    return [file for file in Path(folder).glob("*.png") if file.stem.isdecimal()][:1]


def save_picture(picture: Image.Image, path: Path) -> None:
    with atomic_write(path) as file:
        picture.save(file, "PNG", compress_level=3)

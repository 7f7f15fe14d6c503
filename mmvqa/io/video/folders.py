"""A folder of images as a video: of one frame a second, or of the rate in its parent's name."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.io.video.packets import check_size, unreadable
from mmvqa.io.video_finder import IMAGE_SUFFIXES, TASK_FOLDERS
from mmvqa.progress import progress

_MANY_IMAGES = 1000
# As MMAction2 and denseflow name optical flow, which they write beside the frames.
_FLOW, _SHORT_FLOW = re.compile(r"flow(?:_[xy])?_\d+"), re.compile(r"([xy])_\d+")
_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?")
# Without "frames", a rate in a name may be that of the videos which the frames were taken from.
_RATE = re.compile(r"frames?[_-](?:fps[_-]?(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?)[_-]?fps)", re.IGNORECASE)
_FOLDERS_ABOVE = 2


def _rate_in(names: Iterable[str]) -> float | None:
    rates = (float(match[1] or match[2]) for match in filter(None, map(_RATE.search, names)))
    return next(filter(None, rates), None)


def stated_rate(folder: Path) -> float | None:
    """Return the frames a second that a folder above states, as MVBench's frames_fps3_hq does."""
    paths = Path(os.path.normpath(folder.absolute())), folder.resolve()
    return _rate_in(above.name for path in paths for above in path.parents[:_FOLDERS_ABOVE])


def refuse_wrong_rates(records: Iterable[Record], videos: Mapping[str, Path | None]) -> None:
    """Stop if a task's frames were moved out of the folder whose name gives their rate."""
    folders = {task: f for f, tasks in TASK_FOLDERS.items() if _rate_in([f]) for task in tasks}
    for record in records:
        if record.task in folders and (path := videos.get(record.video)) and path.is_dir():
            rate, found = _rate_in([folder := folders[record.task]]), stated_rate(path) or 1
            if rate != found:
                raise UserError(
                    f"The task {record.task} has {rate:g} frames a second, but {path} would be "
                    f"read at {found:g}. Keep its folders of frames in one named "
                    f"{Path(folder).name}, as they are downloaded."
                )


def by_counter(file: Path) -> str:
    """Sorts 2.jpg before 10.jpg."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name)


def _by_decimal(file: Path) -> tuple[str, str]:
    return _NUMBER.sub(lambda match: f"{match[1]:0>20}.{match[2] or '':0<20}", file.stem), file.name


def images_in(folder: Path) -> list[Path]:
    """A TIFF beside other images is taken for a mask or the like, and not for a frame."""
    files = (file for file in folder.iterdir() if not file.name.startswith("."))
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    return [file for file in images if not file.suffix.lower().startswith(".tif")] or images


def frame_files(folder: Path) -> list[Path]:
    """Return a folder's frames in the order of their numbers."""
    images = images_in(folder)
    if not (files := _without_flow(images)):
        raise unreadable(folder, "it has only optical flow" if images else "it has no frames")
    return sorted(files, key=_by_decimal) if _has_decimals(files) else sorted(files, key=by_counter)


def _without_flow(images: list[Path]) -> list[Path]:
    axes = {match[1] for file in images if (match := _SHORT_FLOW.fullmatch(file.stem))}
    flows = (_FLOW, _SHORT_FLOW) if len(axes) == 2 else (_FLOW,)
    return [file for file in images if not any(flow.fullmatch(file.stem) for flow in flows)]


def _has_decimals(files: list[Path]) -> bool:
    """Tell 0.25 and 0.5, which are seconds, from names that count: 3.9, 3.10 or cam0.9, cam0.11."""
    found = [parts for file in files for parts in re.findall(r"([^\W\d_]?)(\d+)\.(\d+)", file.stem)]
    if not found or any(len(after) > 1 and after.endswith("0") for _, _, after in found):
        return False
    return len({whole for _, whole, _ in found}) > 1 or not any(letter for letter, _, _ in found)


def has_16_bits(image: Image.Image) -> bool:
    """Pillow reduces colour images itself, but would clip a grey one to white."""
    return image.mode.startswith("I")


def read_image(file: Path) -> Image.Image:
    try:
        with Image.open(file) as opened:
            check_size(file.parent, *opened.size)
            if opened.mode == "F":
                raise unreadable(
                    file.parent, f"{file.name} holds floats. Save it with 8 or 16 bits"
                )
            image = ImageOps.exif_transpose(opened)
            if has_16_bits(image):
                image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
            return image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise unreadable(file.parent, f"{file.name} is no readable image") from error


def scan_folder(path: Path) -> np.ndarray:
    files = frame_files(path)
    shown = len(files) if len(files) >= _MANY_IMAGES else 0
    with progress(f"Reading {path.name}", shown, transient=True) as show:
        for done, file in enumerate(files, 1):
            read_image(file)
            show(done)
    return np.arange(len(files) + 1.0) / (stated_rate(path) or 1)

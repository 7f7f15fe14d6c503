"""The videos and tracks of text that some paths hold."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.files import files_under
from mmvqa.io.records import Record
from mmvqa.io.subtitles import SUBTITLE_SUFFIXES, SubtitleFinder
from mmvqa.io.video.folders import images_in
from mmvqa.io.video_finder import videos_below
from mmvqa.messages import printable

# A JSON file beside a video is seldom its subtitles.
_BESIDE = SUBTITLE_SUFFIXES - {".json"}


@dataclass(frozen=True)
class Recording:
    """A video file or a folder of frames, the file that holds its text, or both."""

    video: Path | None
    text: Path | None

    @property
    def path(self) -> Path:
        return self.video or self.text or Path()


def _videos_in(folder: Path) -> list[Path]:
    found = videos_below(folder)
    # Pictures beside videos are their covers, and no frames.
    holding = {video.parent for video in found if not video.is_dir()}
    found = [video for video in found if video not in holding]
    return found or [folder] * bool(images_in(folder))


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
            raise UserError(f"{printable(path, 1000)} is no file or folder.")
        if not path.is_dir():
            yield path
            continue
        found = _videos_in(path) + [f for f in files_under(path) if f.suffix.lower() in _BESIDE]
        if not found:
            raise UserError(f"{printable(path, 1000)} holds no videos, frames or subtitles.")
        yield from found


def recordings_in(
    paths: Sequence[Path], subtitles: Path | None, outputs: Iterable[Path] = ()
) -> list[Recording]:
    """Return each video once, with its subtitles, and each file of subtitles that has no video.

    Args:
        paths: Videos, files of subtitles, and folders of these.
        subtitles: As for ``--subtitles``. By default a video's are beside it, or in it.
        outputs: Folders that are written to, and so not searched unless they are named.
    """
    left_out = {folder.resolve() for folder in outputs}
    left_out -= {above for path in paths for above in (path.resolve(), *path.resolve().parents)}
    files: dict[Path, Path] = {}
    for file in _files(paths):
        if left_out.isdisjoint(((real := file.resolve()), *real.parents) if left_out else ()):
            files.setdefault(file.resolve(), file)
    texts = [file for file in files.values() if file.suffix.lower() in SUBTITLE_SUFFIXES]

    @cache
    def beside(folder: Path) -> SubtitleFinder:
        return SubtitleFinder(folder, [f for f in folder.iterdir() if f.suffix.lower() in _BESIDE])

    given, found = subtitles and SubtitleFinder(subtitles), []
    for video in (file for file in files.values() if file.suffix.lower() not in SUBTITLE_SUFFIXES):
        finder = given or beside(video.parent)
        found.append(Recording(video, finder.find(Record("", video.name, ""), video)))
    # Subtitles in a folder of their own, or in a further language, go with a video of their name.
    loose = SubtitleFinder(Path(), texts)
    taken = {file for one in found for file in loose.all_for(one.path)} if texts else set()
    for place, one in enumerate(found if texts and not given else ()):
        if one.text in (None, one.video) and loose.all_for(one.path):
            found[place] = Recording(
                one.video, loose.find(Record("", one.path.name, ""), one.video)
            )
    return found + [Recording(None, text) for text in texts if text not in taken]

"""The videos and tracks of text that some paths hold."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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


class Sidecars:
    """Finds the subtitles that lie beside a video."""

    def __init__(self) -> None:
        self._folders: dict[Path, SubtitleFinder] = {}

    def of(self, video: Path) -> list[Path]:
        if (folder := video.parent) not in self._folders:
            files = sorted(file for file in folder.iterdir() if file.suffix.lower() in _BESIDE)
            self._folders[folder] = SubtitleFinder(folder, files)
        return self._folders[folder].all_for(video)

    def best(self, video: Path) -> Path | None:
        """Prefer no language, then English. With no file, a video may have a track of its own."""
        if not (files := self.of(video)):
            return video if video.is_file() else None
        return min(
            files,
            key=lambda file: (file.stem != video.stem, "en" not in file.stem[len(video.stem) :]),
        )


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

    videos = [file for file in files.values() if file.suffix.lower() not in SUBTITLE_SUFFIXES]
    given, sidecars = subtitles and SubtitleFinder(subtitles), Sidecars()
    own = {file.resolve() for video in videos for file in sidecars.of(video)}
    apart = [text for text in texts if text.resolve() not in own]
    loose, names = SubtitleFinder(Path(), apart), Counter(video.stem for video in videos)
    found = []
    for video in videos:
        record = Record("", video.name, "")
        text = given.find(record, video) if given else sidecars.best(video)
        # Subtitles in a folder of their own go with the only video of their name.
        if (
            text in (None, video)
            and names[video.stem] == 1
            and len(named := loose.all_for(video)) == 1
        ):
            text = named[0]
        found.append(Recording(video, text))
    taken = {one.text.resolve() for one in found if one.text and one.text != one.video}
    return found + [Recording(None, text) for text in apart if text.resolve() not in taken]

"""The files that the next steps read. Only those that a command names are written."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from mmvqa.audit.next_steps.words import annotation_flags, flags
from mmvqa.config.splits import Split
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.records import Record, record_line
from mmvqa.io.video_finder import VideoFinder, find_mapping

FOLDER = "next"


@dataclass(frozen=True)
class QuestionFile:
    """An annotation file, the folder of its videos, and the settings to read it with."""

    ann: Path
    videos: Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        return flags(ann=self.ann, videos=self.videos) + (annotation_flags(self.settings) or [])


def _lines(records: Iterable[Record]) -> str:
    return "".join(f"{record_line(record)}\n" for record in records)


class Files:
    """Names and writes files below the audit's folder, and never over one of its inputs.

    Args:
        out: The audit's folder.
        videos: The folder that its videos were looked for in, if any.
        inputs: What the audit has read.
    """

    def __init__(self, out: Path, videos: Path | None, inputs: Iterable[Any]) -> None:
        self.out, self._videos = out, videos
        self._taken = {os.path.realpath(path) for path in inputs if path}
        self._paths: dict[tuple[str, ...], Path] = {}
        self._finders: dict[tuple[Path, Path | None], VideoFinder] = {}
        self._written: set[Path] = set()

    def path(self, name: str, suffix: str, folder: str = FOLDER) -> Path:
        """Return a path that no other name gets. A name may be any text."""
        if (key := (name, suffix, folder)) not in self._paths:
            stem = re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-")[:80] or "model"
            paths = (self.out / folder / (stem + f"-{n}" * (n > 1) + suffix) for n in count(1))
            self._paths[key] = next(p for p in paths if os.path.realpath(p) not in self._taken)
            self._taken.add(os.path.realpath(self._paths[key]))
        return self._paths[key]

    def write(self, name: str, suffix: str, text: str) -> Path:
        if (path := self.path(name, suffix)) not in self._written:
            with atomic_write(path) as file:
                file.write(text.encode())
            self._written.add(path)
        return path

    def answers(self, name: str, records: Sequence[Record], found: Sequence[Prediction]) -> Path:
        """Write a dump. Unlike a log that is matched by its rows' order, it suits any subset."""
        if (path := self.path(name, ".answers.jsonl")) not in self._written:
            write_dump(path, [dump_row(*pair) for pair in zip(found, records, strict=True)])
            self._written.add(path)
        return path

    def _finds(self, split: Split, ann_folder: Path, folder: Path) -> bool:
        """Say whether ``--videos`` would lead each question to the file that the audit read."""
        with suppress(UserError):
            if (
                key := (folder, find_mapping(ann_folder, folder, folder.parent))
            ) not in self._finders:
                self._finders[key] = VideoFinder(*key)
            find = self._finders[key].find
            return all(
                (found := find(video)) and path and found.samefile(path)
                for video, path in split.videos.items()
            )
        return False

    def questions(
        self, name: str, split: Split, reads_videos: bool, file: QuestionFile | None = None
    ) -> QuestionFile:
        """Return a file of these questions, in which their videos are found if they are read.

        Args:
            name: What to call a new file.
            split: The questions.
            reads_videos: Whether the videos' files are needed, and not just their ids.
            file: One that holds them already. It is used if it will do.
        """
        folder = self._videos
        if file and annotation_flags(file.settings) is None:
            file = None
        if not (reads_videos and folder and all(split.videos.values())):
            return file or QuestionFile(self.write(name, ".jsonl", _lines(split.records)))
        if file and self._finds(split, file.ann.parent, folder):
            return replace(file, videos=folder)
        if self._finds(split, self.out / FOLDER, folder):
            return QuestionFile(self.write(name, ".jsonl", _lines(split.records)), folder)
        # A dataset can find its videos by means that a bare file lacks, so each gets its path.
        return self.with_paths(name, split, reads_videos)

    def with_paths(self, name: str, split: Split, reads_videos: bool) -> QuestionFile:
        """Write questions that name their videos by path or, if those are not read, by id."""
        if not (reads_videos and (folder := self._videos)):
            return QuestionFile(self.write(name, ".jsonl", _lines(split.records)))
        paths = {
            v: Path(os.path.normpath(Path(p or "").absolute())) for v, p in split.videos.items()
        }
        root = Path(os.path.normpath(folder.absolute()))
        if not all(path.is_relative_to(root) for path in paths.values()):
            folder = root = Path(os.path.commonpath([path.parent for path in paths.values()]))
        records = (
            replace(record, video=paths[record.video].relative_to(root).as_posix())
            for record in split.records
        )
        return QuestionFile(self.write(f"{name}-by-path", ".jsonl", _lines(records)), folder)

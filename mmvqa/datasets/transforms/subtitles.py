"""A video's subtitles, for a model that reads them."""

import math
import warnings
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from mmvqa.io.files import file_stamp
from mmvqa.io.records import Record
from mmvqa.io.subtitles import Cue, SubtitleFinder, read_subtitles
from mmvqa.messages import printable
from mmvqa.registry import TRANSFORMS

_WARNINGS = 5


@TRANSFORMS.register_module()
class LoadSubtitles:
    """Adds ``subtitles``: the cues that are shown during the clips, on the video's clock.

    Args:
        path: As for ``--subtitles``.
    """

    def __init__(self, path: str) -> None:
        self.finder, self.lacking = SubtitleFinder(path), set[str]()
        self._read: LRUCache[object, list[Cue]] = LRUCache(16)

    def cues(self, record: Record, video: str | Path | None) -> list[Cue]:
        """Return all of a video's cues."""
        if (file := self.finder.find(record, video)) is None:
            return []
        if (key := (file, file_stamp(file))) not in self._read:
            self._read[key] = read_subtitles(file)
        shift = record.subtitle_offset
        return [Cue(start - shift, end - shift, text) for start, end, text in self._read[key]]

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        record, times = results["record"], results.get("clip_times")
        cues = self.cues(record, results.get("filename"))
        if not cues and record.video not in self.lacking and len(self.lacking) < _WARNINGS:
            self.lacking.add(record.video)
            video = printable(record.video, 1000)
            warnings.warn(f"{video} has no subtitles, so only its frames are read.", stacklevel=2)
        start, end = (0, math.inf) if times is None else (times.min(), times.max())
        results["subtitles"] = [cue for cue in cues if cue.start < end and cue.end >= start]
        return results

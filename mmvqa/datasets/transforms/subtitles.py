"""A video's subtitles and speech, to search and for a model to read."""

import warnings
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from mmvqa.features.speech import SPEECH_MODEL, Transcriber
from mmvqa.io.files import file_stamp
from mmvqa.io.records import Record
from mmvqa.io.subtitles import Cue, SubtitleFinder, read_subtitles, shifted
from mmvqa.messages import printable
from mmvqa.registry import TRANSFORMS

_WARNINGS = 5


class _LoadText:
    """Adds a track of cues to ``text_tracks``, and to the ``subtitles`` that a model reads."""

    kind: str

    def __init__(self) -> None:
        self.lacking = set[str]()
        self._read: LRUCache[object, list[Cue]] = LRUCache(16)

    def cues(self, record: Record, video: str | Path | None) -> list[Cue]:
        """Return all of a video's cues, on its own clock."""
        raise NotImplementedError

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        record = results["record"]
        cues = self.cues(record, results.get("filename"))
        if not cues and record.video not in self.lacking and len(self.lacking) < _WARNINGS:
            self.lacking.add(record.video)
            warnings.warn(f"{printable(record.video, 1000)} has no {self.kind}.", stacklevel=2)
        results["subtitles"] = sorted({*results.get("subtitles", ()), *cues})
        results["text_tracks"] = [*results.get("text_tracks", ()), cues]
        return results


@TRANSFORMS.register_module()
class LoadSubtitles(_LoadText):
    """Adds a video's subtitles or captions.

    Args:
        path: As for ``--subtitles``.
    """

    kind = "subtitles"

    def __init__(self, path: str) -> None:
        super().__init__()
        self.finder = SubtitleFinder(path)

    def cues(self, record: Record, video: str | Path | None) -> list[Cue]:
        if (file := self.finder.find(record, video)) is None:
            return []
        if (key := (file, file_stamp(file))) not in self._read:
            self._read[key] = read_subtitles(file)
        return shifted(self._read[key], record.subtitle_offset)


@TRANSFORMS.register_module()
class LoadSpeech(_LoadText):
    """Adds what is said in a video, as ``--transcribe`` does.

    Args:
        model: As for ``--speech-model``.
    """

    kind = "speech"

    def __init__(self, model: str = SPEECH_MODEL) -> None:
        super().__init__()
        self.transcriber = Transcriber(model)

    def cues(self, record: Record, video: str | Path | None) -> list[Cue]:
        if video is None:
            return []
        if (key := (video, file_stamp(Path(video)))) not in self._read:
            self._read[key] = self.transcriber.cues(Path(video))
        return self._read[key]

"""Searching an uploaded video, with the served model's own encoders, subtitles and speech."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from mmvqa.app.limits import check_length
from mmvqa.app.uploads import Upload
from mmvqa.datasets.transforms.frames import SearchFrames
from mmvqa.datasets.transforms.subtitles import LoadSpeech, LoadSubtitles
from mmvqa.errors import UserError
from mmvqa.evidence import IMAGE_MODEL
from mmvqa.evidence.readout import shortened
from mmvqa.features.index import FrameIndex
from mmvqa.features.search import VideoSearch
from mmvqa.inference.finding import Finder
from mmvqa.inference.inferencer import VideoQAInferencer
from mmvqa.inference.questions import checked_text
from mmvqa.inference.recordings import Recording
from mmvqa.io.records import Record
from mmvqa.io.subtitles import SubtitleFinder
from mmvqa.messages import printable


def checked_search(text: str) -> str:
    check_length(text, "The text to find")
    return checked_text(text, "The text to find")


def about(video: Upload | str, record: Record) -> Record:
    """Give a question its video, or id. An upload has the subtitles of its sender's name for it."""
    if isinstance(video, str):
        return replace(record, video=video)
    return replace(record, video=str(video.path), subtitle_file=video.name)


class UploadSearch:
    """Only a job in the model's queue may index or search, since the model shares its encoders."""

    def __init__(self, ask: VideoQAInferencer) -> None:
        self._ask, steps = ask, {type(step): step for step in ask.pipeline.transforms}
        self._subtitles, self._speech = steps.get(LoadSubtitles), steps.get(LoadSpeech)
        self._of_model: VideoSearch | None = getattr(steps.get(SearchFrames), "search", None)
        if self._subtitles and (file := self._subtitles.finder.path).is_file():
            # Or it would be taken for the subtitles of whichever video came first.
            self._subtitles.finder = SubtitleFinder(file.parent, [file])

    @property
    def is_used_to_answer(self) -> bool:
        return bool(self._of_model or self._subtitles or self._speech)

    @property
    def hears(self) -> bool:
        return self._speech is not None

    @cached_property
    def _search(self) -> VideoSearch:
        if self._of_model:
            return self._of_model
        device = self._ask.model.data_preprocessor.device
        return VideoSearch(IMAGE_MODEL, dtype=None, device=device)

    def _frames(self) -> FrameIndex:
        try:
            return self._search.frames
        except UserError as error:
            raise UserError(
                f"The server cannot search, since it cannot load an image-text model. {error}"
            ) from error

    def read_text(self, upload: Upload) -> list[str]:
        """Read or hear the tracks of text that the model takes, and say which the video lacks."""
        record = about(upload, Record("", "", ""))
        steps = filter(None, (self._subtitles, self._speech))
        lacking = (step.kind for step in steps if not step.cues(record, record.video))
        return [f"{printable(upload.name)} has no {kind}." for kind in lacking]

    def prepare(self, upload: Upload) -> list[str]:
        """Do now what the first question would wait for, and return what its user should know."""
        if self._of_model:
            for fault in self._frames().build([upload.path]).values():
                raise UserError(fault)
        return self.read_text(upload)

    def find(self, upload: Upload, text: str, top: int) -> list[dict[str, Any]]:
        """Return the best moments, with the fields that ``mmvqa find`` gives them."""
        self._frames()
        record, file = about(upload, Record("", "", "")), upload.path
        if self._subtitles:
            file = self._subtitles.finder.find(record, record.video)
        finder = Finder(self._search, self._speech and self._speech.transcriber)
        return [
            dict(zip(("start", "end", "score"), one.hit.moment, strict=True))
            | {"video": upload.name, "quotes": shortened(one.hit.quotes), "note": one.note}
            for one in finder.find(text, [Recording(upload.path, file)], top)
        ]

"""What the page and the service share: one model, its queue, and a folder for uploads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mmvqa.app.gate import Gate
from mmvqa.app.limits import check_length
from mmvqa.app.searching import UploadSearch, about
from mmvqa.app.uploads import KeptUploads, Upload
from mmvqa.app.worker import Worker
from mmvqa.errors import UserError
from mmvqa.inference.inferencer import BATCH_SIZE, VideoQAInferencer
from mmvqa.inference.questions import as_records
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import MAX_OPTIONS, Record
from mmvqa.io.video.traits import inspect_video


def video_notes(upload: Upload) -> list[str]:
    """Say what is amiss with a video, or raise a UserError if it is none."""
    note = inspect_video(upload.path).note
    return [upload.renamed(f"{upload.path} {note}.")] if note else []


@dataclass(frozen=True)
class Host:
    """A served model.

    Attributes:
        ask: The model. Only a job of ``answers`` may run it.
        gate: The limits, and the token.
        folder: Where uploads go.
        answers: The model's queue.
        previews: Another, so that a long video's preview or clip holds up no answer.
        thumbnails: A third, so that they wait for neither.
        kept: The videos of open pages.
    """

    ask: VideoQAInferencer
    gate: Gate
    folder: Path
    answers: Worker = field(default_factory=Worker)
    previews: Worker = field(default_factory=Worker)
    thumbnails: Worker = field(default_factory=Worker)
    kept: KeptUploads = field(default_factory=KeptUploads)

    @cached_property
    def search(self) -> UploadSearch:
        return UploadSearch(self.ask)

    @property
    def workers(self) -> tuple[Worker, ...]:
        return self.answers, self.previews, self.thumbnails

    @property
    def by_id(self) -> bool:
        """Whether the model reads precomputed features, and so takes an id in place of a file."""
        return bool(self.ask.loaded.feature_files)

    def records(self, questions: Sequence[str], options: Any, window: Any = None) -> list[Record]:
        """Check a request's questions, before any time is spent on its video."""
        if len(questions) > (most := self.gate.limits.questions):
            raise UserError(f"{len(questions)} questions are more than the limit of {most}.")
        records = as_records("", questions, options, self.ask.loaded.takes_options, window)
        for record in records:
            if len(choices := record.options or ()) > MAX_OPTIONS:
                raise UserError(f"{len(choices)} options are more than the limit of {MAX_OPTIONS}.")
            check_length(max(record.question, *choices, "", key=len), "A question or an option")
        return records

    def predict(self, video: Upload | str, records: Sequence[Record]) -> list[Prediction]:
        """Answer as ``mmvqa ask`` does. Its warnings would go to the terminal, not the sender."""
        batches = self.ask.preprocess([about(video, asked) for asked in records], BATCH_SIZE)
        return [sample.prediction for batch in batches for sample in self.ask.forward(batch)]

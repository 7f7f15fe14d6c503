"""The questions that a next step runs on."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mmvqa.audit.data.splits import AuditData, shared_settings
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.right_place import right_letter
from mmvqa.audit.next_steps.files import Files, QuestionFile
from mmvqa.audit.probing.models import reads_videos
from mmvqa.audit.report.phrases import many
from mmvqa.audit.settings import HARD, Settings
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.splits import Split
from mmvqa.errors import UserError
from mmvqa.io.annotations.split import shuffled_videos
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.records import Record

# With fewer videos, other questions are no better to fit on than the audited ones.
_ENOUGH_VIDEOS = 30
VIDEOS_TO_REPAIR = 5
"""A repair is judged on held-out videos, which takes this many."""


@dataclass(frozen=True)
class QuestionSet:
    """Questions, what a file of them is named and a sentence calls them, and their file if any."""

    name: str
    label: str
    split: Split
    file: QuestionFile | None = None

    def written(self, files: Files, needs_videos: bool) -> QuestionFile:
        return files.questions(self.name, self.split, needs_videos, self.file)


def _split(split: Split, records: list[Record]) -> Split:
    return Split(split.name, records, {r.video: split.videos[r.video] for r in records})


def _forms(split: Split) -> set[bool]:
    return {bool(record.options) for record in split.records}


@dataclass
class QuestionSets:
    """The audit's questions, and parts of them.

    Attributes:
        whole: The audited split, before ``--limit`` and failures left any out.
    """

    data: AuditData
    whole: Split
    figures: Measurements
    settings: Settings
    out: Path

    @property
    def everything(self) -> QuestionSet:
        ann, file = self.settings.ann, None
        if ann and not self.settings.data_root:
            file = QuestionFile(ann, settings=self.settings.ann_options)
        return QuestionSet("all-questions", "all the questions", self.whole, file)

    @property
    def audited(self) -> QuestionSet:
        is_whole = len(self.data.audited.records) == len(self.whole.records)
        file = self.everything.file if is_whole else None
        return QuestionSet("questions", "the audited questions", self.data.audited, file)

    def _among(self, name: str, ids: Collection[str], which: str) -> QuestionSet:
        records = [record for record in self.data.audited.records if record.id in ids]
        label = f"the {many(len(records), 'question')} {which}"
        return QuestionSet(name, label, _split(self.data.audited, records))

    def hard(self, kind: str | None = None) -> QuestionSet:
        """Return where this kind of shortcut misleads, or else where a blind model is wrong."""
        if kind and (ids := self.figures.misleading.get(kind)):
            which = f"where the {kind} points to a wrong answer"
            return self._among(f"misled-by-{kind}", set(ids), which)
        if not self.figures.hard:
            return self.audited
        found = self._among("hard", set(self.figures.hard), "that a blind model gets wrong")
        return replace(found, file=QuestionFile(self.out / HARD))

    @property
    def untimed(self) -> QuestionSet | None:
        ids = set(self.figures.untimed)
        return self._among("no-time-words", ids, "without time words") if ids else None

    @property
    def unseen(self) -> QuestionSet | None:
        seen = set(self.figures.copies.in_training)
        ids = {record.id for record in self.data.audited.records if record.video not in seen}
        return self._among("unseen", ids, "about the other videos") if ids else None

    @property
    def by_place(self) -> QuestionSet:
        """The audited questions, with the right option's place as their type."""
        records = [
            replace(record, type=(letter := right_letter(record)) and f"{letter} is right")
            for record in self.data.audited.records
        ]
        return QuestionSet("by-place", "the audited questions", _split(self.data.audited, records))

    @property
    def training(self) -> QuestionSet | None:
        if self.data.training is None:
            return None
        ann, file = self.settings.train_ann, None
        if ann:
            file = QuestionFile(ann, settings=shared_settings(self.settings.ann_options))
        return QuestionSet("train", "the training questions", self.data.training, file)

    @cached_property
    def _validation(self) -> QuestionSet | None:
        with suppress(UserError):
            if self.data.saved:
                return QuestionSet("val", "the validation questions", self.data.saved.read("val"))
        return None

    def is_usable(self, found: QuestionSet, model: LoadedModel) -> bool:
        """Say whether there are enough of them, like the audited ones and about other videos."""
        split, audited = found.split, self.data.audited
        if reads_videos(model):
            has_videos = all(split.videos.values())
        else:
            features = FeatureFiles(model.feature_files)
            has_videos = all(video in features for video in split.videos)
        return (
            has_videos
            and len(split.videos) >= max(min(_ENOUGH_VIDEOS, len(audited.videos)), VIDEOS_TO_REPAIR)
            and _forms(split) == _forms(audited)
            and all(record.answer is not None for record in split.records)
            and split.videos.keys().isdisjoint(audited.videos)
        )

    def _others(self, model: LoadedModel) -> Iterator[QuestionSet | None]:
        """A trained model is too sure of its training questions to be fitted on them."""
        training = self.training if model.is_zero_shot else None
        yield training if self.settings.train_ann else None
        yield self._validation
        yield training

    def to_fit(self, model: LoadedModel) -> QuestionSet | None:
        """Return questions to fit a repair on, other than the audited ones, if any suit."""
        usable = (other for other in self._others(model) if other and self.is_usable(other, model))
        if (found := next(usable, None)) is None or self.settings.limit is None:
            return found
        if (limit := max(self.settings.limit, _ENOUGH_VIDEOS)) >= len(found.split.videos):
            return found
        kept = set(shuffled_videos(found.split.videos, 0)[:limit])
        records = [record for record in found.split.records if record.video in kept]
        label = f"a sample of {found.label}"
        return QuestionSet(f"{found.name}-sample", label, _split(found.split, records))

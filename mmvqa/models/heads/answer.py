"""The answer head owns the task. Each gives logits ``[B, C]``, so every loss works on all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.messages import listing
from mmvqa.models.backbones import Fused
from mmvqa.models.derived import DerivedModule, carry_rows, require_derived
from mmvqa.registry import MODELS
from mmvqa.structures import AnswerVocabulary, VQABatch


def _hidden_layer(in_channels: int, channels: int | None) -> nn.Module:
    if channels is None:
        return nn.Identity()
    return nn.Sequential(nn.Linear(in_channels, channels), nn.LayerNorm(channels), nn.GELU())


class AnswerHead(DerivedModule, ABC):
    """Turns pooled states into answer logits.

    Attributes:
        reads_options: Whether the backbone reads one ``question [SEP] option`` text per option,
            instead of the bare question.
        is_pretrained: Whether it answers through a pretrained backbone, with no weights of its own.
    """

    reads_options: ClassVar[bool] = False
    is_pretrained: ClassVar[bool] = False

    @abstractmethod
    def forward(self, pooled: Tensor) -> Tensor:
        """Map ``[B, O, D]`` to ``[B, C]``. O is 1 unless the head reads options."""

    @abstractmethod
    def candidates(self, record: Record) -> Sequence[str]:
        """Return the text of each class."""

    @abstractmethod
    def label(self, record: Record) -> int | None:
        """Return the right class, or None if the answer is unknown or is no candidate."""

    def read(self, states: Tensor, fused: Fused) -> Tensor:
        """Do as ``forward`` does, for a head that also needs the fusion behind the states."""
        return self(states)

    def candidates_in(self, batch: VQABatch, records: Sequence[Record]) -> list[Sequence[str]]:
        """Return each sample's ``candidates``, for a head whose classes depend on the batch."""
        return list(map(self.candidates, records))

    def written(self, batch: VQABatch, records: Sequence[Record]) -> list[Prediction]:
        """Return the predictions of a head that has written its answers, and so ranks none."""
        return []

    def second_head(self, config: dict[str, Any]) -> "AnswerHead":
        """Return a new head over the same classes, given this one's config."""
        return MODELS.build(config)


@MODELS.register_module()
class OpenEndedHead(AnswerHead):
    """Classifies over the training answers.

    Args:
        in_channels: The backbone's width.
        answers: The vocabulary. ``prepare_config`` fills it in.
        min_count: Leave out answers that are rarer than this in training.
        max_answers: Keep only this many of the commonest answers.
        hidden_channels: Put a hidden layer of this width before the classifier.
        merge_answers: Make one class of spellings such as "man" and "A man.", or "2" and "two".
    """

    derived = ("answers",)

    def __init__(
        self,
        in_channels: int,
        answers: Sequence[str] | None = None,
        min_count: int = 1,
        max_answers: int | None = None,
        hidden_channels: int | None = None,
        merge_answers: bool = False,
    ) -> None:
        super().__init__()
        self.vocabulary = AnswerVocabulary(require_derived(answers, self, "answers"), merge_answers)
        self.hidden = _hidden_layer(in_channels, hidden_channels)
        self.classifier = nn.Linear(hidden_channels or in_channels, len(self.vocabulary))

    @classmethod
    def derive(cls, records: Sequence[Record], settings: Mapping[str, Any]) -> dict[str, Any]:
        vocabulary = AnswerVocabulary.from_answers(
            (record.answer for record in records if record.answer is not None),
            settings.get("min_count", 1),
            settings.get("max_answers"),
            settings.get("merge_answers", False),
        )
        if not vocabulary:
            raise UserError("No training answer is common enough. Lower model.head.min_count.")
        return {"answers": vocabulary.answers}

    def inherit(self, weights: dict[str, Tensor], settings: Mapping[str, Any]) -> dict[str, Tensor]:
        old = AnswerVocabulary(settings["answers"], settings.get("merge_answers", False))
        rows = [old.index(answer) for answer in self.vocabulary.answers]
        return {
            name: carry_rows(fresh, weights[name], rows)
            for name, fresh in self.classifier.named_parameters("classifier")
        }

    def forward(self, pooled: Tensor) -> Tensor:
        return self.classifier(self.hidden(pooled.squeeze(1)))

    def candidates(self, record: Record) -> Sequence[str]:
        return self.vocabulary.answers

    def label(self, record: Record) -> int | None:
        return None if record.answer is None else self.vocabulary.index(record.answer)


@MODELS.register_module()
class CountHead(OpenEndedHead):
    """Classifies over the counts seen in training, in ascending order."""

    @classmethod
    def derive(cls, records: Sequence[Record], settings: Mapping[str, Any]) -> dict[str, Any]:
        others = [r for r in records if not (r.answer or "").strip().isdecimal()]
        if others:
            raise UserError(
                "CountHead needs whole numbers as answers, and these questions have others:\n"
                f"{listing(f'{r.id}: {r.answer!r}' for r in others)}\n"
                "Fix them, or set model.head.type=mmvqa.OpenEndedHead."
            )
        return {"answers": sorted(super().derive(records, settings)["answers"], key=int)}


@MODELS.register_module()
class MultipleChoiceHead(AnswerHead):
    """Scores each option on its own, so a question can have any number of them.

    Args:
        in_channels: The backbone's width.
        hidden_channels: Put a hidden layer of this width before the score.
    """

    reads_options = True

    def __init__(self, in_channels: int, hidden_channels: int | None = None) -> None:
        super().__init__()
        self.hidden = _hidden_layer(in_channels, hidden_channels)
        # The softmax would cancel a bias.
        self.score = nn.Linear(hidden_channels or in_channels, 1, bias=False)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.score(self.hidden(pooled)).squeeze(-1)

    def candidates(self, record: Record) -> Sequence[str]:
        return options_of(record)

    def label(self, record: Record) -> int | None:
        return record.answer_index


def options_of(record: Record) -> Sequence[str]:
    """Return the options that a multiple-choice model needs."""
    if not record.options:
        raise UserError(
            f"Question {record.id!r} has no options, and this model is multiple-choice. "
            "Give it options, or train with model.head.type=mmvqa.OpenEndedHead."
        )
    return record.options

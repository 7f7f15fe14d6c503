"""From a list of samples to a batch on the device."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor

from mmvqa.io.records import Record
from mmvqa.models.encoders.text import Text
from mmvqa.models.heads.answer import options_of
from mmvqa.structures import Masked, VQABatch
from mmvqa.structures.batch import NO_LABEL


def _video_key(video: str) -> int:
    return int.from_bytes(hashlib.blake2b(video.encode(), digest_size=7).digest())


def option_texts(record: Record) -> list[Text]:
    """Return the ``question [SEP] option`` pairs of a multiple-choice question."""
    return [(record.question, option) for option in options_of(record)]


class VQAPreprocessor(BaseDataPreprocessor):
    """Pads the videos, tokenizes the texts and looks up the labels.

    All the work on strings happens here, so that a method sees tensors only.

    Args:
        tokenize: The text encoder's method of that name.
        label: The answer head's method of that name.
        reads_options: Whether the task is multiple choice.
    """

    def __init__(
        self,
        tokenize: Callable[[Sequence[Text], torch.device], Masked],
        label: Callable[[Record], int | None],
        reads_options: bool,
    ) -> None:
        super().__init__(non_blocking=True)
        self.tokenize, self.label, self.reads_options = tokenize, label, reads_options

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        records = [sample.record for sample in data["data_samples"]]
        labels = [NO_LABEL if label is None else label for label in map(self.label, records)]
        options = answer_mask = None
        if self.reads_options:
            rows = [option_texts(record) for record in records]
            most = max(map(len, rows))
            texts = [text for row in rows for text in row + row[:1] * (most - len(row))]
            options = self.tokenize(texts, self.device)
            answer_mask = torch.arange(most) < torch.tensor([[len(row)] for row in rows])
        batch = VQABatch(
            video=Masked.pad(data["inputs"]).to(self.device),
            video_keys=self.cast_data(torch.tensor([_video_key(r.video) for r in records])),
            question=self.tokenize([record.question for record in records], self.device),
            options=options,
            answer_mask=self.cast_data(answer_mask),
            labels=self.cast_data(torch.tensor(labels)),
        )
        return {"inputs": batch, "data_samples": data["data_samples"]}

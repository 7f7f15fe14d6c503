"""From a list of samples to a batch on the device."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor

from mmvqa.errors import UserError
from mmvqa.io.records import Record, normalize_answer
from mmvqa.models.encoders.text import Text
from mmvqa.models.heads.answer import options_of
from mmvqa.models.matcher_inputs import MatcherInputs
from mmvqa.structures import Masked, VQABatch
from mmvqa.structures.batch import NO_LABEL


def _keys(texts: Iterable[str]) -> torch.Tensor:
    """Return a number for each text, the same in every batch and on every rank."""
    names = (text.encode(errors="surrogatepass") for text in texts)  # Files need not be UTF-8.
    return torch.tensor([int.from_bytes(hashlib.blake2b(n, digest_size=7).digest()) for n in names])


def option_texts(record: Record) -> list[Text]:
    """Return the ``question [SEP] option`` pairs of a multiple-choice question."""
    return [(record.question, option) for option in options_of(record)]


def padded_options(rows: Sequence[Sequence[Any]]) -> tuple[list[Any], torch.Tensor]:
    """Return the ``B * O`` options, padded with each row's first, and the mask ``[B, O]``."""
    most = max(map(len, rows))
    options = [option for row in rows for option in (*row, *[row[0]] * (most - len(row)))]
    return options, torch.arange(most) < torch.tensor([[len(row)] for row in rows])


def answerable(records: Sequence[Record], mask: torch.Tensor) -> torch.Tensor:
    """Also mask the empty options that some benchmarks have, so that none is ever chosen."""
    for row, record in enumerate(records):
        if "" in (options := options_of(record)):
            mask[row, : len(options)] = torch.tensor(list(map(bool, options)))
    return mask


class VQAPreprocessor(BaseDataPreprocessor):
    """Pads the videos, tokenizes the texts and looks up the labels.

    All the work on strings happens here, so that a method sees tensors only.

    Args:
        tokenize: The text encoder's method of that name.
        label: The answer head's method of that name.
        reads_options: Whether the task is multiple choice.
        root_features: Take the signed root of each clip's features, and centre them. That evens
            out a CNN's few large activations, by which a model learns single videos by heart.
        video_noise: In training, shift each video's features along the difference between another
            video of the batch and the batch's mean, by a normal factor of this deviation.
        clip_dropout: In training, leave out each clip at this rate, but never all of a video's.
        blind: Put zeros in place of every video, for a baseline that has the question alone.
    """

    def __init__(
        self,
        tokenize: Callable[[Sequence[Text], torch.device], Masked],
        label: Callable[[Record], int | None],
        reads_options: bool,
        root_features: bool = False,
        video_noise: float = 0.0,
        clip_dropout: float = 0.0,
        blind: bool = False,
    ) -> None:
        super().__init__(non_blocking=True)
        self.tokenize, self.label, self.reads_options = tokenize, label, reads_options
        self.root_features, self.video_noise = root_features, video_noise
        self.clip_dropout, self.blind = clip_dropout, blind
        self.matcher: MatcherInputs | None = None

    def _video(self, clips: Sequence[torch.Tensor], training: bool) -> Masked:
        if len(sizes := {clip.shape[1:] for clip in clips}) > 1:
            raise UserError(
                f"The videos of a batch differ in size: {sorted(map(list, sizes))}. "
                "End the pipeline with a crop, such as mmvqa.CropFrames."
            )
        video = Masked.pad(clips).to(self.device)
        values = video.values.zero_() if self.blind else video.values
        if values.ndim != 3 and (self.root_features or self.video_noise):
            raise UserError("root_features and video_noise are for clip features, not for frames.")
        if self.root_features:
            # Several times quicker on a CPU than sqrt and copysign.
            values = values.abs().clamp_(min=1e-30).rsqrt_().mul_(values)
            values -= values.mean(-1, keepdim=True)
        if training and self.video_noise:
            means = values.sum(1, keepdim=True) / video.mask.sum(1).view(-1, 1, 1)
            factors = self.video_noise * torch.randn_like(means[..., :1])
            values.addcmul_(factors, (means - means.mean(0)).roll(1, 0))
        if training and self.clip_dropout:
            draws = torch.rand(video.mask.shape, device=self.device).masked_fill(~video.mask, -1)
            return Masked(values, draws >= draws.amax(1, keepdim=True).clamp(max=self.clip_dropout))
        return Masked(values, video.mask)

    def labels(self, records: Sequence[Record]) -> torch.Tensor:
        labels = map(self.label, records)
        return torch.tensor([NO_LABEL if label is None else label for label in labels])

    def texts(self, records: Sequence[Record], training: bool) -> dict[str, Any]:
        """Return the batch's ``question``, ``options``, ``answer_mask`` and ``labels``."""
        options = answer_mask = None
        if self.reads_options:
            texts, answer_mask = padded_options([option_texts(record) for record in records])
            options, answer_mask = (
                self.tokenize(texts, self.device),
                answerable(records, answer_mask),
            )
        question = self.tokenize([record.question for record in records], self.device)
        choices = {"options": options, "answer_mask": answer_mask}
        return {"question": question, "labels": self.labels(records), **choices}

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        records = [sample.record for sample in data["data_samples"]]
        answers = (normalize_answer(record.answer or "") for record in records)
        parts = self.texts(records, training) | {
            "video_keys": _keys(record.video for record in records),
            "answer_keys": _keys(answers) if training else None,
        }
        clips, matched = data["inputs"], None
        if self.matcher is not None:
            clips, matched = self.matcher(clips, records, self.device)
        video = self._video(clips, training)
        batch = VQABatch(video=video, matched=matched, **self.cast_data(parts))
        return {"inputs": batch, "data_samples": data["data_samples"]}

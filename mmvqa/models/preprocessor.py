"""From a list of samples to a batch on the device."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.models.encoders.text import Text
from mmvqa.models.heads.answer import options_of
from mmvqa.structures import Masked, VQABatch
from mmvqa.structures.batch import NO_LABEL


def _video_key(video: str) -> int:
    name = video.encode(errors="surrogatepass")  # A file's name need not be UTF-8.
    return int.from_bytes(hashlib.blake2b(name, digest_size=7).digest())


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
        root_features: Take the signed root of each clip's features, and centre them. That evens
            out a CNN's few large activations, by which a model learns single videos by heart.
        video_noise: In training, shift each video's features along the difference between another
            video of the batch and the batch's mean, by a normal factor of this deviation.
        clip_dropout: In training, leave out each clip at this rate, but never all of a video's.
    """

    def __init__(
        self,
        tokenize: Callable[[Sequence[Text], torch.device], Masked],
        label: Callable[[Record], int | None],
        reads_options: bool,
        root_features: bool = False,
        video_noise: float = 0.0,
        clip_dropout: float = 0.0,
    ) -> None:
        super().__init__(non_blocking=True)
        self.tokenize, self.label, self.reads_options = tokenize, label, reads_options
        self.root_features, self.video_noise = root_features, video_noise
        self.clip_dropout = clip_dropout

    def _video(self, clips: Sequence[torch.Tensor], training: bool) -> Masked:
        if len(sizes := {clip.shape[1:] for clip in clips}) > 1:
            raise UserError(
                f"The videos of a batch differ in size: {sorted(map(list, sizes))}. "
                "End the pipeline with a crop, such as mmvqa.CropFrames."
            )
        video = Masked.pad(clips).to(self.device)
        values = video.values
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
            video=self._video(data["inputs"], training),
            video_keys=self.cast_data(torch.tensor([_video_key(r.video) for r in records])),
            question=self.tokenize([record.question for record in records], self.device),
            options=options,
            answer_mask=self.cast_data(answer_mask),
            labels=self.cast_data(torch.tensor(labels)),
        )
        return {"inputs": batch, "data_samples": data["data_samples"]}

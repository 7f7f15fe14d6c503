"""Empirical risk minimisation, which the other methods build on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from mmengine.model import BaseModel
from torch import Tensor

from mmvqa.io.predictions import Prediction
from mmvqa.models.backbones import Backbone, Fused
from mmvqa.models.derived import require_derived
from mmvqa.models.encoders.text import TextEncoder
from mmvqa.models.heads import AnswerHead, Selection
from mmvqa.models.layers.skipping import once_per_video
from mmvqa.models.losses import cross_entropy
from mmvqa.models.losses.classification import possible_logits
from mmvqa.models.methods.readout import read_out
from mmvqa.models.preprocessor import VQAPreprocessor
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch, VQADataSample


@dataclass(frozen=True, slots=True)
class Embedded:
    """A batch after the backbone's two embeddings.

    Attributes:
        clips: ``[B, K, P, D]``.
        text: What ``fuse`` reads: ``[B * O, L, D]``, where O is 1 unless the task has options.
        given: Log-probabilities ``[B, C]`` that the answer's loss adds to the logits, so that the
            model need not learn them.
    """

    clips: Masked
    text: Masked
    given: Tensor | None = None

    def giving(self, more: Tensor) -> "Embedded":
        """Return the same, with more that is given."""
        return replace(self, given=more if self.given is None else self.given + more)


@dataclass(frozen=True, slots=True)
class Output:
    """Answer logits ``[B, C]`` and, for a grounding method, the clips they came from."""

    logits: Tensor
    selection: Selection | None = None


@MODELS.register_module()
class ERM(BaseModel):
    """Cross-entropy on the whole video. A new method overrides ``loss`` and ``infer``.

    Args:
        backbone: The config of a ``Backbone``.
        head: The config of an ``AnswerHead``.
        text_encoder: The config of a ``TextEncoder``. A pretrained backbone has its own.
        video_channels: The width of each feature stream. ``prepare_config`` fills it in.
        data_preprocessor: The optional arguments of ``VQAPreprocessor``.
    """

    needs_answers: ClassVar[bool] = True
    """Whether a multiple-choice question must have an answer in order to be trained on."""

    def __init__(
        self,
        backbone: dict[str, Any],
        head: dict[str, Any],
        text_encoder: dict[str, Any] | None = None,
        video_channels: Sequence[int] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.video_channels = require_derived(video_channels, self, "video_channels")
        widths, settings = {"video_channels": self.video_channels}, data_preprocessor or {}
        if text_encoder is not None:
            self.text_encoder: TextEncoder = MODELS.build(text_encoder)
            widths["text_channels"] = self.text_encoder.out_channels
        self.backbone: Backbone = MODELS.build(backbone | widths)
        self.head: AnswerHead = MODELS.build(head | {"in_channels": self.backbone.out_channels})
        if text_encoder is None:
            self.text_encoder, self.data_preprocessor = self.backbone.text_parts(
                self.head, settings
            )
        else:
            self.data_preprocessor = VQAPreprocessor(
                self.text_encoder.tokenize, self.head.label, self.head.reads_options, **settings
            )

    def init_weights(self) -> None:
        super().init_weights()
        self.backbone.load_pretrained(self.text_encoder)

    def loss(self, batch: VQABatch, embedded: Embedded) -> dict[str, Tensor]:
        """Return the loss terms, whose names hold ``loss``, and any other figures to log."""
        logits = self.infer(batch, embedded).logits
        return {"loss_answer": self.answer_loss(logits, batch, embedded)}

    def answer_loss(self, logits: Tensor, batch: VQABatch, embedded: Embedded) -> Tensor:
        """Return the cross-entropy of answer logits ``[B, C]``."""
        if embedded.given is not None:
            logits = logits + embedded.given
        return cross_entropy(logits, batch.labels, batch.answer_mask)

    def infer(self, batch: VQABatch, embedded: Embedded) -> Output:
        """Answer as at test time."""
        clips = embedded.clips
        return Output(self.answer([clips], [clips.mask.float()], embedded.text)[0])

    def embed(self, batch: VQABatch) -> Embedded:
        text = self.embed_text(batch.question if batch.options is None else batch.options)
        return Embedded(self.embed_video(batch.video), text)

    def embed_video(self, video: Masked) -> Masked:
        clips = once_per_video(self, lambda each: self.backbone.embed_video(each.zeroed()), video)
        return Masked(clips, video.mask)

    def embed_text(self, tokens: Masked) -> Masked:
        return self.backbone.embed_text(self.text_encoder(tokens))

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        """Fuse each of B videos with each of its O texts, to ``B * O`` results."""
        return self.backbone.fuse_versions([clips], [weights], text)

    def pool(self, fused: Fused, shape: tuple[int, int, int]) -> Tensor:
        """Return the states ``[V, B, O, D]`` that the answer head reads.

        ``shape`` is that of the fusions: V versions of B videos, each with O texts.
        """
        return fused.pooled.unflatten(0, shape)

    def answer(
        self, videos: Sequence[Masked], weights: Sequence[Tensor], text: Masked
    ) -> Sequence[Tensor]:
        """Return logits ``[B, C]`` for each version of the batch's videos, in one pass."""
        versions, size = len(videos), len(weights[0])
        fused = self.backbone.fuse_versions(videos, weights, text)
        states = self.pool(fused, (versions, size, len(text.mask) // size))
        return self.head.read(states.flatten(0, 1), fused).chunk(versions)

    def forward(
        self,
        inputs: VQABatch,
        data_samples: list[VQADataSample] | None = None,
        mode: str = "tensor",
    ) -> dict[str, Tensor] | list[VQADataSample] | Tensor:
        """Return the losses, the samples with their predictions, or the logits, by ``mode``."""
        embedded = self.embed(inputs)
        if mode == "loss":
            return self.loss(inputs, embedded)
        output = self.infer(inputs, embedded)
        if mode == "tensor":
            return possible_logits(output.logits, inputs.answer_mask)
        if mode != "predict" or data_samples is None:
            raise ValueError("mode must be 'loss', 'tensor', or 'predict' with data samples.")
        predictions = read_out(data_samples, inputs, self.head, output.logits, output.selection)
        for sample, prediction in zip(data_samples, predictions, strict=True):
            sample.prediction = prediction
        return data_samples

    def predict_from(
        self, data: dict[str, Any], kept: Sequence[Sequence[bool]]
    ) -> list[Prediction]:
        """Answer a dataloader's batch from each video's ``kept`` clips, and select none."""
        batch = self.data_preprocessor(data, False)["inputs"]
        embedded, weights = self.embed(batch), Masked.pad_arrays([np.array(row) for row in kept])
        logits = self.answer(
            [embedded.clips], [weights.values.to(batch.video.mask.device).float()], embedded.text
        )
        return read_out(data["data_samples"], batch, self.head, logits[0])

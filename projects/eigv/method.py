"""Equivariant and Invariant Grounding for Video Question Answering (Li et al., ACM MM 2022)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.heads import GroundingHead
from mmvqa.models.losses import cross_entropy
from mmvqa.models.methods import ERM, Embedded, Output
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch
from projects.eigv.disruptor import info_nce, other_questions, replace_clips
from projects.eigv.intervener import Mix


@MODELS.register_module()
class EIGV(ERM):
    """Learns that the answer changes with the causal scene and the question, and with nothing else.

    Args:
        grounding: The config of a ``GroundingHead``.
        alpha: The causal share of a mixup is drawn from Beta(alpha, alpha).
        negatives: How many disrupted videos each sample gets, and how many other questions.
        contrast_weight: The weight of the contrastive loss.
        temperature: Its temperature.
        **kwargs: The arguments of ``ERM``.
    """

    def __init__(
        self,
        grounding: dict[str, Any],
        alpha: float = 0.1,
        negatives: int = 5,
        contrast_weight: float = 0.0125,
        temperature: float = 0.1,
        **kwargs: Any,
    ) -> None:
        for name, value in dict(alpha=alpha, negatives=negatives, temperature=temperature).items():
            if value <= 0:
                raise UserError(f"model.{name} must be above 0, not {value}.")
        super().__init__(**kwargs)
        self.alpha, self.negatives = float(alpha), negatives
        self.contrast_weight, self.temperature = contrast_weight, temperature
        backbone = self.backbone
        self.grounding: GroundingHead = MODELS.build(
            dict(
                grounding,
                clip_channels=backbone.clip_channels,
                word_channels=backbone.word_channels,
                tokens_per_clip=backbone.tokens_per_clip,
            )
        )
        self.project = nn.Sequential(
            nn.ReLU(), nn.Linear(backbone.out_channels, backbone.out_channels)
        )

    def _question(self, batch: VQABatch, embedded: Embedded) -> Masked:
        return embedded.text if batch.options is None else self.embed_text(batch.question)

    def _states(self, videos: Sequence[Masked], text: Masked) -> Tensor:
        """Read V versions of B whole videos, each with its O texts, to ``[B, V * O, D]``."""
        size = len(videos[0].mask)
        fused = self.backbone.fuse_versions(videos, [video.mask.float() for video in videos], text)
        states = self.pool(fused, (len(videos), size, len(text.mask) // size))
        return states.transpose(0, 1).flatten(1, 2)

    def mixed_answer_loss(self, logits: Tensor, batch: VQABatch, mix: Mix) -> Tensor:
        """Return the cross-entropy against both answers, each by its share of the causal scene.

        The logits are ``[B, C]`` or, with options, ``[B, 2O]``: a sample's own, then its partner's.
        """
        mask, partners = batch.answer_mask, batch.labels[mix.partner]
        if mask is not None:
            partners = torch.where(partners < 0, partners, partners + mask.shape[1])
            mask = torch.cat([mask, mask[mix.partner]], 1)
        original, other = (
            cross_entropy(logits, labels, mask) for labels in (batch.labels, partners)
        )
        return mix.causal * original + (1 - mix.causal) * other

    def loss(self, batch: VQABatch, embedded: Embedded) -> dict[str, Tensor]:
        clips, asked = embedded.clips, self._question(batch, embedded)
        selection = self.grounding(clips, asked)

        # The intervener mixes causal scenes and questions at one ratio, environments at another.
        mix = Mix.draw(len(batch.labels), self.alpha, batch.labels.device)
        video, question = mix.videos(clips, selection.weights), mix.questions(asked)

        # The disruptor grounds the mixture, then replaces its environment, scene or question.
        scene, strangers = self.grounding(video, question).weights, mix.strangers(batch.video_keys)
        positive = replace_clips(video, 1 - scene, clips, strangers)
        negatives = [replace_clips(video, scene, clips, strangers) for _ in range(self.negatives)]
        by_video = self._states([video, positive, *negatives], question)
        by_question = self._states([video], other_questions(question, strangers, self.negatives))
        states = self.project(torch.cat([by_video, by_question], 1))
        contrast = info_nce(states, strangers.any(1), self.temperature)

        if batch.options is None:
            logits = self.head(by_video[:, :1])
        else:
            logits = self.head(self._states([video], mix.both_options(embedded.text)))
        return {
            "loss_answer": self.mixed_answer_loss(logits, batch, mix),
            "loss_contrast": self.contrast_weight * contrast,
            "selected": selection.share(clips.mask),
        }

    def infer(self, batch: VQABatch, embedded: Embedded) -> Output:
        """Answer from the whole video. The selection explains the answer, and has no part in it."""
        selection = self.grounding(embedded.clips, self._question(batch, embedded))
        return Output(super().infer(batch, embedded).logits, selection)

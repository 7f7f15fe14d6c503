"""Confounder queries, which learn shortcuts from swapped pairs. Line numbers are Algorithm 1's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import check_choice
from mmvqa.io.predictions import Prediction
from mmvqa.models.backbones import Fused
from mmvqa.models.heads import ConfounderHead
from mmvqa.models.losses.classification import log_probabilities, possible_logits
from mmvqa.models.methods.erm import ERM, Embedded
from mmvqa.models.methods.igv_sparse import SparseIGV
from mmvqa.models.methods.pairing import pair_up
from mmvqa.models.methods.readout import read_out
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch
from mmvqa.structures.batch import NO_LABEL

_LEAST_DOUBT = 1e-3
_UNLIKELY = 0.1  # It is added to a guess, or a discount would favour the rarest answers of all.


@MODELS.register_module()
class Confounder(ERM):
    """Adjusts each answer by confounders, which learn what a question or a video gives away alone.

    Args:
        confounders: The config of a ``ConfounderHead``.
        confounder_loss: The config of a ``GCELoss``.
        expert_weight: Above 0, train as a product of experts: the answer's loss takes the text
            queries' guess, to this power, as given. The model then has only the rest to learn, and
            answers without the guess. This is not in the paper.
        state: What X̃ is: the backbone's ``"pooled"`` state, or the ``"mean"`` of its tokens.
        guess_from: What h_g reads of each half of the queries: their ``"mean"`` or ``"max"``.
        partners: A sample's partner has an ``"other-video"``, or is ``"any"`` other sample.
        expert_removes: ``"all"`` that the question says about the answer, or only its
            ``"certainty"``. The model then still learns which answers are likely, and in what
            order, but no longer that one of them is sure.
        discount: At test time, divide each answer's probability by the text queries' guess, to
            this power. It favours the answers that the wording does not, and needs no retraining.
        **kwargs: The arguments of ``ERM``.
    """

    def __init__(
        self,
        confounders: dict[str, Any],
        confounder_loss: dict[str, Any],
        expert_weight: float = 0.0,
        state: str = "pooled",
        guess_from: str = "mean",
        partners: str = "other-video",
        expert_removes: str = "all",
        discount: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.expert_weight, self.discount = expert_weight, discount
        if discount and (self.head.reads_options or self.head.is_pretrained):
            raise ValueError("A discount needs a head with its own list of answers.")
        self.expert_removes = check_choice("expert_removes", expert_removes, ("all", "certainty"))
        self.state = check_choice("state", state, ("pooled", "mean"))
        self.guess_from = check_choice("guess_from", guess_from, ("mean", "max"))
        self.partners = check_choice("partners", partners, ("other-video", "any"))
        width, token_width = self.backbone.out_channels, self.backbone.word_channels
        if state == "mean" and width != token_width:
            raise ValueError("state='mean' needs a backbone whose tokens are as wide as its state.")
        if state == "mean" and self.head.is_pretrained:
            raise ValueError("A pretrained model replies from its own states, not from their mean.")
        widths = {"channels": width, "token_channels": token_width}
        self.confounders: ConfounderHead = MODELS.build(confounders | widths)
        self.shortcut_head = self.head.second_head(kwargs["head"] | {"in_channels": width})
        # A pretrained model must start as it was, so there the adjustment starts at 0.
        self.gate = nn.Parameter(torch.zeros(width)) if self.head.is_pretrained else 1.0
        self.confounder_loss = MODELS.build(confounder_loss)

    def pool(self, fused: Fused, shape: tuple[int, int, int]) -> Tensor:
        if self.state == "mean":
            fused = replace(fused, pooled=fused.tokens.mean())
        adjustment = self.gate * self.confounders(fused.tokens, shape)
        return super().pool(fused, shape) + adjustment  # Line 4

    def answer(
        self, videos: Sequence[Masked], weights: Sequence[Tensor], text: Masked
    ) -> Sequence[Tensor]:
        logits = super().answer(videos, weights, text)
        if self.training or not self.discount:
            return logits
        guesses = (self._guess(v, text, w)[0] for v, w in zip(videos, weights, strict=True))
        factors = ((guess.softmax(-1) + _UNLIKELY).log() for guess in guesses)
        return [x - self.discount * factor for x, factor in zip(logits, factors, strict=True)]

    def _guess(
        self, clips: Masked, text: Masked, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the two halves' logits (lines 2, 3, 5 and 6). Options have no video half."""
        # torch 2.9's autocast would keep these casts of f's weights, which have no graph, and
        # reuse them in the answer's pass.
        device = clips.mask.device.type
        uncached = torch.autocast(
            device, enabled=torch.is_autocast_enabled(device), cache_enabled=False
        )
        with torch.no_grad(), uncached:
            fused = self.fuse(clips, clips.mask.float() if weights is None else weights, text)
        half, text_only = len(self.confounders.queries) // 2, self.head.reads_options
        encoded = self.confounders.encode(fused.tokens, half if text_only else None)
        halves = encoded.unflatten(1, (-1, half)).unflatten(0, (len(clips.mask), -1))
        states = halves.mean(3) if self.guess_from == "mean" else halves.amax(3)
        logits = [self.shortcut_head.read(state, fused) for state in states.unbind(2)]
        return logits[0], None if text_only else logits[1]

    def shortcut_logits(self, batch: VQABatch) -> tuple[Tensor, Tensor | None]:
        """Return what the text queries and the video queries guess, each ``[B, C]``.

        The second is None for multiple choice.
        """
        embedded = self.embed(batch)
        return self._guess(embedded.clips, embedded.text)

    def shortcut_guesses(self, data: dict[str, Any]) -> dict[str, list[Prediction]]:
        """Return the same for a dataloader's batch, as predictions."""
        if self.head.is_pretrained and not self.head.reads_options:
            return {}  # The queries choose among a batch's answers, and a test has none.
        batch = self.data_preprocessor(data, False)["inputs"]
        return {
            half: read_out(data["data_samples"], batch, self.head, logits)
            for half, logits in zip(("text", "video"), self.shortcut_logits(batch), strict=True)
            if logits is not None
        }

    def _given(self, logits: Tensor, mask: Tensor | None) -> Tensor:
        """Return the log of the factor that the model need not learn.

        Of a guess p, that is p, or else 1 / (1 - p). The second leaves the model p (1 - p), which
        ranks the answers as p does, and differs from it only where one answer is likely.
        """
        if self.expert_removes == "all":
            return log_probabilities(logits, mask)
        return -(1 - possible_logits(logits, mask).softmax(-1)).clamp(min=_LEAST_DOUBT).log()

    def loss(self, batch: VQABatch, embedded: Embedded) -> dict[str, Tensor]:
        rows = torch.arange(len(batch.labels), device=batch.labels.device)
        partner = pair_up(batch.video_keys if self.partners == "other-video" else rows)
        labels, mask = batch.labels.masked_fill(partner == rows, NO_LABEL), batch.answer_mask

        # Partners are mutual, so X_q and X_v of line 1 are the same pairs: one pass, doubled.
        swapped = Masked(embedded.clips.values.detach()[partner], embedded.clips.mask[partner])
        by_text, by_video = self._guess(swapped, embedded.text)
        terms = {"loss_text": 2 * self.confounder_loss(by_text, labels, mask)}  # Line 8
        if by_video is not None:
            terms["loss_video"] = 2 * self.confounder_loss(by_video, labels[partner])

        if self.expert_weight:  # Without a partner, the guess has seen the sample's own video.
            guess = self._given(by_text.detach(), mask) * (partner != rows).unsqueeze(1)
            embedded = embedded.giving(self.expert_weight * guess)
        return super().loss(batch, embedded) | terms  # Lines 7 and 9


@MODELS.register_module()
class SparseIGVConfounder(Confounder, SparseIGV):
    """``SparseIGV`` picks the clips, and ``Confounder`` adjusts each answer that it asks for.

    It takes the arguments and the hooks of both. The swapped pairs are of whole videos.
    """

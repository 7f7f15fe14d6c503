"""Invariant Grounding for Video Question Answering (Li et al., CVPR 2022)."""

from typing import Any

from torch import Tensor

from mmvqa.models.heads import GroundingHead, Selection
from mmvqa.models.methods.erm import ERM, Embedded, Output
from mmvqa.models.methods.memory_bank import MemoryBank
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch


def intervene(clips: Masked, causal: Tensor, donors: Masked) -> Masked:
    """The scene intervener: keep the causal clips, and take the others from the donors."""
    keep = causal[:, :, None, None]
    return Masked(keep * clips.values + (1 - keep) * donors.values, clips.mask)


def _is_on(loss: object) -> bool:
    return getattr(loss, "loss_weight", 1) != 0


@MODELS.register_module()
class IGV(ERM):
    """Answers from the causal scene alone, and learns that the rest must not matter.

    Args:
        grounding: The config of a ``GroundingHead``.
        complement_loss: The config of the loss on the complement. Its ``loss_weight`` is λ1.
        intervention_loss: The config of the loss on the intervened video, weighted by λ2.
        bank_size: How many clips the memory bank holds, on each rank.
        **kwargs: The arguments of ``ERM``.
    """

    def __init__(
        self,
        grounding: dict[str, Any],
        complement_loss: dict[str, Any],
        intervention_loss: dict[str, Any],
        bank_size: int = 4096,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        widths = self.grounding_widths(MODELS.get(grounding["type"]) or object)
        self.grounding: GroundingHead = MODELS.build(grounding | widths)
        self.complement_loss = MODELS.build(complement_loss)
        self.intervention_loss = MODELS.build(intervention_loss)
        self.memory_bank = MemoryBank(bank_size)

    def grounding_widths(self, kind: type) -> dict[str, Any]:
        """Return the arguments that a grounding head of this class takes from the model."""
        return {
            "clip_channels": self.backbone.clip_channels,
            "word_channels": self.backbone.word_channels,
            "tokens_per_clip": self.backbone.tokens_per_clip,
        }

    def select(self, batch: VQABatch, embedded: Embedded) -> Selection:
        """Split the clips into the causal scene and its complement."""
        return self.grounding(embedded.clips, self.bare_question(batch, embedded))

    def bare_question(self, batch: VQABatch, embedded: Embedded) -> Masked:
        """Return what clips are selected for. Grounding on the right option would leak it."""
        return embedded.text if batch.options is None else self.embed_text(batch.question)

    def invariance_losses(
        self, batch: VQABatch, embedded: Embedded, selection: Selection
    ) -> dict[str, Tensor]:
        """Return equations 11, 12 and 13, whose sum is equation 14. A weight of 0 saves a pass."""
        clips, mask = embedded.clips, batch.answer_mask
        whole, causal = clips.mask.float(), selection.weights
        versions = {"causal": (clips, causal)}
        if _is_on(self.complement_loss):
            versions["complement"] = clips, whole - causal
        if _is_on(self.intervention_loss):
            self.memory_bank.push(batch.video, batch.video_keys)
            donors, has_donor = self.memory_bank.draw(batch.video_keys, causal.shape[1])
            donated = self.embed_video(Masked(donors, clips.mask))
            versions["intervened"] = intervene(clips, causal, donated), whole

        videos, weights = zip(*versions.values(), strict=True)
        on = dict(zip(versions, self.answer(videos, weights, embedded.text), strict=True))
        losses = dict.fromkeys(("loss_complement", "loss_intervention"), whole.new_zeros(()))
        if "complement" in on:
            losses["loss_complement"] = self.complement_loss(on["complement"], mask)
        if "intervened" in on:
            pair = on["causal"], on["intervened"]
            losses["loss_intervention"] = self.intervention_loss(*pair, has_donor, mask)
        return {"loss_answer": self.answer_loss(on["causal"], batch, embedded)} | losses

    def loss(self, batch: VQABatch, embedded: Embedded) -> dict[str, Tensor]:
        selection = self.select(batch, embedded)
        losses = self.invariance_losses(batch, embedded, selection)
        return losses | {"selected": selection.share(embedded.clips.mask)}

    def infer(self, batch: VQABatch, embedded: Embedded) -> Output:
        selection = self.select(batch, embedded)
        (logits,) = self.answer([embedded.clips], [selection.weights], embedded.text)
        return Output(logits, selection)

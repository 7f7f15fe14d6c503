"""IGV, repaired so that the clips it selects are the evidence."""

from typing import Any

from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.models.heads import MatchingHead, OpenEndedHead, Selection, SparseGroundingHead
from mmvqa.models.matcher_inputs import MatcherInputs
from mmvqa.models.methods.erm import Embedded
from mmvqa.models.methods.igv import IGV
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch

_COLOURS = 3
_HEADS = MatchingHead, SparseGroundingHead


@MODELS.register_module()
class SparseIGV(IGV):
    """IGV with a head that learns to match clips to the question.

    Args:
        matching_loss: The config of a ``MatchingLoss``.
        size_loss: The config of a ``SizeLoss``, which a ``MatchingHead`` does not need.
        complement_expert: The config of a ``ComplementExpert``, for a shortcut inside the evidence.
        matcher: The config of an ``ImageTextMatcher``, from whose matches a ``MatchingHead``
            starts. ``prepare_config`` adds its clip vectors to the features, as the last stream.
        **kwargs: The arguments of ``IGV``. ``grounding`` must be a ``MatchingHead`` or a
            ``SparseGroundingHead``.

    Attributes:
        strength: Set by ``GroundingScheduleHook``. It scales the size loss and IGV's two invariance
            losses. At 0, in the warm-up, the backbone sees no clips, since a shortcut that it
            learnt then would stay. Under a ``SparseGroundingHead`` it sees them all.
    """

    grounding: MatchingHead | SparseGroundingHead  # type: ignore[assignment]

    def __init__(
        self,
        matching_loss: dict[str, Any],
        size_loss: dict[str, Any] | None = None,
        complement_expert: dict[str, Any] | None = None,
        matcher: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        inputs = None
        if matcher and kwargs.get("video_channels"):
            *kwargs["video_channels"], width = kwargs["video_channels"]
            inputs = MatcherInputs(matcher, width)
        self._matcher = inputs
        super().__init__(**kwargs)
        if not isinstance(self.grounding, MatchingHead if matcher else _HEADS):
            raise ValueError("SparseIGV needs a MatchingHead as its `grounding`.")
        self.data_preprocessor.matcher = inputs
        self.matching_loss = MODELS.build(matching_loss)
        self.size_loss = size_loss and MODELS.build({"type": "mmvqa.SizeLoss"} | size_loss)
        self.expert, self.strength = None, 1.0
        if complement_expert:
            if not isinstance(self.head, OpenEndedHead):
                raise UserError("The complement expert needs an OpenEndedHead's list of answers.")
            sizes = {"clip_channels": self._clip_channels, "num_answers": len(self.head.vocabulary)}
            self.expert = MODELS.build(complement_expert | sizes)

    @property
    def _reads_features(self) -> bool:
        """Whether a clip comes as one vector. Pixels, and a vision tower's tokens, do not."""
        return list(self.video_channels) != [_COLOURS] and not self.head.is_pretrained

    @property
    def _clip_channels(self) -> int:
        return sum(self.video_channels) if self._reads_features else self.backbone.clip_channels

    def _clip_vectors(self, batch: VQABatch, embedded: Embedded) -> Masked:
        clips = embedded.clips
        return batch.video if self._reads_features else clips.holding(clips.values.mean(2))

    def grounding_widths(self, kind: type) -> dict[str, Any]:
        if not issubclass(kind, MatchingHead):
            return super().grounding_widths(kind)
        widths = self._clip_channels, self.text_encoder.out_channels
        if self._matcher is not None:
            widths = self._matcher.channels, self._matcher.channels
        return {
            "clip_channels": widths[0],
            "word_channels": widths[1],
            "pretrained": self._matcher is not None,
        }

    def _matched(self, batch: VQABatch, embedded: Embedded) -> tuple[Masked, Any]:
        """Return the clips and the bare question, as the head reads them."""
        if isinstance(self.grounding, SparseGroundingHead):
            return embedded.clips, self.bare_question(batch, embedded)
        if batch.matched is not None:  # The video's mask has the clip dropout.
            return embedded.clips.holding(batch.matched[0].values), batch.matched[1]
        return self._clip_vectors(batch, embedded), self.text_encoder(batch.question).mean()

    def select(self, batch: VQABatch, embedded: Embedded) -> Selection:
        return self.grounding(*self._matched(batch, embedded))

    def _match(self, batch: VQABatch, embedded: Embedded) -> tuple[Selection, Tensor]:
        """Return the selection, and the matching loss."""
        matched = self._matched(batch, embedded)
        if isinstance(self.grounding, SparseGroundingHead):
            encoded = self.grounding.encode(*matched)
            selection = self.grounding.choose(*encoded)
        else:  # A clip that noise lets in would teach the backbone its shortcut.
            encoded = self.grounding.encode(*matched, noisy=self.training)
            selection = self.grounding(*matched)
        return selection, self.matching_loss(*encoded, batch.video_keys, batch.answer_keys)

    def loss(self, batch: VQABatch, embedded: Embedded) -> dict[str, Tensor]:
        clips, (selection, matching) = embedded.clips, self._match(batch, embedded)
        terms = {"loss_matching": matching, "selected": selection.share(clips.mask)}
        if self.size_loss:
            terms["loss_size"] = self.strength * self.size_loss(selection.scores, clips.mask)
        if self.expert is not None:
            unselected = clips.mask & (selection.scores <= 0.5)
            rest = Masked(self._clip_vectors(batch, embedded).values, unselected)
            guess, terms["loss_expert"] = self.expert(rest, batch.labels)
            embedded = embedded.giving(guess)
        if self.strength == 0:
            shown = clips.mask & isinstance(self.grounding, SparseGroundingHead)
            (logits,) = self.answer([clips], [shown.float()], embedded.text)
            return {"loss_answer": self.answer_loss(logits, batch, embedded)} | terms
        losses = self.invariance_losses(batch, embedded, selection)
        for name in ("loss_complement", "loss_intervention"):
            losses[name] = self.strength * losses[name]
        return losses | terms

"""IGV's consistency loss, with the intervention on the question and not on the scene."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.models.interventions import Intervention, Version
from mmvqa.models.losses.classification import cross_entropy, mean_where, possible_logits
from mmvqa.models.methods.erm import ERM
from mmvqa.models.pretrained.adapters import without_adapters
from mmvqa.models.pretrained.decoding import padded_tokens
from mmvqa.models.pretrained.packing import stem_length
from mmvqa.models.pretrained.prompts import reply_for
from mmvqa.models.pretrained.reader import question_for, reader_of
from mmvqa.models.tuning.backbone import TunedBackbone
from mmvqa.models.tuning.prompts import Prompts
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch, VQADataSample
from mmvqa.structures.batch import NO_LABEL


@MODELS.register_module()
class Consistency(ERM):
    """Teaches a chat model to choose the same option in every version of a question.

    Each version's distribution over the options is drawn to their geometric mean. A question may
    lack an answer. The mean is then that of the model without its adapters, since a model can
    agree with itself by being unsure of everything. An open question is learnt as under ``ERM``.

    Args:
        intervention: The config of an ``Intervention``, which makes the versions.
        consistency_loss: The config of a ``ConsistencyKLLoss``.
        use_answers: Also learn which option is right, where a question says so.
        **kwargs: The arguments of ``ERM``. The backbone must have ``choice="letter"``.
    """

    needs_answers = False
    backbone: TunedBackbone

    def __init__(
        self,
        intervention: dict[str, Any],
        consistency_loss: dict[str, Any],
        use_answers: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.intervention: Intervention = MODELS.build(intervention)
        self.consistency_loss, self.use_answers = MODELS.build(consistency_loss), use_answers

    def _prompts(self, versions: Sequence[Sequence[Version]], device: torch.device) -> Prompts:
        """Return each question's V prompts, which read their common start once."""
        reader, rows, stems = self.backbone.reader, list[list[int]](), list[tuple[int, int]]()
        for each in versions:
            tokens = [reader.prompt_tokens(question_for(reader, v.record), False) for v in each]
            stems += [(len(rows), stem_length(tokens))] * len(tokens)
            rows += tokens
        padded = padded_tokens(rows, device)
        return Prompts(padded.values, padded.mask, stems=stems)

    def _replies(self, record: Record, version: Version) -> list[list[int]]:
        """Return the reply that names each of the original's options, or else its open answer."""
        reader, shown = self.backbone.reader, version.record.options or ()
        if not record.options:
            return [reader.reply_tokens(record.answer or "", False)]
        order = list(range(len(shown)) if version.order is None else version.order)
        if sorted(order) != list(range(len(record.options))) or len(order) != len(shown):
            raise UserError(f"An intervention must keep every option once, and {order} does not.")
        places = map(order.index, range(len(order)))
        return [reader.reply_tokens(reply_for(shown, place) or "-", True) for place in places]

    def _rate(
        self, batch: VQABatch, records: Sequence[Record], versions: Sequence[Sequence[Version]]
    ) -> Tensor:
        """Return the replies' log-probabilities ``[B * V, O]``."""
        clips, text = self.embed_video(batch.video), self._prompts(versions, batch.labels.device)
        reading: Any = self.fuse(clips, clips.mask.float(), self.embed_text(text))
        pairs = ((record, v) for record, each in zip(records, versions, strict=True) for v in each)
        lists = [self._replies(*pair) for pair in pairs]
        rows = [row for row, each in enumerate(lists) for _ in each]
        replies = [reply for each in lists for reply in each]
        tokens = torch.cat([chosen for _, chosen in reading.decoder.rate(rows, replies)])
        totals = torch.stack([part.sum() for part in tokens.split(list(map(len, replies)))])
        return Masked.pad(totals.split(list(map(len, lists)))).values

    def _losses(self, batch: VQABatch, records: Sequence[Record]) -> dict[str, Tensor]:
        if getattr(reader_of(self), "choice", None) != "letter":
            raise UserError('Consistency trains a chat model with model.backbone.choice="letter".')
        made = [list(self.intervention(record)) for record in records]
        count, device = max(map(len, made)), batch.labels.device
        versions = [each + each[:1] * (count - len(each)) for each in made]
        is_real = torch.tensor(
            [n < len(each) for each in made for n in range(count)], device=device
        )
        filled = Masked.pad([torch.tensor(list(map(bool, r.options or "-"))) for r in records])
        mask = filled.values.to(device).repeat_interleave(count, 0)
        known = [r.answer_index if self.use_answers else None for r in records]
        labels = batch.labels.new_tensor([NO_LABEL if n is None else n for n in known])
        labels = labels.repeat_interleave(count)

        untuned = None
        if any(r.options and answer is None for r, answer in zip(records, known, strict=True)):
            with torch.no_grad(), without_adapters(self.backbone):
                untuned = self._rate(batch, records, versions)
        log_p = self._rate(batch, records, versions)
        target = log_p if untuned is None else untuned.where(labels[:, None] == NO_LABEL, log_p)
        mean = Masked(target.detach().unflatten(0, (-1, count)), is_real.view(-1, count)).mean()
        # The first two add up to the usual loss over the right reply's tokens.
        return {
            "loss_answer": cross_entropy(log_p, labels.masked_fill(~is_real, NO_LABEL), mask),
            "loss_reply": mean_where(-possible_logits(log_p, mask).logsumexp(1), is_real),
            "loss_consistency": self.consistency_loss(
                mean.repeat_interleave(count, 0), log_p, is_real, mask
            ),
        }

    def forward(
        self,
        inputs: VQABatch,
        data_samples: list[VQADataSample] | None = None,
        mode: str = "tensor",
    ) -> dict[str, Tensor] | list[VQADataSample] | Tensor:
        if mode != "loss":
            return super().forward(inputs, data_samples, mode)
        if data_samples is None:
            raise ValueError("The interventions need the data samples.")
        return self._losses(inputs, [sample.record for sample in data_samples])

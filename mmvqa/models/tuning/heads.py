"""A pretrained model's replies as logits ``[B, C]``, so that every method's losses apply."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.models.backbones import Fused
from mmvqa.models.heads.answer import AnswerHead, options_of
from mmvqa.models.pretrained.decoding import Decoder, padded_tokens
from mmvqa.models.pretrained.reader import prediction_of
from mmvqa.models.tuning.backbone import Reading
from mmvqa.models.tuning.prompts import Prompts
from mmvqa.registry import MODELS
from mmvqa.structures import VQABatch

_NEARLY_CERTAIN = -1e-6


def _log_complement(log_p: Tensor) -> Tensor:
    """Return log(1 - p)."""
    return (-log_p.clamp(max=_NEARLY_CERTAIN).expm1()).log()


def _reading(fused: Fused) -> tuple[Reading, Prompts]:
    if not isinstance(fused, Reading) or not isinstance(fused.prompts, Prompts):
        raise UserError('This head needs a pretrained backbone. Set model.head.type="auto".')
    return fused, fused.prompts


def _decoder(reading: Reading, states: Tensor) -> Decoder:
    """What a method has added to the pooled states ``[N, 1, D]`` is added to every token's."""
    return reading.decoder.shifted(states[:, 0] - reading.pooled)


def _replies(prompts: Prompts, size: int) -> tuple[list[int], list[list[int]]]:
    """Return the replies to score for all versions of the videos, and each one's row of N."""
    assert prompts.replies is not None
    replies = prompts.replies * (size // len(prompts.mask))
    return [place * size // len(replies) for place in range(len(replies))], replies


class _Guesser(nn.Module):
    """Scores the batch's candidates by their mean word embedding, for the confounder queries."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, channels)

    def read(self, states: Tensor, fused: Fused) -> Tensor:
        reading, prompts = _reading(fused)
        embed = reading.backbone.embedding()
        if prompts.first_tokens is not None:  # Any other reply is the last class, and scores 0.
            vectors = nn.functional.pad(embed(prompts.first_tokens), (0, 0, 0, 1))
        else:
            assert prompts.replies is not None
            tokens = padded_tokens(prompts.replies, states.device)
            vectors = tokens.holding(embed(tokens.values)).mean().unflatten(0, (len(states), -1))
        return (self.project(states) * nn.functional.normalize(vectors.float(), dim=-1)).sum(-1)


class _PretrainedHead(AnswerHead):
    is_pretrained = True

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.in_channels = in_channels

    def forward(self, pooled: Tensor) -> Tensor:
        raise TypeError("A pretrained model replies from all that it has read. Call `read`.")

    def second_head(self, config: dict[str, Any]) -> Any:
        return _Guesser(self.in_channels)

    def label(self, record: Record) -> int | None:
        return record.answer_index


@MODELS.register_module()
class ReplyHead(_PretrainedHead):
    """Open questions. The model writes its answer, so there is no vocabulary.

    In training, the classes are the first tokens of the batch's answers, and a last one for every
    other reply. The true class stands for the whole answer, so the cross-entropy is the usual loss
    over its tokens. At test time, the classes are the model's own reply and every other one.
    """

    def read(self, states: Tensor, fused: Fused) -> Tensor:
        reading, prompts = _reading(fused)
        decoder, reader = _decoder(reading, states), reading.backbone.reader
        if prompts.replies is None:
            lettered = reader.choice == "letter"
            prompts.written[:] = reader.replies(decoder, reader.max_new_tokens, lettered)
            totals = [[reply.log_probability] for reply in prompts.written]
            log_p = torch.tensor(totals, device=states.device)
            return torch.cat([log_p, _log_complement(log_p)], 1)
        assert prompts.first_tokens is not None
        rows, replies = _replies(prompts, len(states))
        every, chosen = map(torch.cat, zip(*decoder.rate(rows, replies), strict=True))
        tokens = padded_tokens(replies, states.device)
        answer = chosen.new_zeros(tokens.mask.shape).masked_scatter(tokens.mask, chosen)
        lengths, starts = tokens.mask.sum(1), tokens.values[:, :1]
        first = every[lengths.cumsum(0) - lengths]
        start, rest = answer[:, :1], answer[:, 1:].sum(1, keepdim=True)
        classes = first[:, prompts.first_tokens] + rest * (starts == prompts.first_tokens)
        others = first.index_fill(1, prompts.first_tokens, -torch.inf)
        others = torch.cat([others, start + _log_complement(rest)], 1)
        return torch.cat([classes, others.logsumexp(1, keepdim=True)], 1)

    def candidates(self, record: Record) -> Sequence[str]:
        return ()

    def candidates_in(self, batch: VQABatch, records: Sequence[Record]) -> list[Sequence[str]]:
        return [[found.prediction or ""] for found in self.written(batch, records)]

    def written(self, batch: VQABatch, records: Sequence[Record]) -> list[Prediction]:
        prompts = batch.question
        assert isinstance(prompts, Prompts) and prompts.reader is not None
        pairs = zip(records, prompts.written, strict=True)
        return [prediction_of(prompts.reader, record, reply) for record, reply in pairs]


@MODELS.register_module()
class ReplyChoiceHead(_PretrainedHead):
    """Multiple choice. An option's logit is its likelihood as the reply, as without training."""

    reads_options = True

    def read(self, states: Tensor, fused: Fused) -> Tensor:
        reading, prompts = _reading(fused)
        decoder, reader = _decoder(reading, states), reading.backbone.reader
        scores = reader.likelihoods(decoder, *_replies(prompts, len(states)))
        return scores.view(len(states), -1)

    def candidates(self, record: Record) -> Sequence[str]:
        return options_of(record)

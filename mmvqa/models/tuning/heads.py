"""A pretrained model's replies as logits ``[B, C]``, so that every method's losses apply."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.models.backbones import Fused
from mmvqa.models.heads.answer import AnswerHead, options_of
from mmvqa.models.pretrained.reader import Reply, extend
from mmvqa.models.tuning.backbone import Reading
from mmvqa.models.tuning.prompts import Prompts
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQABatch

_NEARLY_CERTAIN = -1e-6


def _log_complement(log_p: Tensor) -> Tensor:
    """Return log(1 - p)."""
    return (-log_p.clamp(max=_NEARLY_CERTAIN).expm1()).log()


def _reading(fused: Fused) -> tuple[Reading, Prompts]:
    if not isinstance(fused, Reading) or not isinstance(fused.prompts, Prompts):
        raise UserError('This head needs a pretrained backbone. Set model.head.type="auto".')
    return fused, fused.prompts


def _score(reading: Reading, replies: Masked, states: Tensor) -> tuple[Tensor, Masked]:
    """Return the first token's log-probabilities ``[N * O, V]``, and the replies' ``[N * O, T]``.

    What a method has added to the pooled states ``[N, 1, D]`` is added to every token's state.
    """
    assert reading.prompts is not None
    replies = Masked.cat([replies] * (len(states) // len(reading.prompts.mask)))
    decoded = reading.decode(replies.values[:, :-1].unflatten(0, (len(states), -1)))
    decoded = (decoded + (states - reading.pooled[:, None])[:, None]).flatten(0, 1)
    log_p = reading.backbone.token_logits(decoded[replies.mask]).float().log_softmax(-1)
    own = log_p.gather(1, replies.values[replies.mask].unsqueeze(1))
    lengths = replies.mask.sum(1)
    by_token = own.new_zeros(replies.mask.shape).masked_scatter(replies.mask, own)
    return log_p[lengths.cumsum(0) - lengths], replies.holding(by_token)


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
            words = prompts.replies.holding(embed(prompts.replies.values))
            vectors = words.mean().unflatten(0, (len(states), -1))
        return (self.project(states) * nn.functional.normalize(vectors, dim=-1)).sum(-1)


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
        if prompts.replies is None:
            return self._write(reading, prompts, states)
        assert prompts.first_tokens is not None
        first, answer = _score(reading, prompts.replies, states)
        starts = prompts.replies.values[:, :1].repeat(len(states) // len(prompts.mask), 1)
        start, rest = answer.values[:, :1], answer.values[:, 1:].sum(1, keepdim=True)
        classes = first[:, prompts.first_tokens] + rest * (starts == prompts.first_tokens)
        others = first.index_fill(1, prompts.first_tokens, -torch.inf)
        others = torch.cat([others, start + _log_complement(rest)], 1)
        return torch.cat([classes, others.logsumexp(1, keepdim=True)], 1)

    def _write(self, reading: Reading, prompts: Prompts, states: Tensor) -> Tensor:
        reader, shift = reading.backbone.reader, states[:, 0] - reading.pooled
        replies, rows = [Reply() for _ in states], list(range(len(states)))
        tokens = states.new_zeros(len(states), 1, 0, dtype=torch.long)
        while rows and tokens.shape[2] < reader.max_new_tokens:
            last = reading.decode(tokens)[:, 0, -1] + shift
            rows = extend(replies, rows, reading.backbone.token_logits(last[rows]), reader.ends)
            latest = tokens.new_tensor([reply.tokens[-1:] or [0] for reply in replies])
            tokens = torch.cat([tokens, latest.unsqueeze(1)], 2)
        prompts.written[:] = map(reader.answer_of, replies)
        log_p = torch.tensor([[reply.log_probability] for reply in replies], device=states.device)
        return torch.cat([log_p, _log_complement(log_p)], 1)

    def candidates(self, record: Record) -> Sequence[str]:
        return ()

    def candidates_in(self, batch: VQABatch, records: Sequence[Record]) -> list[Sequence[str]]:
        assert isinstance(batch.question, Prompts)
        return [[text] for text in batch.question.written]


@MODELS.register_module()
class ReplyChoiceHead(_PretrainedHead):
    """Multiple choice. An option's logit is its likelihood as the reply, as without training."""

    reads_options = True

    def read(self, states: Tensor, fused: Fused) -> Tensor:
        reading, prompts = _reading(fused)
        assert prompts.replies is not None
        _, options = _score(reading, prompts.replies, states)
        scores = options.values.sum(1) / options.mask.sum(1) ** reading.backbone.reader.length_power
        return scores.view(len(states), -1)

    def candidates(self, record: Record) -> Sequence[str]:
        return options_of(record)

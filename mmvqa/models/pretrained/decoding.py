"""Going on from prompts that a language model has read: the one greedy loop, and the one score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Self

import torch
from torch import Tensor

from mmvqa.models.pretrained.reader import Reply
from mmvqa.structures import Masked

Tokens = Sequence[int]
Watched = Mapping[str, list[int]]
"""Words, each with the single tokens that spell it."""

_TOKENS_AT_ONCE = 512


def padded_tokens(rows: Iterable[Tokens], device: torch.device) -> Masked:
    return Masked.pad([torch.tensor(row, dtype=torch.long) for row in rows]).to(device)


def replies_at_once(replies: Sequence[Tokens]) -> int:
    """Return how many to score in one pass. Each token has logits over the whole vocabulary."""
    return max(_TOKENS_AT_ONCE // max(map(len, replies)), 1)


class Decoder(ABC):
    """N prompts that have been read. A family says how to get the states that follow them.

    Args:
        size: N.
        head: Maps states ``[T, D]`` to logits ``[T, V]``.
    """

    def __init__(self, size: int, head: Callable[[Tensor], Tensor]) -> None:
        self.size, self.head = size, head
        self.shift: Tensor | None = None

    @abstractmethod
    def next_states(self, rows: list[int], written: Sequence[Tokens]) -> Tensor:
        """Return the state ``[len(rows), D]`` after what each of these rows has written.

        The first call has no tokens, and each later call one more for the rows that go on.
        """

    @abstractmethod
    def reply_states(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[Tensor]:
        """Yield the states ``[T, D]`` that predict these replies' tokens, end to end, in parts."""

    def shifted(self, shift: Tensor) -> Self:
        """Return a decoder that adds ``[N, D]`` to all of each prompt's states."""
        other = copy(self)
        other.shift = shift
        return other

    def _log_softmax(self, states: Tensor, rows: list[int]) -> Tensor:
        shifted = states if self.shift is None else (states + self.shift[rows]).type_as(states)
        return self.head(shifted).float().log_softmax(-1)

    def write(self, ends: Tokens, limit: int, watched: Watched | None = None) -> list[Reply]:
        """Return each prompt's likeliest tokens, and their log-probability, but no text.

        A reply's ``alternatives`` are those of the ``watched`` words, where it first writes one.
        """
        watched, alternatives = watched or {}, [dict[str, float]() for _ in range(self.size)]
        is_watched = {token for spellings in watched.values() for token in spellings}
        tokens: list[list[int]] = [[] for _ in range(self.size)]
        totals, going = [0.0] * self.size, list(range(self.size))
        cut = set[int]()
        while going:
            rows, going = going, []
            states = self.next_states(rows, [tokens[row] for row in rows])
            log_p = self._log_softmax(states, rows)
            values, best = (part.tolist() for part in log_p.max(-1))
            for row, value, token, every in zip(rows, values, best, log_p, strict=True):
                if token in is_watched and not alternatives[row] and len(tokens[row]) < limit:
                    sums = torch.stack([every[ids].logsumexp(0) for ids in watched.values()])
                    alternatives[row] = dict(zip(watched, sums.tolist(), strict=True))
                if len(tokens[row]) == limit:  # This step only tells whether the reply was whole.
                    cut |= set() if token in ends else {row}
                    continue
                if token not in ends or not tokens[row]:
                    totals[row] += value
                if token not in ends:
                    tokens[row].append(token)
                    going.append(row)
        endings = ("truncated" if row in cut else "stop" for row in range(self.size))
        parts = zip(endings, totals, tokens, alternatives, strict=True)
        return [Reply("", *part) for part in parts]

    def rate(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield every token's log-probability ``[T, V]``, and the replies' ``[T]``, in parts."""
        owners = [row for row, reply in zip(rows, replies, strict=True) for _ in reply]
        tokens, start = [token for reply in replies for token in reply], 0
        for states in self.reply_states(rows, replies):
            part = slice(start, start := start + len(states))
            log_p = self._log_softmax(states, owners[part])
            wanted = torch.tensor(tokens[part], device=log_p.device)
            yield log_p, log_p.gather(1, wanted.unsqueeze(1)).squeeze(1)

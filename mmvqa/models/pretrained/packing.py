"""Many continuations of one prompt, packed into a single sequence.

A batch would copy the prompt's keys and values for every row, and pad the rows. Here each token
is told its own position, and a mask lets it see the prompt and its own question alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, slots=True)
class Run:
    """Tokens that start at ``position`` after the prompt, and belong to a ``question``.

    An ``option``, counted from 1, sees its question's tokens but not the other options'.
    """

    tokens: Sequence[int]
    position: int
    question: int
    option: int = 0


class SharedPrompt:
    """A prompt that a decoder has read.

    Args:
        model: A transformers model in which every layer attends to all earlier tokens.
        inputs: The prompt's arguments for it, as a batch of one.
    """

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        from transformers import DynamicCache

        self.model, self.cache = model, DynamicCache(config=model.config)
        model(**inputs, cache=self.cache, use_cache=True, logits_to_keep=1)
        self.length = self.cache.get_seq_length()
        # In Qwen's models, an image takes fewer positions than tokens.
        offset = getattr(model.base_model, "rope_deltas", None)
        self.next_position = self.length + (0 if offset is None else int(offset))
        self.owners = torch.zeros(2, 0, dtype=torch.long, device=model.device)

    def rewind(self, tokens: int = 0) -> None:
        """Forget all but this many of the tokens that follow the prompt."""
        self.cache.crop(self.length + tokens - self.cache.get_seq_length())
        self.owners = self.owners[:, :tokens]

    def read(self, runs: Sequence[Run], every_token: bool = False) -> Tensor:
        """Return the logits ``[N, V]`` after each run's last token, or after every token."""
        rows = [
            (token, self.next_position + run.position + place, run.question, run.option)
            for run in runs
            for place, token in enumerate(run.tokens)
        ]
        tokens, positions, questions, options = self.owners.new_tensor(rows).T
        self.owners = torch.cat([self.owners, torch.stack([questions, options])], 1)
        seen = (self.owners[0] == questions[:, None]) & (
            (self.owners[1] == 0) | (self.owners[1] == options[:, None])
        )
        hidden = ~seen.tril(seen.shape[1] - len(rows))
        mask = tokens.new_zeros(len(rows), self.length + seen.shape[1], dtype=self.model.dtype)
        mask[:, self.length :].masked_fill_(hidden, torch.finfo(mask.dtype).min)
        ends = tokens.new_tensor([len(run.tokens) for run in runs]).cumsum(0) - 1
        return self.model(
            input_ids=tokens[None],
            position_ids=positions[None],
            attention_mask=mask[None, None],
            cache=self.cache,
            use_cache=True,
            logits_to_keep=0 if every_token else ends,
        ).logits[0]

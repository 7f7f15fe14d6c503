"""Training's decoder for a family in which a shared prompt is untested."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mmvqa.models.pretrained.chat import with_ids
from mmvqa.models.pretrained.decoding import Decoder, Tokens
from mmvqa.structures import Masked


class UnsharedDecoder(Decoder):
    """Reads each prompt alone and whole, with the model's own positions and masks, and no cache.

    Args:
        model: A transformers model.
        openings: Its arguments for each prompt, up to the last frame.
        words: What follows, as embedded tokens ``[N, L, C]``, padded at the end.

    Attributes:
        states: The model's states ``[N, L, D]`` after those tokens.
        last: ``[N, D]``, each prompt's last.
    """

    def __init__(self, model: Any, openings: Sequence[dict[str, Any]], words: Masked) -> None:
        super().__init__(len(openings), model.get_output_embeddings())
        self.model, self.openings = model, openings
        self.words = [values[mask] for values, mask in zip(words.values, words.mask, strict=True)]
        states = [self._read(row, ()) for row in range(self.size)]
        self.states, self.last = Masked.pad(states), torch.stack([each[-1] for each in states])

    def _read(self, row: int, reply: Tokens) -> Tensor:
        """Return the states after a prompt's words, and after the tokens of a reply."""
        opening, words = self.openings[row], self.words[row]
        start = opening["input_ids"]
        ids = torch.cat([F.pad(start, (0, len(words))), start.new_tensor([reply])], 1)

        def put_words(_: Any, __: Any, embedded: Tensor) -> Tensor:
            """Positions and masks come from the ids, so the model cannot be given embeddings."""
            return embedded.slice_scatter(words[None], 1, start.shape[1], ids.shape[1] - len(reply))

        with self.model.get_input_embeddings().register_forward_hook(put_words):
            read = self.model.base_model(**with_ids(opening, ids), use_cache=False)
        return read.last_hidden_state[0, start.shape[1] :]

    def _predicting(self, row: int, given: Tokens) -> Tensor:
        """Return the states that predict each given token, and the next."""
        return self._read(row, given)[-len(given) - 1 :] if given else self.last[row, None]

    def next_states(self, rows: list[int], written: Sequence[Tokens]) -> Tensor:
        return torch.stack([states[-1] for states in map(self._predicting, rows, written)])

    def reply_states(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[Tensor]:
        return map(self._predicting, rows, (reply[:-1] for reply in replies))

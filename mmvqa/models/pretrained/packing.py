"""Many continuations of the same frames, packed into a single sequence.

A batch would copy the frames' keys and values for every question, and pad the rows. Here each token
is told its own position, and a mask lets it see the frames and its own question alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mmvqa.models.pretrained.decoding import Decoder, Tokens, replies_at_once
from mmvqa.structures import Masked


@dataclass(frozen=True, slots=True)
class Openings:
    """P prompts that a model has read, each up to its last image.

    Attributes:
        layers: Each layer's keys and values.
        mask: ``[P, T]``, false at padding.
        ends: ``[P]``, the position of the token after each.
    """

    layers: list[tuple[Tensor, Tensor]]
    mask: Tensor
    ends: Tensor

    @classmethod
    def read(cls, model: Any, inputs: dict[str, Any]) -> "Openings":
        """Have a model read prompts of one length."""
        from transformers import DynamicCache

        ids, cache = inputs["input_ids"], DynamicCache(config=model.config)
        model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
        ends = ids.new_full(ids.shape[:1], ids.shape[1])
        # In Qwen's models, an image takes fewer positions than tokens.
        if (offsets := getattr(model.base_model, "rope_deltas", None)) is not None:
            ends += offsets.flatten().to(ends)
        layers = [(layer.keys, layer.values) for layer in cache.layers]
        return cls(layers, torch.ones_like(ids, dtype=torch.bool), ends)

    @classmethod
    def cat(cls, parts: Sequence["Openings"]) -> "Openings":
        """Join them, with padding after the shorter ones."""
        if len(parts) == 1:
            return parts[0]
        longest = max(part.mask.shape[1] for part in parts)

        def joined(states: Sequence[Tensor]) -> Tensor:
            return torch.cat([F.pad(s, (0, 0, 0, longest - s.shape[-2])) for s in states])

        by_layer = (
            zip(*pairs, strict=True) for pairs in zip(*(p.layers for p in parts), strict=True)
        )
        layers = [(joined(keys), joined(values)) for keys, values in by_layer]
        mask = joined([part.mask[..., None] for part in parts])[..., 0]
        return cls(layers, mask, torch.cat([part.ends for part in parts]))

    @property
    def size(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers)


def stem_length(prompts: Sequence[Tokens]) -> int:
    """Return how many tokens several prompts all start with. Each keeps at least one of its own."""
    columns = zip(*(tokens[:-1] for tokens in prompts), strict=False)
    return (len(prompts) > 1) * sum(1 for _ in takewhile(lambda c: len(set(c)) == 1, columns))


@dataclass(frozen=True, slots=True)
class _Run:
    """So many tokens of a ``question``, which start at ``position`` after its opening.

    A ``branch``, counted from 1, is an option to score. It sees its question, but no other option.
    The branch -1 is a stem: the start of a question, which others share.
    """

    length: int
    position: int
    question: int
    branch: int = 0


class PackedDecoder(Decoder):
    """Reads N questions after their openings. Each opening's questions are one row of a batch.

    Args:
        model: A transformers model in which every layer attends to all earlier tokens.
        openings: What it has read.
        opening_of: For each question, the number of its opening.
        words: The questions' embedded tokens ``[N, L, C]``, padded at the end.
        stems: For each question, the first that starts as it does, and for how many tokens. Those
            are read once.

    Attributes:
        states: The model's states ``[N, L, D]`` after those tokens, less the stems.
        last: ``[N, D]``, each question's last.
    """

    def __init__(
        self,
        model: Any,
        openings: Openings,
        opening_of: Sequence[int],
        words: Masked,
        stems: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        from transformers import DynamicCache

        super().__init__(len(opening_of), model.get_output_embeddings())
        self.model, self.openings, self.opening_of = model, openings, opening_of
        self.cache = DynamicCache(config=model.config)
        for number, (keys, values) in enumerate(openings.layers):
            self.cache.update(keys, values, number)
        self.lengths = words.mask.sum(1).tolist()
        stems = stems or [(row, 0) for row in range(self.size)]
        self.stem_of = [first for first, _ in stems]
        # The question and the branch of each token that follows an opening, or -2 at padding.
        self.owners = openings.ends.new_zeros(2, len(openings.mask), 0)
        runs, read = [], words.mask.clone()
        for row, (first, shared) in enumerate(stems):
            runs += [_Run(shared, 0, row, -1)] * (first == row)
            runs.append(_Run(self.lengths[row] - shared, shared, row))
            read[row, : shared * (first != row)] = False
        states = self._read(runs, words.values[read])
        self._questions, self.last = self.owners, states[read.sum(1).cumsum(0) - 1]
        padded = states.new_zeros(*read.shape, states.shape[-1])
        self.states = Masked(padded.index_put((read,), states), read)

    def _rewind(self) -> None:
        """Forget all that follows the questions."""
        self.owners = self._questions
        kept = self.openings.mask.shape[1] + self.owners.shape[2]
        self.cache.crop(kept - self.cache.get_seq_length())

    def _read(self, runs: Sequence[_Run], inputs: Tensor) -> Tensor:
        """Return the states ``[T, D]`` after embedded tokens ``[T, C]``, the runs' end to end."""
        openings, filled, tokens = self.openings, [0] * len(self.openings.mask), []
        for run in runs:
            row = self.opening_of[run.question]
            for step in range(run.length):
                tokens.append((row, filled[row], run.position + step, run.question, run.branch))
                filled[row] += 1
        table, shape = self.owners.new_tensor(tokens).T, (len(filled), max(filled))
        places, layout = (table[0], table[1]), self.owners.new_full((3, *shape), -2)
        layout[:, *places] = table[2:]
        self.owners = torch.cat([self.owners, layout[1:]], 2)
        (questions, branches), (question, branch) = self.owners[:, :, None], layout[1:, :, :, None]
        stem = self.owners.new_tensor(self.stem_of)[question.clamp(min=0)]
        seen = (questions == question) & ((branches == 0) | (branches == branch))
        seen |= (branches == -1) & (questions == stem)
        earlier = seen.tril(seen.shape[2] - shape[1])
        hidden = ~torch.cat([openings.mask[:, None].expand(-1, shape[1], -1), earlier], 2)
        mask = inputs.new_zeros(hidden.shape).masked_fill_(hidden, torch.finfo(inputs.dtype).min)
        states = self.model.get_decoder()(
            inputs_embeds=inputs.new_zeros(*shape, inputs.shape[1]).index_put(places, inputs),
            position_ids=openings.ends[:, None] + layout[0].clamp(min=0),
            attention_mask=mask[:, None],
            cache=self.cache,
            use_cache=True,
        ).last_hidden_state
        return states.to(inputs.device)[places]  # The last layer may be on another GPU.

    def _embed(self, tokens: list[int]) -> Tensor:
        return self.model.get_input_embeddings()(self.owners.new_tensor(tokens))

    def next_states(self, rows: list[int], written: Sequence[Tokens]) -> Tensor:
        if not (count := len(written[0])):
            self._rewind()
            return self.last[rows]
        runs = [_Run(1, self.lengths[row] + count - 1, row) for row in rows]
        return self._read(runs, self._embed([tokens[-1] for tokens in written]))

    def reply_states(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[Tensor]:
        step = replies_at_once(replies) * len(self.openings.mask)
        for at in range(0, len(rows), step):
            self._rewind()
            part = list(zip(rows[at : at + step], replies[at : at + step], strict=True))
            runs = [
                _Run(len(reply) - 1, self.lengths[row], row, option)
                for option, (row, reply) in enumerate(part, 1)
            ]
            given = [token for _, reply in part for token in reply[:-1]]
            states = self._read(runs, self._embed(given)) if given else self.last[:0]
            pairs = zip(runs, states.split([run.length for run in runs]), strict=True)
            firsts_and_rests = ((self.last[run.question, None], rest) for run, rest in pairs)
            yield torch.cat([states for pair in firsts_and_rests for states in pair])

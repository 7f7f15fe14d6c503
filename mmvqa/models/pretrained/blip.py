"""BLIP for visual question answering (Li et al., ICML 2022).

It runs transformers' modules layer by layer, for two reasons. A frame's keys and values cost more
than a question does, and here they are computed once. And transformers lets the decoder attend to
a question's padding, so that its answers depend on the batch.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.reader import Reader, Reply, extend
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

_OPTIONS_AT_ONCE = 64
# Its tokenizer sets every mark apart, as in "t - shirt" and "3 : 15".
_SPACED_MARK = re.compile(r" ([-'/]) |(?<=\d) ?([.,:]) (?=\d)")


def _heads(block: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (block.self.num_attention_heads, -1)).transpose(-2, -3)


def _memory(block: Any, states: Tensor) -> Tensor:
    """Return the keys and the values ``[2, ..., heads, T, D]`` of states ``[..., T, C]``."""
    return _heads(block, torch.stack([block.self.key(states), block.self.value(states)]))


def _attend(block: Any, states: Tensor, memory: Tensor, mask: Tensor | None = None) -> Tensor:
    queries = _heads(block, block.self.query(states))
    read = F.scaled_dot_product_attention(queries, memory[0], memory[1], mask)
    return block.output(read.transpose(-2, -3).flatten(-2), states)


@MODELS.register_module()
class BLIPVQA(Reader):
    """Reads all frames' patches as one sequence, as BLIP's paper does for video.

    It takes the arguments of ``Reader``.
    """

    loader = "BlipForQuestionAnswering"
    length_power = 1.0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        text = self.model.config.text_config
        self._start, self._end = text.bos_token_id, text.sep_token_id

    def forget(self) -> None:
        self._patches, self._memories = FrameCache(350), FrameCache(350)

    def _embed(self, frames: list[Frame]) -> Tensor:
        images = self.processor.image_processor([f.image for f in frames], return_tensors="pt")
        return self.model.vision_model(self.on_device(images)["pixel_values"]).last_hidden_state

    def _frame_memory(self, frames: list[Frame]) -> list[Tensor]:
        """Return each frame's keys and values, ``[layers, 2, 1, heads, patches, D]``."""
        layers = self.model.text_encoder.encoder.layer
        return [
            torch.stack([_memory(layer.crossattention, patches[None]) for layer in layers])
            for patches in self._patches.get(frames, self._embed, 1)
        ]

    def _padded(self, rows: Sequence[Sequence[int]]) -> Masked:
        return Masked.pad([torch.tensor(row) for row in rows]).to(self.model.device)

    def _encode(self, frames: Sequence[Frame], questions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return what the decoder reads: ``[layers, 2, B, heads, L, D]``, and its mask."""
        tokens = self._padded(self.tokenizer(list(map(self.as_text, questions)))["input_ids"])
        memories, encoder = (
            self._memories.get(frames, self._frame_memory, 1),
            self.model.text_encoder,
        )
        states, mask = encoder.embeddings(tokens.values), tokens.mask[:, None, None]
        for number, layer in enumerate(encoder.encoder.layer):
            states = _attend(layer.attention, states, _memory(layer.attention, states), mask)
            # All questions' words read the video together, as one sequence without padding.
            video = torch.cat([memory[number] for memory in memories], -2)
            words = _attend(layer.crossattention, states[tokens.mask][None], video)
            states[tokens.mask] = layer.feed_forward_chunk(words[0])
        layers = self.model.text_decoder.bert.encoder.layer
        return torch.stack([_memory(layer.crossattention, states) for layer in layers]), mask

    def _decode(self, tokens: Tensor, memories: Tensor, mask: Tensor) -> Tensor:
        """Return the states ``[N, T, C]`` after each of the answers' tokens ``[N, T]``."""
        decoder = self.model.text_decoder.bert
        states = decoder.embeddings(tokens)
        earlier = mask.new_ones(tokens.shape[1], tokens.shape[1]).tril()
        for layer, memory in zip(decoder.encoder.layer, memories, strict=True):
            states = _attend(layer.attention, states, _memory(layer.attention, states), earlier)
            states = layer.feed_forward_chunk(_attend(layer.crossattention, states, memory, mask))
        return states

    def generate(self, frames: Sequence[Frame], questions: Sequence[str]) -> list[Reply]:
        memories, mask = self._encode(frames, questions)
        replies, rows = [Reply() for _ in questions], list(range(len(questions)))
        while rows and len(replies[rows[0]].tokens) < self.max_new_tokens:
            tokens = self._padded([[self._start, *replies[row].tokens] for row in rows]).values
            last = self._decode(tokens, memories[:, :, rows], mask[rows])[:, -1]
            rows = extend(replies, rows, self.model.text_decoder.cls(last), [self._end])
        return replies

    def tidy(self, text: str) -> str:
        return _SPACED_MARK.sub(r"\1\2", text)

    def score(
        self, frames: Sequence[Frame], questions: Sequence[str], options: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        memories, mask = self._encode(frames, questions)
        scores: list[list[float]] = [[] for _ in questions]
        for row, texts in enumerate(options):
            ids = self.tokenizer(list(map(self.as_text, texts)), add_special_tokens=False).input_ids
            for start in range(0, len(ids), _OPTIONS_AT_ONCE):
                part = ids[start : start + _OPTIONS_AT_ONCE]
                given = self._padded([[self._start, *own] for own in part])
                memory = memories[:, :, [row]].expand(-1, -1, len(part), -1, -1, -1)
                states = self._decode(given.values, memory, mask[[row]])
                for own, option in zip(part, states, strict=True):
                    logits = self.model.text_decoder.cls(option[: len(own) + 1]).float()
                    wanted = given.values.new_tensor([*own, self._end])
                    loss = F.cross_entropy(logits, wanted, reduction="sum").item()
                    scores[row].append(self.likelihood(-loss, len(wanted)))
        return scores

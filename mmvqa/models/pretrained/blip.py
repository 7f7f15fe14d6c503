"""BLIP for visual question answering (Li et al., ICML 2022).

It runs transformers' modules layer by layer, for two reasons. A frame's keys and values cost more
than a question does, and here they are computed once. And transformers lets the decoder attend to
a question's padding, so that its answers depend on the batch.
"""

import re
from collections.abc import Iterable, Sequence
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


def split_heads(block: Any, states: Tensor) -> Tensor:
    return states.unflatten(-1, (block.self.num_attention_heads, -1)).transpose(-2, -3)


def memory(block: Any, states: Tensor) -> Tensor:
    """Return the keys and the values ``[2, ..., heads, T, D]`` of states ``[..., T, C]``."""
    return split_heads(block, torch.stack([block.self.key(states), block.self.value(states)]))


def attend(block: Any, states: Tensor, keys_values: Tensor, mask: Tensor | None = None) -> Tensor:
    queries = split_heads(block, block.self.query(states))
    read = F.scaled_dot_product_attention(queries, keys_values[0], keys_values[1], mask)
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
        self.start, self.ends = text.bos_token_id, [text.sep_token_id]

    def forget(self) -> None:
        self._patches, self._memories = FrameCache(350), FrameCache(350)

    def _embed(self, frames: list[Frame]) -> Tensor:
        images = self.processor.image_processor([f.image for f in frames], return_tensors="pt")
        return self.model.vision_model(self.on_device(images)["pixel_values"]).last_hidden_state

    def _frame_memory(self, frames: list[Frame]) -> list[Tensor]:
        """Return each frame's keys and values, ``[layers, 2, 1, heads, patches, D]``."""
        layers = self.model.text_encoder.encoder.layer
        return [
            torch.stack([memory(layer.crossattention, patches[None]) for layer in layers])
            for patches in self._patches.get(frames, self._embed, 1)
        ]

    def _padded(self, rows: Sequence[Sequence[int]]) -> Masked:
        return Masked.pad([torch.tensor(row) for row in rows]).to(self.model.device)

    def _encode(self, frames: Sequence[Frame], questions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Return what the decoder reads: ``[layers, 2, B, heads, L, D]``, and its mask."""
        tokens = self._padded([self.prompt_tokens(question, False) for question in questions])
        memories, encoder = (
            self._memories.get(frames, self._frame_memory, 1),
            self.model.text_encoder,
        )
        states, mask = encoder.embeddings(tokens.values), tokens.mask[:, None, None]
        for number, layer in enumerate(encoder.encoder.layer):
            states = attend(layer.attention, states, memory(layer.attention, states), mask)
            # All questions' words read the video together, as one sequence without padding.
            video = torch.cat([frame[number] for frame in memories], -2)
            words = attend(layer.crossattention, states[tokens.mask][None], video)
            states[tokens.mask] = layer.feed_forward_chunk(words[0])
        return torch.stack(self.question_memories(states)), mask

    def question_memories(self, states: Tensor) -> list[Tensor]:
        """Return each decoder layer's keys and values of the encoder's states."""
        layers = self.model.text_decoder.bert.encoder.layer
        return [memory(layer.crossattention, states) for layer in layers]

    def decode(self, tokens: Tensor, memories: Iterable[Tensor], mask: Tensor) -> Tensor:
        """Return the states ``[N, T, C]`` after each of the answers' tokens ``[N, T]``."""
        decoder = self.model.text_decoder.bert
        states = decoder.embeddings(tokens)
        earlier = mask.new_ones(tokens.shape[1], tokens.shape[1]).tril()
        for layer, question in zip(decoder.encoder.layer, memories, strict=True):
            states = attend(layer.attention, states, memory(layer.attention, states), earlier)
            states = layer.feed_forward_chunk(attend(layer.crossattention, states, question, mask))
        return states

    def generate(self, frames: Sequence[Frame], questions: Sequence[str]) -> list[Reply]:
        memories, mask = self._encode(frames, questions)
        replies, rows = [Reply() for _ in questions], list(range(len(questions)))
        while rows and len(replies[rows[0]].tokens) < self.max_new_tokens:
            tokens = self._padded([[self.start, *replies[row].tokens] for row in rows]).values
            last = self.decode(tokens, memories[:, :, rows], mask[rows])[:, -1]
            rows = extend(replies, rows, self.model.text_decoder.cls(last), self.ends)
        return replies

    def prompt_tokens(self, question: str, choice: bool) -> list[int]:
        return self.tokenizer(self.as_text(question)).input_ids

    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        return self.tokenizer(self.as_text(text), add_special_tokens=False).input_ids + self.ends

    def tidy(self, text: str) -> str:
        return _SPACED_MARK.sub(r"\1\2", text)

    def score(
        self, frames: Sequence[Frame], questions: Sequence[str], options: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        memories, mask = self._encode(frames, questions)
        scores: list[list[float]] = [[] for _ in questions]
        for row, texts in enumerate(options):
            ids = [self.reply_tokens(text, True) for text in texts]
            for start in range(0, len(ids), _OPTIONS_AT_ONCE):
                part = ids[start : start + _OPTIONS_AT_ONCE]
                given = self._padded([[self.start, *own[:-1]] for own in part])
                question = memories[:, :, [row]].expand(-1, -1, len(part), -1, -1, -1)
                states = self.decode(given.values, question, mask[[row]])
                for own, option in zip(part, states, strict=True):
                    logits = self.model.text_decoder.cls(option[: len(own)]).float()
                    wanted = given.values.new_tensor(own)
                    loss = F.cross_entropy(logits, wanted, reduction="sum").item()
                    scores[row].append(self.likelihood(-loss, len(wanted)))
        return scores

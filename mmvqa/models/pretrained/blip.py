"""BLIP for visual question answering (Li et al., ICML 2022).

It runs transformers' modules layer by layer, for three reasons. A frame's keys and values cost more
than a question does, and here they are computed once. transformers has no fused attention for BLIP.
And it lets the decoder attend to a question's padding, so that its answers depend on the batch.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.models.pretrained.decoding import Decoder, Tokens, padded_tokens, replies_at_once
from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.pretrained.int8 import to_int8
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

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


def see(tower: Any, pixels: Tensor) -> Tensor:
    """Return the patches' states ``[N, P, C]`` of images ``[N, 3, H, W]``."""
    states = tower.embeddings(pixels)
    for layer in tower.encoder.layers:
        block = layer.self_attn
        parts = block.qkv(layer.layer_norm1(states)).unflatten(-1, (3, block.num_heads, -1))
        read = F.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4))
        states = states + block.projection(read.transpose(1, 2).flatten(-2))
        states = states + layer.mlp(layer.layer_norm2(states))
    return tower.post_layernorm(states)


class BLIPDecoder(Decoder):
    """BLIP's answer decoder, which reads the encoder's states ``[N, L, C]`` of N questions."""

    def __init__(self, reader: "BLIPVQA", questions: Masked) -> None:
        super().__init__(len(questions.mask), reader.model.text_decoder.cls)
        self.reader, self.questions = reader, questions

    @cached_property
    def _memories(self) -> list[Tensor]:
        return self.reader.question_memories(self.questions.values)

    def _after(self, rows: list[int], written: Iterable[Tokens]) -> Masked:
        """Return the states after the start token, and after each of these."""
        mask = self.questions.mask[rows, None, None]
        given = padded_tokens(([self.reader.start, *tokens] for tokens in written), mask.device)
        memories = (layer[:, rows] for layer in self._memories)
        return given.holding(self.reader.decode(given.values, memories, mask))

    def next_states(self, rows: list[int], written: Sequence[Tokens]) -> Tensor:
        return self._after(rows, written).values[:, -1]

    def reply_states(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[Tensor]:
        # For a backward pass all is kept in any case.
        step = len(rows) if torch.is_grad_enabled() else replies_at_once(replies)
        for at in range(0, len(rows), step):
            states = self._after(rows[at : at + step], (r[:-1] for r in replies[at : at + step]))
            yield states.values[states.mask]


@MODELS.register_module()
class BLIPVQA(HubReader):
    """Reads all frames' patches as one sequence, as BLIP's paper does for video.

    It takes ``name``, ``revision``, ``dtype`` and ``processor``, as any hub model does, and
    ``max_new_tokens``.
    """

    loader = "BlipForQuestionAnswering"
    choices = ("likelihood",)
    takes_prompts = sees_order = False
    length_power = 1.0

    def __init__(self, **kwargs: Any) -> None:
        if given := sorted(key for key in kwargs if key.endswith("prompt")):
            raise TypeError(f"BLIP reads the bare question, and has no setting {given[0]}")
        super().__init__(**kwargs)
        text = self.model.config.text_config
        if self.max_new_tokens:  # Its decoder has no later positions.
            self.max_new_tokens = min(self.max_new_tokens, text.max_position_embeddings - 1)
        self.start, self.ends = text.bos_token_id, [text.sep_token_id]

    def _convert(self) -> None:
        super()._convert()
        for layer in self.model.text_encoder.encoder.layer if self.is_int8 else ():
            to_int8(layer.crossattention.self, "key", "value")  # They too read every patch.

    def forget(self) -> None:
        self._patches, self._memories = FrameCache(350, self._stored_tower), FrameCache(350)

    def language_side(self) -> nn.Module:
        return nn.ModuleList([self.model.text_encoder, self.model.text_decoder])

    def _embed(self, frames: list[Frame]) -> Tensor:
        images = self.processor.image_processor([f.image for f in frames], return_tensors="pt")
        return see(self.model.vision_model, self.on_device(images)["pixel_values"])

    def _look_at(self, frames: Sequence[Frame]) -> None:
        if self._on_gpu:
            self._patches.get(frames, self._embed, self._frames_at_once)

    def _frame_memory(self, frames: list[Frame]) -> list[Tensor]:
        """Return each frame's keys and values, ``[layers, 2, 1, heads, patches, D]``."""
        layers = self.model.text_encoder.encoder.layer
        blocks = [layer.crossattention for layer in layers]
        makers = [maker for block in blocks for maker in (block.self.key, block.self.value)]
        seen = (patches[None] for patches in self._patches.get(frames, self._embed, 1))
        made = (torch.stack([maker(patches) for maker in makers]) for patches in seen)
        return [split_heads(blocks[0], one.unflatten(0, (-1, 2))) for one in made]

    def encode(self, words: Masked, watch: Callable[[int, Any, Masked], Tensor]) -> BLIPDecoder:
        """Read embedded questions ``[N, L, C]`` with their videos.

        ``watch`` does the cross-attention to the video. Given a layer's number, its block and its
        states, it returns the new states ``[T, C]`` of the words that are not padding.
        """
        encoder, mask = self.model.text_encoder, words.mask[:, None, None]
        states = encoder.embeddings(inputs_embeds=words.values.clone())  # It adds in place.
        for number, layer in enumerate(encoder.encoder.layer):
            states = attend(layer.attention, states, memory(layer.attention, states), mask)
            seen = watch(number, layer.crossattention, Masked(states, words.mask))
            states = states.index_put((words.mask,), layer.feed_forward_chunk(seen).type_as(states))
        return BLIPDecoder(self, Masked(states, words.mask))

    def _read(self, frames: Sequence[Frame], prompts: list[str], scored: bool) -> Iterator[Decoder]:
        tokens = padded_tokens(map(self._prompt_tokens, prompts), self.model.device)
        memories = self._memories.get(frames, self._frame_memory, 1)

        def watch(number: int, block: Any, states: Masked) -> Tensor:
            """All questions' words read the video together, as one sequence without padding."""
            video = torch.cat([frame[number] for frame in memories], -2)
            return attend(block, states.values[states.mask][None], video)[0]

        embed = self.model.text_encoder.embeddings.word_embeddings
        yield self.encode(tokens.holding(embed(tokens.values)), watch)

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

    def _prompt_tokens(self, prompt: str) -> list[int]:
        return self.tokenizer(prompt).input_ids

    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        return self.tokenizer(self.as_text(text), add_special_tokens=False).input_ids + self.ends

    def tidy(self, text: str) -> str:
        return _SPACED_MARK.sub(r"\1\2", text)

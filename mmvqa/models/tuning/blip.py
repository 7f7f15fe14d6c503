"""BLIP-VQA, to fine-tune."""

from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.models.layers import weighted_softmax
from mmvqa.models.pretrained.blip import BLIPVQA, attend, memory, split_heads
from mmvqa.models.tuning.backbone import Reading, TunedBackbone, packed
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


def _attend_to_patches(block: Any, states: Tensor, patches: Tensor, weights: Tensor) -> Tensor:
    """Cross-attention from words ``[N, L, C]`` to patches ``[N, T, C]`` of weights ``[N, 1, T]``.

    A question has a dozen words, and a video thousands of patches. So it makes no keys or values:
    each query goes back through the keys' weights, and only what it read goes through the values'.
    That takes a third of the work, and keeps nothing of the patches' size for the backward pass.
    """
    own = block.self
    queries = split_heads(block, own.query(states))
    keys, values = (
        part.weight.unflatten(0, (queries.shape[1], -1)) for part in (own.key, own.value)
    )
    probes = torch.einsum("nhld,hdc->nhlc", queries * queries.shape[-1] ** -0.5, keys)
    scores = probes.flatten(1, 2) @ patches.mT  # The softmax would cancel the keys' bias.
    if weights.requires_grad:
        shares = weighted_softmax(scores, weights)
    else:  # The same in one pass. With no patch at all it reads the padding, which is zeros.
        shares = (scores + weights.log().clamp(min=-1e4)).softmax(-1)
    read = (shares @ patches).unflatten(1, probes.shape[1:3])
    return block.output(
        torch.einsum("nhlc,hdc->nlhd", read, values).flatten(2) + own.value.bias, states
    )


@MODELS.register_module()
class TunedBLIP(TunedBackbone):
    """BLIP's text encoder and decoder. A clip's weight scales the attention to its patches.

    It takes the arguments of ``TunedBackbone``. The adapters are on self-attention's queries and
    values, and on cross-attention's queries.
    """

    reader_class = BLIPVQA
    adapted = r"text_.*\.(attention\.self\.(query|value)|crossattention\.self\.query)"

    def drop_tower(self) -> int:
        del self.reader.model.vision_model
        return self.reader.model.config.vision_config.hidden_size

    def embedding(self) -> nn.Embedding:
        return self.reader.model.text_encoder.embeddings.word_embeddings

    def token_logits(self, states: Tensor) -> Tensor:
        return self.reader.model.text_decoder.cls(states)

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Reading:
        # A clip of weight 0 is left out, unless that weight needs its gradient.
        kept = clips.mask if weights.requires_grad else clips.mask & (weights > 0)
        patches = packed(clips.values, kept).values.flatten(1, 2)
        shares = packed(weights, kept).values.repeat_interleave(self.tokens_per_clip, 1)[:, None]
        words, encoder = packed(text.values, text.mask), self.reader.model.text_encoder
        states, mask = (
            encoder.embeddings(inputs_embeds=words.values.clone()),
            words.mask[:, None, None],
        )
        for layer in encoder.encoder.layer:
            states = attend(layer.attention, states, memory(layer.attention, states), mask)
            states = _attend_to_patches(layer.crossattention, states, patches, shares)
            states = layer.feed_forward_chunk(states)
        memories: list[Tensor] = []

        def decode(tokens: Tensor) -> Tensor:
            memories[:] = memories or self.reader.question_memories(states)
            options, start = tokens.shape[1], self.reader.start
            given = nn.functional.pad(tokens, (1, 0), value=start).flatten(0, 1)
            own = [each.repeat_interleave(options, 1) for each in memories]
            found = self.reader.decode(given, own, mask.repeat_interleave(options, 0))
            return found.unflatten(0, tokens.shape[:2])

        return Reading(Masked(states, words.mask), states[:, 0], decode, self)

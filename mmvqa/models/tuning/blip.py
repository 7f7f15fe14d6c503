"""BLIP-VQA, to fine-tune."""

from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.models.layers import weighted_softmax
from mmvqa.models.pretrained.blip import BLIPVQA, split_heads
from mmvqa.models.tuning.backbone import Reading, TunedBackbone, packed
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


def _attend_to_patches(block: Any, states: Tensor, patches: Tensor, weights: Tensor) -> Tensor:
    """Cross-attention from words ``[N, L, C]`` to patches ``[N, T, C]`` of weights ``[N, 1, T]``.

    A question has a dozen words, and a video thousands of patches. So it makes no keys or values:
    each query goes back through the keys' weights, and only what it read goes through the values'.
    That takes a third of the work, and keeps nothing of the patches' size for the backward pass.
    """
    attention = block.self
    queries = split_heads(block, attention.query(states))
    keys, values = (
        part.weight.unflatten(0, (queries.shape[1], -1))
        for part in (attention.key, attention.value)
    )
    probes = torch.einsum("nhld,hdc->nhlc", queries * queries.shape[-1] ** -0.5, keys)
    scores = probes.flatten(1, 2) @ patches.mT  # The softmax would cancel the keys' bias.
    if weights.requires_grad:
        shares = weighted_softmax(scores, weights)
    else:  # The same in one pass. With no patch at all it reads the padding, which is zeros.
        shares = (scores + weights.log().clamp(min=-1e4)).softmax(-1)
    read = (shares @ patches).unflatten(1, probes.shape[1:3])
    return block.output(
        torch.einsum("nhlc,hdc->nlhd", read, values).flatten(2) + attention.value.bias, states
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

        def watch(_: int, block: Any, states: Masked) -> Tensor:
            return _attend_to_patches(block, states.values, patches, shares)[states.mask]

        decoder = self.reader.encode(packed(text.values, text.mask), watch)
        return Reading(decoder.questions, decoder.questions.values[:, 0], decoder, self)

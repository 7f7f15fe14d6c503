"""A chat model of SmolVLM's family, to fine-tune."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.pretrained.chat import ChatVLM
from mmvqa.models.tuning.backbone import Reading, TunedBackbone, packed
from mmvqa.models.tuning.prompts import padded_tokens
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


@dataclass(frozen=True, slots=True)
class _Context:
    """What N sequences have read: each layer's keys and values, and their mask ``[N, T]``."""

    layers: list[tuple[Tensor, Tensor]]
    mask: Tensor

    def rows(self, index: Tensor) -> "_Context":
        return _Context([(k[index], v[index]) for k, v in self.layers], self.mask[index])


def _starts_of_runs(frames: Masked, weights: Tensor) -> Tensor:
    """Return ``[N]``, false where a row has the frames and the weights of the one before."""
    same = (frames.values[1:] == frames.values[:-1]).flatten(1).all(1)
    same &= (weights[1:] == weights[:-1]).all(1)
    return nn.functional.pad(~same, (1, 0), value=True)


@MODELS.register_module()
class TunedChat(TunedBackbone):
    """SmolVLM's language model. Neighbouring questions about the same frames read them once.

    A clip's weight blends its tokens with the blank image token, and a clip of weight 0 is left
    out of the prompt. So that weight gets no gradient at 0; ``igv`` has one from the complement.

    It takes the arguments of ``TunedBackbone``. The adapters are on the queries and the values.
    """

    reader_class = ChatVLM
    adapted = r".*text_model.*\.(q_proj|v_proj)"

    def drop_tower(self) -> int:
        if (family := self.reader.model.config.model_type) != "smolvlm":
            raise UserError(
                f"{self.reader.name} is of the {family} family, which mmvqa can ask but not tune. "
                "It tunes BLIP-VQA and SmolVLM2."
            )
        del self.reader.model.model.vision_model, self.reader.model.model.connector
        return self.embedding().embedding_dim

    def embedding(self) -> nn.Embedding:
        return self.reader.model.get_input_embeddings()

    def token_logits(self, states: Tensor) -> Tensor:
        return self.reader.model.lm_head(states)

    def _read(self, inputs: Masked, before: _Context | None) -> tuple[Tensor, _Context]:
        """Return the states of embedded tokens ``[N, T, C]``, and the context that they leave."""
        from transformers import DynamicCache

        model: Any = self.reader.model.model.text_model
        cache, mask = DynamicCache(config=model.config), inputs.mask
        if before is not None:
            mask = torch.cat([before.mask, mask], 1)
            for number, (keys, values) in enumerate(before.layers):
                cache.update(keys, values, number)
        positions = (mask.cumsum(1) - 1)[:, -inputs.mask.shape[1] :]
        states = model(
            inputs_embeds=inputs.values,
            attention_mask=mask,
            position_ids=positions,
            cache=cache,
            use_cache=True,
        ).last_hidden_state
        return states, _Context([(layer.keys, layer.values) for layer in cache.layers], mask)

    def _read_frames(self, frames: Masked, weights: Tensor) -> _Context:
        """Read the prompt up to its last image. With no frame at all, it has a blank one."""
        counts = frames.mask.sum(1).clamp(min=1)
        starts = padded_tokens(list(map(self.reader.opening, counts.tolist())), counts.device)
        is_image = starts.mask & (starts.values == self.reader.model.config.image_token_id)
        shown = torch.arange(frames.mask.shape[1], device=counts.device) < counts[:, None]
        inputs = self.embedding()(starts.values)
        shares = weights[shown].repeat_interleave(self.tokens_per_clip).unsqueeze(1)
        inputs[is_image] = inputs[is_image].lerp(frames.values[shown].flatten(0, 1), shares)
        return self._read(starts.holding(inputs), None)[1]

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Reading:
        kept = clips.mask & (weights > 0)
        frames, shares = packed(clips.values, kept), packed(weights, kept).values
        is_new = _starts_of_runs(frames, shares) | weights.requires_grad
        distinct = Masked(frames.values[is_new], frames.mask[is_new])
        context = self._read_frames(distinct, shares[is_new]).rows(is_new.cumsum(0) - 1)
        words = packed(text.values, text.mask)
        states, context = self._read(words, context)
        rows = torch.arange(len(states), device=states.device)
        last = states[rows, words.mask.sum(1) - 1]

        def decode(tokens: Tensor) -> Tensor:
            first = last[:, None, None].expand(-1, tokens.shape[1], -1, -1)
            if not tokens.shape[2]:
                return first
            given = tokens.flatten(0, 1)
            inputs = Masked(self.embedding()(given), torch.ones_like(given, dtype=torch.bool))
            rest, _ = self._read(inputs, context.rows(rows.repeat_interleave(tokens.shape[1])))
            return torch.cat([first, rest.unflatten(0, tokens.shape[:2])], 2)

        return Reading(words.holding(states), last, decode, self)

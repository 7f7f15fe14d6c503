"""A chat model of SmolVLM's family, to fine-tune."""

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.pretrained.chat import ChatVLM
from mmvqa.models.pretrained.decoding import padded_tokens
from mmvqa.models.pretrained.packing import Openings, PackedDecoder
from mmvqa.models.tuning.backbone import Reading, TunedBackbone, packed
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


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

    def _read_frames(self, frames: Masked, weights: Tensor) -> Openings:
        """Read the prompt up to its last image. With no frame at all, it has a blank one."""
        from transformers import DynamicCache

        counts = frames.mask.sum(1).clamp(min=1)
        starts = padded_tokens(map(self.reader.opening, counts.tolist()), counts.device)
        is_image = starts.mask & (starts.values == self.reader.model.config.image_token_id)
        shown = torch.arange(frames.mask.shape[1], device=counts.device) < counts[:, None]
        inputs = self.embedding()(starts.values)
        shares = weights[shown].repeat_interleave(self.tokens_per_clip).unsqueeze(1)
        inputs[is_image] = inputs[is_image].lerp(frames.values[shown].flatten(0, 1), shares)
        model = self.reader.model.get_decoder()
        cache = DynamicCache(config=model.config)
        model(inputs_embeds=inputs, attention_mask=starts.mask, cache=cache, use_cache=True)
        return Openings.of(cache, starts.mask, starts.mask.sum(1))

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Reading:
        kept = clips.mask & (weights > 0)
        frames, shares = packed(clips.values, kept), packed(weights, kept).values
        is_new = _starts_of_runs(frames, shares) | weights.requires_grad
        distinct = Masked(frames.values[is_new], frames.mask[is_new])
        openings = self._read_frames(distinct, shares[is_new])
        opening_of, words = (is_new.cumsum(0) - 1).tolist(), packed(text.values, text.mask)
        decoder = PackedDecoder(self.reader.model, openings, opening_of, words)
        return Reading(decoder.states, decoder.last, decoder, self)

"""A chat model, to fine-tune."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.pretrained.chat import ChatVLM
from mmvqa.models.pretrained.packing import Openings, PackedDecoder
from mmvqa.models.tuning.backbone import Reading, TunedBackbone, packed
from mmvqa.models.tuning.image_tokens import FRAME_SIZE, ImageTokens, tokens_in, tower_outputs
from mmvqa.models.tuning.recomputing import recompute_layers
from mmvqa.models.tuning.unshared import UnsharedDecoder
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

# How far a trial's logits may be from transformers', as a share of their size. It allows bfloat16.
_TOLERANCE = 0.02


def _starts_of_runs(frames: Masked, weights: Tensor) -> Tensor:
    """Return ``[N]``, false where a row has the frames and the weights of the one before."""
    same = (frames.values[1:] == frames.values[:-1]).flatten(1).all(1)
    same &= (weights[1:] == weights[:-1]).all(1)
    return nn.functional.pad(~same, (1, 0), value=True)


@MODELS.register_module()
class TunedChat(TunedBackbone):
    """A chat model's language model. The adapters are on its queries and values.

    Neighbouring questions about the same frames read them once, in the families where ``ChatVLM``
    does. A clip's weight blends its tokens with the blank image token, and a clip of weight 0 is
    left out of the prompt. So that weight gets no gradient at 0; ``igv`` has one from the
    complement.

    It takes the arguments of ``TunedBackbone``, and these.

    Args:
        with_cp: Gradient checkpointing: run each layer again in the backward pass, to save memory.
        frame_size: As for ``ChatVLM``.
        **kwargs: Also the frozen weights' ``dtype``.
    """

    reader_class = ChatVLM
    adapted = r".*(text_model|language_model).*\.(q_proj|v_proj|qkv_proj)"
    reader_settings = {*TunedBackbone.reader_settings, "dtype", "frame_size"}  # noqa: RUF012

    def __init__(
        self,
        video_channels: Sequence[int],
        name: str,
        revision: str | None = None,
        rank: int = 8,
        alpha: int = 16,
        max_new_tokens: int = 32,
        with_cp: bool = False,
        frame_size: Sequence[int] = FRAME_SIZE,
        **kwargs: Any,
    ) -> None:
        shared = video_channels, name, revision, rank, alpha, max_new_tokens
        super().__init__(*shared, frame_size=frame_size, **kwargs)
        if with_cp:
            recompute_layers(self.reader.model.get_decoder())

    def drop_tower(self) -> int:
        model, self.images = self.reader.model, ImageTokens(self.reader)
        if self.reader.share:  # Another family may need some of it to read a prompt.
            for name, part in [*model.base_model.named_children()]:
                if part is not model.get_decoder():
                    delattr(model.base_model, name)
        return self.images.channels

    @torch.no_grad()
    def load_pretrained(self, text_encoder: nn.Module) -> None:
        """Before training, compare an untested family with transformers on one prompt."""
        if self.reader.share:
            return
        reader, was_training = self.reader.eval(), self.training
        inputs = reader.on_device(reader.shown.blank(2))
        expected = reader.model(**inputs, logits_to_keep=1).logits[0, -1].float()
        words = self.embedding()(inputs["input_ids"][:, -len(reader.shown.tail("?", 2)) :])
        refusal = f"{reader.name} is of a family that mmvqa can ask but not tune"
        try:
            tokens = tokens_in(tower_outputs(reader.model.base_model, inputs))
            clips = Masked.pad([tokens.unflatten(0, (2, -1))])
            state = self.fuse(clips, clips.mask.float(), Masked.pad([*words])).pooled[0]
            error = self.token_logits(state.to(words)).float() - expected
        except (AttributeError, RuntimeError, TypeError, ValueError) as cause:
            raise UserError(f"{refusal}: {cause}") from cause
        if not error.norm() <= _TOLERANCE * expected.norm():
            raise UserError(f"{refusal}: from stored tokens, it does not reply as from pixels.")
        reader.train(was_training)

    def embedding(self) -> nn.Embedding:
        return self.reader.model.get_input_embeddings()

    def token_logits(self, states: Tensor) -> Tensor:
        return self.reader.model.get_output_embeddings()(states)

    def _shared(self, frames: Masked, weights: Tensor, words: Masked, stems: Any) -> PackedDecoder:
        """Read each run of equal frames once, and together those that have as many."""
        is_new, counts = _starts_of_runs(frames, weights), frames.mask.sum(1).clamp(min=1)
        is_new |= weights.requires_grad
        groups = {n: is_new & (counts == n) for n in counts.unique().tolist()}
        inputs = (
            self.images.inputs(frames.values[rows, :count], weights[rows, :count])
            for count, rows in groups.items()
        )
        openings = Openings.cat([Openings.read(self.reader.model, part) for part in inputs])
        places = counts[is_new].argsort(stable=True).argsort()
        opening_of = places[is_new.cumsum(0) - 1].tolist()
        return PackedDecoder(self.reader.model, openings, opening_of, words, stems)

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Reading:
        """With no frame at all, the prompt has a blank one."""
        kept, model = clips.mask & (weights > 0), self.reader.model
        frames, shares = packed(clips.values, kept), packed(weights, kept).values
        words = packed(text.values.to(model.dtype), text.mask)
        decoder: PackedDecoder | UnsharedDecoder
        if self.reader.share:
            decoder = self._shared(frames, shares, words, getattr(text, "stems", None))
        else:
            openings = [
                self.images.inputs(frames.values[row, None, :count], shares[row, None, :count])
                for row, count in enumerate(frames.mask.sum(1).clamp(min=1).tolist())
            ]
            decoder = UnsharedDecoder(model, openings, words)
        states = decoder.states.holding(decoder.states.values.float())
        return Reading(states, decoder.last.float(), decoder, self)

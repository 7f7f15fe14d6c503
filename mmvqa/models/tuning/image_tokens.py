"""A chat model's frames as tokens: out of its vision tower, and later into its prompt."""

import inspect
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.models.pretrained.chat import ChatVLM, with_ids
from mmvqa.models.pretrained.chat_inputs import AsEqualImages, AsVideo, take_pixels

FRAME_SIZE = (448, 448)


def tower_outputs(model: Any, inputs: Any) -> Any:
    """Run a base model's vision tower on a processor's outputs."""
    names = inspect.signature(model.get_image_features).parameters
    wanted = {name: value for name, value in inputs.items() if name in names}
    wanted["pixel_values"] = wanted["pixel_values"].to(model.dtype)
    return model.get_image_features(**wanted, return_dict=True)


def tokens_in(outputs: Any) -> Tensor:
    """Return them as ``[T, C]``. Qwen3-VL's tokens for its deeper layers stand beside the first."""
    layers = outputs.pooler_output, *(getattr(outputs, "deepstack_features", None) or ())
    return torch.cat([torch.cat([*images]).flatten(0, -2) for images in layers], 1)


class ImageTokens:
    """Makes the start of a prompt, up to its last frame, from stored tokens.

    Attributes:
        channels: C, the width of a stored token.
    """

    def __init__(self, reader: ChatVLM) -> None:
        assert isinstance(reader.shown, AsEqualImages)
        self.reader, self.model, self.shown = reader, reader.model, reader.shown
        vision = self.model.config.vision_config
        self._deeper = len(getattr(vision, "deepstack_visual_indexes", None) or ())
        self.channels = self.model.get_input_embeddings().embedding_dim * (1 + self._deeper)
        self._blank = cache(self._blank_opening)

    def _blank_opening(self, count: int) -> dict[str, Any]:
        inputs, tail = dict(self.shown.blank(count)), self.shown.tail("?", count)
        take_pixels(inputs)
        if (ids := inputs["input_ids"])[0, -len(tail) :].tolist() != tail:
            raise UserError(f"{self.reader.name} cannot be tuned: its question must follow frames.")
        return with_ids(inputs, ids[:, : -len(tail)])

    @cached_property
    @torch.no_grad()
    def _is_stacked(self) -> bool:
        """Whether the family takes its images' tokens as one tensor, and not as a sequence."""
        if (family := self.model.config.model_type) in AsVideo.FAMILIES:
            return family == "internvl"
        inputs = self.reader.on_device(self.shown.blank(1))
        return torch.is_tensor(tower_outputs(self.model.base_model, inputs).pooler_output)

    def inputs(self, frames: Tensor, weights: Tensor) -> dict[str, Any]:
        """Return the model's arguments for N prompts of frames ``[N, K, P, C]``.

        Their weights ``[N, K]`` blend them with the blank image token.
        """
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        size, count = weights.shape
        blank = self.model.get_input_embeddings()(
            weights.new_tensor(self.model.config.image_token_id, dtype=torch.long)
        )
        blank = torch.nn.functional.pad(blank, (0, self.channels - len(blank))).to(frames)
        blended = blank.lerp(frames, weights[..., None, None].to(frames)).to(self.model.dtype)
        images = blended.repeat_interleave(self.shown.least if count == 1 else 1, 1).flatten(0, 1)
        first, *deeper = images.chunk(1 + self._deeper, -1)
        outputs = BaseModelOutputWithPooling(
            pooler_output=first if self._is_stacked else first.unbind()
        )
        outputs.deepstack_features = [layer.unbind() for layer in deeper]
        inputs = self.reader.on_device(self._blank(count))
        inputs = {name: torch.cat([value] * size) for name, value in inputs.items()}
        return inputs | {"mm_encoder_outputs": {"image": outputs}}

"""Frozen, pretrained networks that turn each clip into one vector."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.io.video.packets import FULL_HD
from mmvqa.models.encoders.pretrained import hub_access, load_hub_model
from mmvqa.registry import MODELS

_PIXELS_PER_PASS = 2**23


class FeatureExtractor(nn.Module, ABC):
    """One stream of clip features.

    The cache key covers its class, its weights, the attributes below and ``describe()``.

    Attributes:
        clip_len: The frames that it reads from each clip.
        frame_interval: The step between them.
        clips_per_pass: How many clips go through it at once.
        least_side: ``shrink`` leaves a frame's short side at least this long.
    """

    clip_len: int = 1
    frame_interval: int = 1
    clips_per_pass: int = 16
    least_side: int = 512

    @abstractmethod
    def describe(self) -> Any:
        """Return, as plain data, every other setting that changes the features."""

    def shrink(self, frame: np.ndarray) -> np.ndarray:
        """Return a uint8 RGB frame ``[H, W, 3]`` as small as gives the same features.

        It is called in another thread as each frame is decoded, to save memory. By default, it
        averages the pixels of a frame above Full HD, which changes the features a little.
        """
        height, width = frame.shape[:2]
        if height * width <= FULL_HD or (factor := min(height, width) // self.least_side) < 2:
            return frame
        return np.asarray(Image.fromarray(frame).reduce(factor))

    @abstractmethod
    def preprocess(self, clips: np.ndarray) -> Tensor:
        """Map uint8 RGB ``[K, clip_len, H, W, 3]`` to the input of ``forward``."""

    @abstractmethod
    def forward(self, inputs: Tensor) -> Tensor:
        """Return ``[K, C]``."""

    @torch.inference_mode()
    def extract(self, clips: np.ndarray, device: torch.device) -> np.ndarray:
        """Map uint8 RGB ``[K, clip_len, H, W, 3]`` to float32 ``[K, C]``."""
        step = min(self.clips_per_pass, max(_PIXELS_PER_PASS * 3 // clips[0].size, 1))
        parts = np.split(clips, range(step, len(clips), step))
        features = [self(self.preprocess(part).to(device)) for part in parts]
        return torch.cat(features).float().cpu().numpy()


@MODELS.register_module()
class HFImageExtractor(FeatureExtractor):
    """A Hugging Face image model on each clip's middle frame, with the model's own preprocessing.

    The feature is the model's pooled output. Without one, it is the class token, or else the mean
    of the tokens or of the last feature map. Of an image-text model, the image side is used.

    Args:
        name: The model's name on the hub, or its folder.
        revision: A commit, branch or tag. ``prepare_config`` fills in the commit.
        first_token: Take the first token even if it is a patch's, as early checkpoints need.
    """

    def __init__(self, name: str, revision: str | None = None, first_token: bool = False) -> None:
        super().__init__()
        model = load_hub_model(name, revision=revision)
        self.model = getattr(model, "vision_model", model)
        no_image_model = f"{name!r} is not an image model. Fix features.appearance.name."
        if self.model.main_input_name != "pixel_values":
            raise UserError(no_image_model)
        if hasattr(self.model.config, "mask_ratio"):  # MAE would hide patches at random.
            self.model.config.mask_ratio = 0.0
        with hub_access(name, revision) as transformers:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )
        try:
            inputs = self.preprocess(np.zeros((1, 1, 256, 256, 3), np.uint8))
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                output = self.model(pixel_values=inputs)
        except Exception as error:  # A model of videos fails in a way of its own.
            raise UserError(no_image_model) from error
        if inputs.ndim != 4:
            raise UserError(no_image_model)
        self.least_side = max(self.least_side, *inputs.shape[2:])
        names = (name for name, _ in self.model.named_parameters())
        self.averages_tokens = not (
            first_token
            or getattr(output, "pooler_output", None) is not None
            or output.last_hidden_state.ndim != 3
            or any(re.search("cls_token|class_embedding|class_token", name) for name in names)
        )

    def describe(self) -> Any:
        config = json.loads(self.model.config.to_json_string())
        config.pop("transformers_version", None)
        settings = config, type(self.processor).__name__, self.processor.to_dict()
        return (*settings, "mean") if self.averages_tokens else settings

    def preprocess(self, clips: np.ndarray) -> Tensor:
        images = self.processor(
            list(clips[:, 0]), return_tensors="pt", input_data_format="channels_last"
        )
        return images["pixel_values"]

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.model(pixel_values=inputs)
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        hidden: torch.Tensor = output.last_hidden_state
        if hidden.ndim != 3:
            return hidden.flatten(2).mean(2)
        return hidden.mean(1) if self.averages_tokens else hidden[:, 0]

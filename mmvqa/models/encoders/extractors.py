"""Frozen, pretrained networks that turn each clip into one vector."""

import json
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.encoders.pretrained import hub_access, load_hub_model
from mmvqa.registry import MODELS


class FeatureExtractor(nn.Module, ABC):
    """One stream of clip features.

    The cache key covers its class, its weights, the attributes below and ``describe()``.

    Attributes:
        clip_len: The frames that it reads from each clip.
        frame_interval: The step between them.
        clips_per_pass: How many clips go through it at once.
    """

    clip_len: int = 1
    frame_interval: int = 1
    clips_per_pass: int = 16

    @abstractmethod
    def describe(self) -> Any:
        """Return, as plain data, every other setting that changes the features."""

    def shrink(self, frame: np.ndarray) -> np.ndarray:
        """Return a uint8 RGB frame ``[H, W, 3]`` as small as gives the same features.

        It is called in another thread as each frame is decoded, to save memory.
        """
        return frame

    @abstractmethod
    def preprocess(self, clips: np.ndarray) -> Tensor:
        """Map uint8 RGB ``[K, clip_len, H, W, 3]`` to the input of ``forward``."""

    @abstractmethod
    def forward(self, inputs: Tensor) -> Tensor:
        """Return ``[K, C]``."""

    @torch.inference_mode()
    def extract(self, clips: np.ndarray, device: torch.device) -> np.ndarray:
        """Map uint8 RGB ``[K, clip_len, H, W, 3]`` to float32 ``[K, C]``."""
        parts = np.split(clips, range(self.clips_per_pass, len(clips), self.clips_per_pass))
        features = [self(self.preprocess(part).to(device)) for part in parts]
        return torch.cat(features).float().cpu().numpy()


@MODELS.register_module()
class HFImageExtractor(FeatureExtractor):
    """A Hugging Face image model on each clip's middle frame, with the model's own preprocessing.

    The feature is the model's pooled output. Without one, it is the first token or the mean of
    the last feature map. Of an image-text model, the image side is used.

    Args:
        name: The model's name on the hub, or its folder.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        model = load_hub_model(name)
        self.model = getattr(model, "vision_model", model)
        if self.model.main_input_name != "pixel_values":
            raise UserError(f"{name!r} is not an image model. Fix features.appearance.name.")
        if hasattr(self.model.config, "mask_ratio"):  # MAE would hide patches at random.
            self.model.config.mask_ratio = 0.0
        with hub_access(name) as transformers:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )

    def describe(self) -> Any:
        config = json.loads(self.model.config.to_json_string())
        config.pop("transformers_version", None)
        return config, type(self.processor).__name__, self.processor.to_dict()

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
        return hidden[:, 0] if hidden.ndim == 3 else hidden.flatten(2).mean(2)

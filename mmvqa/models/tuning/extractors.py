"""The frozen image sides of pretrained models, whose outputs go to the feature cache."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmvqa.errors import check_choice
from mmvqa.models.encoders import FeatureExtractor
from mmvqa.models.pretrained import BLIPVQA, ChatVLM, ImageTextMatcher
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.hub import FLOATS, HubModel, hub_config
from mmvqa.models.tuning.image_tokens import FRAME_SIZE, tokens_in, tower_outputs
from mmvqa.registry import MODELS


class _ImageSide(FeatureExtractor):
    """Keeps only the named ``parts`` of a model. The features are float16, to halve the cache."""

    def __init__(self, whole: HubModel, model: Any, *parts: str) -> None:
        super().__init__()
        for name in {name for name, _ in model.named_children()} - set(parts):
            delattr(model, name)
        self.model, self.processor = model, whole.processor.image_processor

    def describe(self) -> Any:
        config = json.loads(self.model.config.vision_config.to_json_string())
        config.pop("transformers_version", None)
        return config, type(self.processor).__name__, self.processor.to_dict()

    def preprocess(self, clips: np.ndarray) -> Tensor:
        images = list(map(Image.fromarray, clips[:, 0]))
        return self.processor(images, return_tensors="pt")["pixel_values"]

    def extract(self, clips: np.ndarray, device: torch.device) -> np.ndarray:
        return super().extract(clips, device).astype(np.float16)


@MODELS.register_module()
class VisionTower(_ImageSide):
    """All of a frame's tokens from BLIP's or a chat model's vision tower, end to end in one vector.

    Args:
        name: The model's name on the hub, or its folder. It is filled in from the backbone.
        revision: Likewise.
        dtype: Likewise.
        frame_size: Likewise.
    """

    clips_per_pass = 1  # Larger passes are no faster on a CPU.

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        dtype: str = "float32",
        frame_size: Sequence[int] = FRAME_SIZE,
    ) -> None:
        check_choice("dtype", dtype, FLOATS)
        settings: dict[str, Any] = {"name": name, "revision": revision, "dtype": dtype}
        is_blip = hub_config(name, revision).model_type == "blip"
        reader = BLIPVQA(**settings) if is_blip else ChatVLM(**settings, frame_size=frame_size)
        model, language = reader.model.base_model, [*reader.language_side().children()]
        parts = (part for part, module in model.named_children() if module not in language)
        super().__init__(reader, model, *parts)
        self.shown: Any = None if is_blip else reader.shown

    def describe(self) -> Any:
        size = self.shown and self.shown.size
        return (*super().describe(), size) if size else super().describe()

    def preprocess(self, clips: np.ndarray) -> Any:
        if self.shown is None:
            return super().preprocess(clips)
        return self.shown.inputs([Frame.of(clips[0, 0])], "?")

    def forward(self, inputs: Any) -> Tensor:
        if self.shown is None:
            return self.model.vision_model(inputs).last_hidden_state.flatten(1)
        inputs = {"pixel_values": inputs} if torch.is_tensor(inputs) else inputs
        return tokens_in(tower_outputs(self.model, inputs))[: self.shown.tokens].reshape(1, -1)


@MODELS.register_module()
class MatcherExtractor(_ImageSide):
    """A frame's vector in an image-text model's space, of unit length.

    Args:
        name: The model's name on the hub, or its folder. It is filled in from ``model.matcher``.
        revision: Likewise.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        matcher = ImageTextMatcher(name=name, revision=revision)
        matcher.require_images()
        super().__init__(matcher, matcher.model, "vision_model", "visual_projection")

    def forward(self, inputs: Tensor) -> Tensor:
        found = self.model.get_image_features(pixel_values=inputs).pooler_output
        return torch.nn.functional.normalize(found, dim=-1)

"""Feature extractors from mmpretrain's and MMAction2's backbones."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as images

from mmvqa.errors import UserError, require_toolbox
from mmvqa.messages import listing
from mmvqa.models.encoders.extractors import FeatureExtractor
from mmvqa.models.encoders.pretrained import read_weights
from mmvqa.registry import MODELS


def _backbone_weights(checkpoint: str) -> dict[str, Tensor]:
    weights = read_weights(checkpoint)
    inside = {
        k.removeprefix("backbone."): v for k, v in weights.items() if k.startswith("backbone.")
    }
    return inside or weights


class _ToolboxExtractor(FeatureExtractor):
    scope: ClassVar[str]

    def __init__(
        self,
        backbone: Mapping[str, Any],
        checkpoint: str,
        resize: int = 256,
        crop: int = 224,
        mean: Sequence[float] = (123.675, 116.28, 103.53),
        std: Sequence[float] = (58.395, 57.12, 57.375),
    ) -> None:
        super().__init__()
        require_toolbox(self.scope, type(self).__name__)
        self.architecture = {**backbone, "_scope_": self.scope}
        self.resize, self.crop, self.mean, self.std = resize, crop, list(mean), list(std)
        self.backbone = MODELS.build(self.architecture)
        try:
            missing = self.backbone.load_state_dict(_backbone_weights(checkpoint), strict=False)[0]
        except RuntimeError as error:
            missing = str(error).splitlines()[1:]
        if missing:
            raise UserError(
                f"{checkpoint} lacks these weights of {backbone['type']}, or has other shapes:\n"
                f"{listing(missing, 8)}\nUse the backbone settings that it was trained with."
            )

    def describe(self) -> Any:
        return self.architecture, self.resize, self.crop, self.mean, self.std

    def shrink(self, frame: np.ndarray) -> np.ndarray:
        if min(frame.shape[:2]) <= self.resize:
            return frame
        planes = torch.from_numpy(np.ascontiguousarray(frame)).unsqueeze(0).permute(0, 3, 1, 2)
        return images.resize(planes, [self.resize])[0].permute(1, 2, 0).numpy()

    def preprocess(self, clips: np.ndarray) -> Tensor:
        """Return ``[K, 3, clip_len, crop, crop]``."""
        frames = torch.from_numpy(clips).flatten(0, 1).permute(0, 3, 1, 2)
        frames = images.center_crop(images.resize(frames, [self.resize]), [self.crop])
        frames = images.normalize(frames.float(), self.mean, self.std)
        return frames.unflatten(0, clips.shape[:2]).transpose(1, 2).contiguous()


def _pool(output: Any) -> Tensor:
    """Return ``[K, C]`` from a vector, tokens, a feature map, or a (map, class token) pair."""
    if not isinstance(output, Tensor):
        return _pool(output[-1])
    if output.ndim == 3:
        return output.mean(1)
    return output if output.ndim == 2 else output.flatten(2).mean(2)


@MODELS.register_module()
class MMPretrainExtractor(_ToolboxExtractor):
    """An mmpretrain backbone on each clip's middle frame; its last stage, averaged.

    Args:
        backbone: The backbone's config, as in mmpretrain.
        checkpoint: The path or URL of its weights, alone or inside a classifier.
        resize: The length of a frame's short side, before the crop.
        crop: The side of the centre crop.
        mean: Subtracted from RGB values of 0 to 255.
        std: What they are then divided by.
    """

    scope = "mmpretrain"

    def forward(self, inputs: Tensor) -> Tensor:
        return _pool(self.backbone(inputs.squeeze(2)))


@MODELS.register_module()
class MMActionExtractor(_ToolboxExtractor):
    """An MMAction2 3D backbone on each clip; its last stage, averaged over time and space.

    SlowFast's two pathways stand side by side.

    Args:
        backbone: The backbone's config, as in MMAction2.
        checkpoint: The path or URL of its weights, alone or inside a recognizer.
        clip_len: The frames in a clip.
        frame_interval: The step between them.
        **kwargs: ``resize``, ``crop``, ``mean`` and ``std``, as for ``MMPretrainExtractor``.
    """

    scope = "mmaction"
    clips_per_pass = 4

    def __init__(
        self,
        backbone: Mapping[str, Any],
        checkpoint: str,
        clip_len: int = 16,
        frame_interval: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, checkpoint, **kwargs)
        self.clip_len, self.frame_interval = clip_len, frame_interval

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.backbone(inputs)
        if hasattr(self.backbone, "fast_path"):
            return torch.cat([_pool(pathway) for pathway in output], 1)
        return _pool(output)

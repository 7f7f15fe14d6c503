"""Two extractors with no weights, for videos of simple shapes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmvqa.models.encoders.extractors import FeatureExtractor
from mmvqa.registry import MODELS

_LEVELS = 4
_NOISE_LEVEL = 24
# Pixels of foreground below which a clip counts as empty.
_MIN_AREA = 8


@MODELS.register_module()
class ColorHistogram(FeatureExtractor):
    """Appearance: the share of the middle frame in each of 64 colours, on a log scale."""

    def describe(self) -> Any:
        return _LEVELS

    def preprocess(self, clips: np.ndarray) -> Tensor:
        return torch.from_numpy(clips[:, 0] // (256 // _LEVELS)).long()

    def forward(self, inputs: Tensor) -> Tensor:
        red, green, blue = inputs.flatten(1, 2).unbind(-1)
        colors = (red * _LEVELS + green) * _LEVELS + blue
        counts = colors.new_zeros(len(colors), _LEVELS**3)
        counts.scatter_add_(1, colors, torch.ones_like(colors))
        return (100 * counts / colors.shape[1]).log1p() / 2


@MODELS.register_module()
class ForegroundMotion(FeatureExtractor):
    """Motion: the change in the foreground's position, width and height between two frames.

    The foreground is whatever differs from both ends of its row of pixels.

    Args:
        frame_interval: The step between the two frames.
    """

    clip_len = 2

    def __init__(self, frame_interval: int = 2) -> None:
        super().__init__()
        self.frame_interval = frame_interval

    def describe(self) -> Any:
        return _NOISE_LEVEL, _MIN_AREA

    def preprocess(self, clips: np.ndarray) -> Tensor:
        planes = np.ascontiguousarray(np.moveaxis(clips, -1, 0), np.int16)
        left, right = (np.abs(planes - planes[..., [end]]).max(0) for end in (0, -1))
        return torch.from_numpy(np.minimum(left, right))

    def forward(self, inputs: Tensor) -> Tensor:
        cover = (inputs / _NOISE_LEVEL - 1).clamp(0, 1)
        area = cover.sum((2, 3))
        changes = []
        for profile in (cover.sum(2), cover.sum(3)):
            share = profile / area.clamp(min=1).unsqueeze(-1)
            place = torch.linspace(0, 1, profile.shape[-1], device=inputs.device)
            centre = (share * place).sum(-1)
            variance = (share * (place - centre.unsqueeze(-1)) ** 2).sum(-1)
            # Scaled so that a change which is easy to see is about 1.
            changes += [16 * centre.diff(), 5 * (variance + 1e-6).log().diff()]
        return torch.cat(changes, 1) * (area.amin(1, keepdim=True) > _MIN_AREA)

"""From uint8 frames to patch tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.structures.patches import patch_grid


class PatchEmbedding(nn.Module):
    """Normalises patches, and gives each a vector that knows its place. It cuts frames itself.

    This runs on the model's device, so dataloaders and the memory bank hold bytes.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        channels: int,
        image_size: int,
        patch_size: int,
        mean: Sequence[float],
        std: Sequence[float],
    ) -> None:
        super().__init__()
        if image_size % patch_size:
            raise ValueError(f"patch_size={patch_size} does not divide image_size={image_size}.")
        self.image_size, self.patch_size = image_size, patch_size
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32), persistent=False)
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32), persistent=False)
        self.project = nn.Linear(3 * patch_size**2, channels)
        self.places = nn.Parameter(0.02 * torch.randn((image_size // patch_size) ** 2, channels))

    def forward(self, frames: Tensor) -> Tensor:
        """Map RGB ``[B, K, 1, H, W, 3]``, or ``Patchify``'s cut of it, to ``[B, K, P, D]``."""
        side, size = self.image_size, self.patch_size
        if frames.shape[2:] == (1, side, side, 3):
            frames = patch_grid(frames, size)
        elif frames.shape[2:] != (1, side // size, side // size, 3 * size**2):
            raise UserError(
                f"The backbone reads single frames of {side}×{side} pixels, whole or in patches of "
                f"{size}, and got clips of shape {list(frames.shape[2:])}. Give CropFrames that "
                "size and Patchify that patch_size, or set model.backbone.patch_size=None to read "
                "clip features."
            )
        pixels = (frames.flatten(2, 4).unflatten(3, (-1, 3)) - self.mean) / self.std
        return self.project(pixels.flatten(3)) + self.places

"""The layout of patches, which pipelines and backbones share."""

from math import isqrt

from torch import Tensor


def patch_grid(frames: Tensor, size: int) -> Tensor:
    """Cut ``[..., H, W, 3]`` into ``[..., H / size, W / size, size * size * 3]``."""
    return frames.unflatten(-3, (-1, size)).unflatten(-2, (-1, size)).transpose(-4, -3).flatten(-3)


def whole_frames(grid: Tensor) -> Tensor:
    """Undo ``patch_grid``. Frames stay as they are, since they are patches of one pixel."""
    size = isqrt(grid.shape[-1] // 3)
    return grid.unflatten(-1, (size, size, 3)).transpose(-4, -3).flatten(-5, -4).flatten(-3, -2)

"""Cutting frames into patches."""

from typing import Any

import numpy as np
import torch

from mmvqa.errors import UserError
from mmvqa.registry import TRANSFORMS
from mmvqa.structures.patches import patch_grid


@TRANSFORMS.register_module()
class Patchify:
    """Cuts the frames in ``clips`` into patches, which stay bytes. It follows all frame steps.

    ``[K, clip_len, H, W, 3]`` becomes ``[K, clip_len, H / size, W / size, size * size * 3]``.

    Args:
        patch_size: The patches' height and width. If it is not given, ``prepare_config`` fills in
            that of a ``ViT`` or an ``AllInOne``, where ``PackVQAInputs`` comes next. With None, the
            frames stay whole.
    """

    def __init__(self, patch_size: int | None = None) -> None:
        if patch_size is not None and (type(patch_size) is not int or patch_size < 1):
            raise ValueError(f"patch_size must be a whole number above 0, not {patch_size!r}.")
        self.patch_size = patch_size

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if (size := self.patch_size) is None:
            return results
        clips = np.ascontiguousarray(results.get("clips", ()))
        if clips.ndim != 5 or clips.shape[4] != 3:
            raise UserError("Patchify needs whole frames. Put it after DecodeFrames, and once.")
        if clips.shape[2] % size or clips.shape[3] % size:
            raise UserError(
                f"Patchify cannot cut {clips.shape[3]}×{clips.shape[2]} pixels into patches of "
                f"{size}. Put a crop to a multiple of that before it, such as mmvqa.CropFrames."
            )
        return results | {"clips": patch_grid(torch.from_numpy(clips), size).numpy()}

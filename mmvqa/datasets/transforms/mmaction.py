"""MMAction2's transforms in a pipeline of mmvqa's.

They read and write ``imgs``, a flat list of frames. mmvqa's steps use ``clips``.
"""

from typing import Any

import numpy as np

from mmvqa.errors import UserError


class FrameResults(dict[str, Any]):
    """A pipeline's dict, whose ``clips`` can also be read and written under MMAction2's keys.

    Only ``clips`` is stored, so the two kinds of step can follow each other in any order.
    """

    def __or__(self, changes: Any) -> Any:
        return FrameResults(super().__or__(changes))

    def __contains__(self, key: object) -> bool:
        return key in ("imgs", "img_shape", "modality") or super().__contains__(key)

    def __missing__(self, key: str) -> Any:
        if key == "imgs":  # Copies, since Flip and RandomErasing write in place.
            return [frame.copy() for clip in self["clips"] for frame in clip]
        if key == "img_shape":
            return self["clips"].shape[2:4]
        if key == "modality":
            return "RGB"
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "lazy":
            raise UserError("mmvqa runs MMAction2's transforms one by one. Remove lazy=True.")
        if key == "imgs":
            key, value = "clips", self._as_clips(np.stack(value))
        super().__setitem__(key, value)

    def _as_clips(self, frames: np.ndarray) -> np.ndarray:
        count, length, height, width = self["clips"].shape[:4]
        if len(frames) != count * length:
            raise UserError(
                f"A transform made {len(frames)} frames out of {count * length}, and a model "
                "reads one view of a video. Use mmaction.CenterCrop, not ThreeCrop or TenCrop."
            )
        # A step says what size it is about to make. CenterCrop does not check that it can.
        wanted = tuple(self.pop("img_shape", frames.shape[1:3]))
        if wanted != frames.shape[1:3]:
            raise UserError(
                f"A transform cannot cut {wanted[1]}×{wanted[0]} pixels out of {width}×{height}. "
                "Put a Resize of at least that size before it."
            )
        return frames.reshape(count, length, *frames.shape[1:])

"""The last step of every pipeline."""

from typing import Any

import numpy as np
import torch

from mmvqa.registry import TRANSFORMS
from mmvqa.structures import VQADataSample


@TRANSFORMS.register_module()
class PackVQAInputs:
    """Turns ``clips`` ``[K, ...]``, ``clip_times`` and ``record`` into a model's input."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        times = results.get("clip_times")
        sample = VQADataSample(
            record=results["record"],
            clip_times=None if times is None else list(map(tuple, times.tolist())),
        )
        if (shown := results.get("frame_times")) is not None:
            sample.frame_times = shown[:, shown.shape[1] // 2].tolist()
        if "sample_idx" in results:
            sample.index = results["sample_idx"]
        clips = torch.from_numpy(np.ascontiguousarray(results["clips"]))
        return {"inputs": clips, "data_samples": sample}

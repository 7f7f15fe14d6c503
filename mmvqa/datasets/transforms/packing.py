"""The last step of every pipeline."""

import math
from typing import Any

import numpy as np
import torch

from mmvqa.io.records import Span
from mmvqa.registry import TRANSFORMS
from mmvqa.structures import VQADataSample


@TRANSFORMS.register_module()
class PackVQAInputs:
    """Turns ``clips`` ``[K, ...]``, ``clip_times`` and ``record`` into a model's input.

    Questions that follow each other with the same frames share one tensor of them.
    """

    _last: torch.Tensor | None = None
    _last_times: list[Span] | None = None

    def _tensor(self, clips: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(clips))
        if tensor.dtype != torch.uint8:
            return tensor
        if self._last is None or not tensor.equal(self._last):
            self._last = tensor
        return self._last

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        times = results.get("clip_times")
        spans = None if times is None else list(map(tuple, times.tolist()))
        if spans != self._last_times:  # Each prediction keeps them, and there may be hundreds.
            self._last_times = spans
        sample = VQADataSample(record=results["record"], clip_times=self._last_times)
        if (shown := results.get("frame_times")) is not None:
            sample.frame_times = shown[:, shown.shape[1] // 2].tolist()
            sample.frame_spans = sample.clip_times
        if "subtitles" in results:
            start, end = (0, math.inf) if times is None else (times.min(), times.max())
            sample.subtitles = [c for c in results["subtitles"] if c.start < end and c.end >= start]
        if (evidence := results.get("evidence")) is not None:
            sample.evidence = evidence
            sample.text_searches = [s for s in evidence.searches if s.track.texts is not None]
        if "sample_idx" in results:
            sample.index = results["sample_idx"]
        return {"inputs": self._tensor(results["clips"]), "data_samples": sample}

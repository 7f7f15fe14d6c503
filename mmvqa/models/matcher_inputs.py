"""A frozen image-text model's view of a batch, for a selector to start from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from mmvqa.io.records import Record
from mmvqa.registry import MODELS, building
from mmvqa.structures import Masked

_KEPT_QUESTIONS = 2**17


class MatcherInputs:
    """Takes the matcher's stream off the clip features, and embeds the questions beside it.

    It is no module, so the matcher stays out of the checkpoint and the optimizer.

    Args:
        matcher: The config of an ``ImageTextMatcher``.
        channels: The width of its vectors, which are the last stream of the features.
    """

    def __init__(self, matcher: dict[str, Any], channels: int) -> None:
        with building():
            self.matcher = MODELS.build(matcher)
        self.channels = channels
        self._questions: LRUCache[str, np.ndarray] = LRUCache(_KEPT_QUESTIONS)

    def _embedded(self, question: str, device: torch.device) -> np.ndarray:
        """Embed it alone, so that its rounding does not depend on what was asked before."""
        if question not in self._questions:
            with torch.autocast(device.type, enabled=False):
                (self._questions[question],) = self.matcher.to(device).embed_texts([question])
        return self._questions[question]

    def __call__(
        self, clips: Sequence[Tensor], records: Sequence[Record], device: torch.device
    ) -> tuple[list[Tensor], tuple[Masked, Tensor]]:
        """Return the other streams of each video's ``[K, C]``, and ``VQABatch.matched``."""
        embeddings = Masked.pad([video[:, -self.channels :].float() for video in clips]).to(device)
        questions = np.stack([self._embedded(record.question, device) for record in records])
        rest = [video[:, : -self.channels] for video in clips]
        return rest, (embeddings, torch.from_numpy(questions).to(device))

"""The two losses that ``igv-sparse`` adds to IGV."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.registry import MODELS
from mmvqa.structures import Masked


@MODELS.register_module()
class MatchingLoss(nn.Module):
    """A question must pick its own video out of the batch, by that video's best clips.

    A question hints at its answer, and so at any scene that goes with the answer. Among videos
    with the same answer that hint is worth nothing, and only clips of what is *asked* help.

    Args:
        loss_weight: The weight.
        other_answers: How much a rival with another answer counts, where one with the same answer
            counts 1. Keep it above 0: a rare answer has no other rivals.
    """

    def __init__(self, loss_weight: float = 1.0, other_answers: float = 1.0) -> None:
        super().__init__()
        if other_answers <= 0:
            raise ValueError(f"other_answers must be above 0, not {other_answers}.")
        self.loss_weight, self.other_answers = loss_weight, other_answers

    def forward(
        self, keys: Masked, queries: Tensor, video_keys: Tensor, answer_keys: Tensor | None = None
    ) -> Tensor:
        """Match queries ``[B, D]`` with clips ``[B, K, D]``. A video is never its own rival."""
        matches = torch.einsum("qd,vkd->qvk", queries, keys.values).float()
        by_video = matches.masked_fill(~keys.mask, -torch.inf).logsumexp(-1)
        by_video = by_video - keys.mask.sum(1).log()
        if answer_keys is not None:
            differs = answer_keys != answer_keys.unsqueeze(1)
            by_video = by_video + differs * math.log(self.other_answers)
        positives = torch.arange(len(queries), device=queries.device)
        repeats = (video_keys == video_keys.unsqueeze(1)) & (positives != positives.unsqueeze(1))
        by_video = by_video.masked_fill(repeats, -torch.inf)
        return self.loss_weight * F.cross_entropy(by_video, positives)


@MODELS.register_module()
class SizeLoss(nn.Module):
    """The share of clips that a batch selects beyond its budget.

    Args:
        loss_weight: The weight.
        budget: The share that is free. One clip per video always is.
    """

    def __init__(self, loss_weight: float = 3.0, budget: float = 0.2) -> None:
        super().__init__()
        self.loss_weight, self.budget = loss_weight, budget

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:
        """Take selection probabilities ``[B, K]``, which are 0 where ``mask`` is false."""
        lengths = mask.sum(1)
        excess = scores.sum(1) / lengths - (1 / lengths).clamp(min=self.budget)
        return self.loss_weight * excess.mean().relu()

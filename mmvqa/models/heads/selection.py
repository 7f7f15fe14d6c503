"""Turning each clip's odds into a hard choice."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, slots=True)
class Selection:
    """The causal scene.

    Attributes:
        weights: ``[B, K]``, 1 for a causal clip and 0 for the rest and for padding. In training
            they are sampled, and carry a straight-through gradient.
        scores: ``[B, K]``, each clip's probability of being selected; 0 for padding.
    """

    weights: Tensor
    scores: Tensor

    def share(self, mask: Tensor) -> Tensor:
        """Return the share of the real clips that the head would select, for the log."""
        return self.scores.detach().sum() / mask.sum()


def select(log_odds: Tensor, mask: Tensor, tau: float, sample: bool) -> Selection:
    """Select clips by hard Gumbel-softmax (equation 9), or without noise; always at least one.

    Args:
        log_odds: ``[B, K]``, each clip's causal logit minus its complement logit.
        mask: ``[B, K]``, true where the clip is real.
        tau: The temperature.
        sample: Whether to add the noise.
    """
    drawn = log_odds
    if sample:  # The difference of two Gumbel variables is logistic.
        drawn = log_odds + torch.rand_like(log_odds).logit(eps=1e-7)
    ranking = drawn.detach().masked_fill(~mask, -torch.inf)
    hard = (ranking > 0).scatter(1, ranking.argmax(1, keepdim=True), True)
    soft = (drawn / tau).sigmoid()
    return Selection((hard + (soft - soft.detach())) * mask, log_odds.sigmoid() * mask)

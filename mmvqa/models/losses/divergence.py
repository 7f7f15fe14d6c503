"""IGV's two invariance losses.

The paper and the authors' code write each divergence in opposite orders. The default, with the
clean distribution first, is the code's; ``reverse=True`` is the paper's.
"""

import torch
from torch import Tensor, nn

from mmvqa.models.losses.classification import log_probabilities, mean_where
from mmvqa.registry import MODELS


class _KLLoss(nn.Module):
    def __init__(self, loss_weight: float = 1.0, reverse: bool = False) -> None:
        super().__init__()
        self.loss_weight, self.reverse = loss_weight, reverse

    def divergence(self, clean: Tensor, other: Tensor, mask: Tensor | None) -> Tensor:
        """Return the weighted divergence ``[B]`` between the softmaxes of two sets of logits."""
        log_p, log_q = log_probabilities(clean, mask), log_probabilities(other, mask)
        if self.reverse:
            log_p, log_q = log_q, log_p
        return self.loss_weight * (log_p.exp() * (log_p - log_q)).sum(-1)


@MODELS.register_module()
class UniformKLLoss(_KLLoss):
    """KL(uniform ‖ complement): the complement should favour no answer (equation 12)."""

    def forward(self, complement: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.divergence(torch.zeros_like(complement), complement, mask).mean()


@MODELS.register_module()
class ConsistencyKLLoss(_KLLoss):
    """KL(causal ‖ intervened): a new complement should not change the answer (equation 13).

    The gradient reaches both predictions. Only samples true in ``counted`` ``[B]`` count.
    """

    def forward(
        self, causal: Tensor, intervened: Tensor, counted: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        return mean_where(self.divergence(causal, intervened, mask), counted)

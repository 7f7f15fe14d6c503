"""Heads that split a video into the causal scene and its complement."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.models.layers import AttentionPool, MaskedBiRNN, weighted_softmax
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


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


@MODELS.register_module()
class GroundingHead(nn.Module):
    """IGV's grounding indicator, as published (equations 6 to 10).

    Equation 9 uses two attention *probabilities* as a clip's logits, so in training each clip is
    chosen with a probability between 0.27 and 0.73. Evaluation takes the likelier side, without
    noise. At least one clip is always selected.

    Args:
        clip_channels: The backbone's clip width.
        word_channels: The backbone's text width.
        tokens_per_clip: The backbone's P. More than one token is pooled by attention.
        hidden_channels: The width of each RNN direction.
        cell: ``"gru"`` or ``"lstm"``.
        tau: The Gumbel-softmax temperature.
    """

    num_maps = 2

    def __init__(
        self,
        clip_channels: int,
        word_channels: int,
        tokens_per_clip: int = 1,
        hidden_channels: int = 512,
        cell: str = "gru",
        tau: float = 1.0,
    ) -> None:
        super().__init__()
        self.tau = tau
        self.pool = AttentionPool(clip_channels) if tokens_per_clip > 1 else None
        self.video_rnn = MaskedBiRNN(clip_channels, hidden_channels, cell)
        self.question_rnn = MaskedBiRNN(word_channels, hidden_channels, cell)
        width = 2 * hidden_channels
        self.keys = nn.Linear(width, self.num_maps * width, bias=False)
        self.queries = nn.Linear(width, self.num_maps * width)

    def affinities(self, clips: Masked, question: Masked) -> Tensor:
        """Return each map's match ``[B, num_maps, K]`` between the question and the clips."""
        tokens = clips.zeroed()
        if self.pool is None:
            pooled = tokens.squeeze(2)
        else:
            pooled = self.pool(tokens, tokens.new_ones(tokens.shape[2]))
        local = self.video_rnn(Masked(pooled, clips.mask)).values  # (6)
        query = MaskedBiRNN.final_state(self.question_rnn(question))
        width = local.shape[-1]
        keys = self.keys(F.layer_norm(local, [width])).unflatten(-1, (-1, width))
        queries = self.queries(query).unflatten(-1, (-1, width))
        return torch.einsum("bkmd,bmd->bmk", keys, queries).float() * width**-0.5

    def log_odds(self, clips: Masked, question: Masked) -> Tensor:
        """Return each clip's causal logit minus its complement logit, ``[B, K]``."""
        attention = weighted_softmax(self.affinities(clips, question), clips.mask.unsqueeze(1))
        causal, complement = attention.unbind(1)  # (7), (8)
        return causal - complement

    def forward(self, clips: Masked, question: Masked) -> Selection:
        """Select among embedded clips ``[B, K, P, D]``, for bare questions ``[B, L, D]``."""
        log_odds = self.log_odds(clips, question)
        drawn = log_odds
        if self.training:  # (9): the difference of two Gumbel variables is logistic.
            drawn = log_odds + torch.rand_like(log_odds).logit(eps=1e-7)
        ranking = drawn.detach().masked_fill(~clips.mask, -torch.inf)
        hard = (ranking > 0).scatter(1, ranking.argmax(1, keepdim=True), True)
        soft = (drawn / self.tau).sigmoid()
        weights = hard + (soft - soft.detach())
        return Selection(weights * clips.mask, log_odds.sigmoid() * clips.mask)

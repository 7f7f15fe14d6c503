"""Transformer blocks, whose keys each have a weight."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.models.layers.attention import weighted_softmax


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, weights: Tensor, heads: int, dropout: float = 0.0
) -> Tensor:
    """Multi-head attention, in which a key counts in proportion to its weight.

    It is one fused kernel, unless the weights need a gradient: the kernel takes them as a bias of
    log(weight), which has no slope at 0.

    Args:
        queries: ``[B, Q, D]``.
        keys: ``[B, T, D]``.
        values: ``[B, T, D]``.
        weights: ``[B, T]``, from 0 to 1, or a mask.
        heads: The number of heads. It must divide D.
        dropout: The rate on the attention's shares. Give 0 outside training.
    """
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    weights = weights[:, None, None]
    if weights.requires_grad:
        shares = weighted_softmax((q * q.shape[-1] ** -0.5) @ k.transpose(2, 3), weights)
        read = F.dropout(shares.to(v.dtype), dropout) @ v
    else:
        bias = weights if weights.dtype == torch.bool else weights.log().to(q.dtype)
        read = F.scaled_dot_product_attention(q, k, v, attn_mask=bias, dropout_p=dropout)
    return read.transpose(1, 2).flatten(2)


class _Block(nn.Module):
    def __init__(
        self, channels: int, heads: int, mlp_ratio: float, dropout: float, norm_eps: float
    ) -> None:
        super().__init__()
        if channels % heads:
            raise ValueError(f"num_heads={heads} does not divide the width, {channels}.")
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.attention_norm = nn.LayerNorm(channels, norm_eps)
        self.attention_out = nn.Linear(channels, channels)
        self.mlp_norm = nn.LayerNorm(channels, norm_eps)
        self.mlp_in = nn.Linear(channels, round(mlp_ratio * channels))
        self.mlp_out = nn.Linear(self.mlp_in.out_features, channels)

    def _update(self, tokens: Tensor, read: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.attention_out(read))
        return tokens + self.dropout(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(tokens)))))


class SelfAttentionBlock(_Block):
    """A vision transformer's block."""

    def __init__(
        self, channels: int, heads: int, mlp_ratio: float, dropout: float, norm_eps: float
    ) -> None:
        super().__init__(channels, heads, mlp_ratio, dropout, norm_eps)
        self.qkv = nn.Linear(channels, 3 * channels)

    def forward(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """Update ``[B, T, D]`` tokens. Each is read in proportion to its weight in ``[B, T]``."""
        queries, keys, values = self.qkv(self.attention_norm(tokens)).chunk(3, -1)
        return self._update(tokens, attend(queries, keys, values, weights, self.heads))


class PostNormBlock(SelfAttentionBlock):
    """BERT's block: each norm follows its sum, and dropout reaches the attention too."""

    def forward(self, tokens: Tensor, weights: Tensor) -> Tensor:
        queries, keys, values = self.qkv(tokens).chunk(3, -1)
        read = attend(queries, keys, values, weights, self.heads, self.dropout.p * self.training)
        tokens = self.attention_norm(tokens + self.dropout(self.attention_out(read)))
        return self.mlp_norm(tokens + self.dropout(self.mlp_out(F.gelu(self.mlp_in(tokens)))))


class CrossAttentionBlock(_Block):
    """Queries read other tokens. Each query's result is independent of the other queries."""

    def __init__(self, channels: int, token_channels: int, heads: int, mlp_ratio: float) -> None:
        super().__init__(channels, heads, mlp_ratio, dropout=0.0, norm_eps=1e-6)
        self.query = nn.Linear(channels, channels)
        self.key_value = nn.Linear(token_channels, 2 * channels, bias=False)

    def forward(self, queries: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        """Update ``[B or 1, M, D]`` queries from the ``[B, T, C]`` tokens that ``mask`` keeps."""
        asked = self.query(self.attention_norm(queries)).expand(len(tokens), -1, -1)
        keys, values = self.key_value(tokens).chunk(2, -1)
        return self._update(queries, attend(asked, keys, values, mask, self.heads))

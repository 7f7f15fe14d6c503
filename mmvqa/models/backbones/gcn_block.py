"""The backbone of the IGV paper's Appendix B."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from mmvqa.models.backbones.base import Fused
from mmvqa.models.backbones.recurrent import RecurrentBackbone, weighted
from mmvqa.models.layers import AttentionPool, BlockFusion, GraphReasoning, MaskedBiRNN
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


@MODELS.register_module()
class GCNBlock(RecurrentBackbone):
    """A graph over words and clips, fused by BLOCK with the two RNNs' final states.

    Args:
        video_channels: The width of each feature stream.
        text_channels: The text encoder's width.
        hidden_channels: The width of each RNN direction. Nodes are twice as wide.
        cell: ``"gru"``, as in the authors' code, or ``"lstm"``, as in the paper.
        graph_layers: The number of graph convolutions.
        residual: Give the graph convolutions skip connections, which the paper does not have.
        fusion: ``inner_channels``, ``chunks`` and ``rank`` for both BLOCK fusions.
        dropout: The rate after the projections, in the graph and in the first fusion.
    """

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        hidden_channels: int = 512,
        cell: str = "gru",
        graph_layers: int = 2,
        residual: bool = False,
        fusion: Mapping[str, int] | None = None,
        dropout: float = 0.5,
    ) -> None:
        super().__init__(video_channels, text_channels, hidden_channels, cell, dropout)
        self.video_rnn = MaskedBiRNN(hidden_channels, hidden_channels, cell)
        self.graph = GraphReasoning(self.out_channels, graph_layers, dropout, residual)
        self.pool = AttentionPool(self.out_channels)
        self.global_fusion = BlockFusion(self.out_channels, dropout=dropout, **(fusion or {}))
        self.final_fusion = BlockFusion(self.out_channels, **(fusion or {}))

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        video = self.video_rnn(weighted(clips, weights))  # (15)
        nodes = F.layer_norm(torch.cat([video.values, text.zeroed()], 1), [self.out_channels])
        node_weights = torch.cat([weights * clips.mask, text.mask], 1)
        nodes = self.graph(nodes, node_weights)  # (16), (17)
        local = self.pool(nodes, node_weights)  # (18)
        states = MaskedBiRNN.final_state(video), MaskedBiRNN.final_state(text)
        pooled = self.final_fusion(self.global_fusion(*states), local)  # (19), (20)
        return Fused(Masked(nodes, node_weights > 0), pooled)

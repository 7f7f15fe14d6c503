"""Building blocks in which padding has no effect."""

from mmvqa.models.layers.attention import AttentionPool, weighted_softmax
from mmvqa.models.layers.block_fusion import BlockFusion
from mmvqa.models.layers.graph import GraphReasoning
from mmvqa.models.layers.rnn import MaskedBiRNN

__all__ = ["AttentionPool", "BlockFusion", "GraphReasoning", "MaskedBiRNN", "weighted_softmax"]

"""Graph convolution over words and clips."""

from torch import Tensor, nn
from torch.nn import functional as F


class GraphReasoning(nn.Module):
    """Graph convolutions over a learnt, undirected adjacency (IGV, equations 16 and 17).

    Args:
        channels: The width of a node.
        num_layers: The number of convolutions.
        dropout: The rate after each one.
        residual: Add each layer's output to its input. The adjacency is dense and positive, so
            without this the nodes soon become alike.
    """

    def __init__(self, channels: int, num_layers: int, dropout: float, residual: bool) -> None:
        super().__init__()
        self.edges = nn.Sequential(
            nn.Linear(channels, channels, bias=False),
            nn.ReLU(),
            nn.Linear(channels, channels, bias=False),
            nn.ReLU(),
        )
        self.layers = nn.ModuleList(
            nn.Linear(channels, channels, bias=False) for _ in range(num_layers)
        )
        self.dropout = nn.Dropout(dropout)
        self.residual = residual

    def forward(self, nodes: Tensor, weights: Tensor) -> Tensor:
        """Update ``[B, T, D]`` nodes. Each sends in proportion to its weight in ``[B, T]``."""
        keys = self.edges(nodes)
        # The layer norm cancels this scale; it only keeps half precision from overflowing.
        adjacency = (keys / keys.shape[-1]) @ keys.transpose(1, 2) * weights.unsqueeze(1)
        for layer in self.layers:
            messages = F.layer_norm(adjacency @ layer(nodes), nodes.shape[-1:])
            update = self.dropout(F.relu(messages))
            nodes = nodes + update if self.residual else update
        return nodes

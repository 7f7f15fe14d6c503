"""A bidirectional RNN that skips padding."""

import torch
from torch import Tensor, nn

from mmvqa.structures import Masked

_CELLS: dict[str, type[nn.GRU | nn.LSTM]] = {"gru": nn.GRU, "lstm": nn.LSTM}


def _reorder(items: Tensor, order: Tensor) -> Tensor:
    """Return ``items[b, order[b]]`` for each ``b``."""
    rows = order + torch.arange(len(order), device=order.device).unsqueeze(1) * order.shape[1]
    return items.flatten(0, 1).index_select(0, rows.flatten()).view_as(items)


class MaskedBiRNN(nn.Module):
    """Reads the real items in both directions, wherever the padding stands.

    Each direction sees its items first and the padding last. Unlike a packed sequence, that needs
    no lengths on the host, so it never waits for the device.

    Args:
        in_channels: The width of an item.
        hidden_channels: The width of each direction; the output has twice as many.
        cell: ``"gru"`` or ``"lstm"``.
    """

    def __init__(self, in_channels: int, hidden_channels: int, cell: str = "gru") -> None:
        super().__init__()
        if cell not in _CELLS:
            raise ValueError(f"cell must be 'gru' or 'lstm', not {cell!r}.")
        self.directions = nn.ModuleList(
            _CELLS[cell](in_channels, hidden_channels, batch_first=True) for _ in range(2)
        )

    def forward(self, items: Masked) -> Masked:
        """Map ``[B, T, in_channels]`` to ``[B, T, 2 * hidden_channels]``, zero where padded."""
        values, length = items.zeroed(), items.mask.shape[1]
        places = torch.arange(length, device=values.device)
        outputs = []
        for rnn, rank in zip(self.directions, (places, places.flip(0)), strict=True):
            order = (rank + length * ~items.mask).argsort(1)
            outputs.append(_reorder(rnn(_reorder(values, order))[0], order.argsort(1)))
        return Masked(torch.cat(outputs, -1) * items.mask.unsqueeze(-1), items.mask)

    @staticmethod
    def final_state(outputs: Masked) -> Tensor:
        """Return both directions' last states ``[B, 2 * hidden_channels]``, given the outputs."""
        real = outputs.mask.long()
        first, last = real.argmax(1), real.cumsum(1).argmax(1)
        rows = torch.arange(len(real), device=real.device)
        forward, backward = outputs.values.chunk(2, -1)
        return torch.cat([forward[rows, last], backward[rows, first]], -1)

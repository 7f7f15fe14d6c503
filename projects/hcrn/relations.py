"""The conditional relation network (CRN), the unit that HCRN stacks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def subset_sizes(count: int) -> list[int]:
    """Return the size of each subset that a unit relates, among ``count`` objects."""
    return list(range(count - 1, 1, -1)) or [count]


def spread_subsets(count: int) -> Tensor:
    """Return a subset of each size as a mask ``[S, count]``, its members evenly spread."""
    rows = [
        {(2 * member + 1) * count // (2 * size) for member in range(size)}
        for size in subset_sizes(count)
    ]
    return torch.tensor([[place in row for place in range(count)] for row in rows])


class RelationUnit(nn.Module):
    """Turns n objects into n - 2 relations, one for each size of subset, given a condition.

    A relation is a layer over the subset's mean and the condition. Training draws the subsets at
    random, and evaluation takes fixed ones.

    Args:
        channels: D, the width of an object, of the condition and of a relation.
        count: n. Two objects give one relation.
        gated: Multiply each relation by a gate, which reads the same inputs.
    """

    subsets: Tensor

    def __init__(self, channels: int, count: int, gated: bool) -> None:
        super().__init__()
        self.register_buffer("subsets", spread_subsets(count).float(), persistent=False)
        self.gated, shape = gated, (len(self.subsets), (1 + gated) * channels)
        bound = (2 / channels) ** 0.5  # Xavier's, for a layer from 2D to D.
        self.from_objects, self.from_condition = (
            nn.Parameter(torch.empty(*shape, channels).uniform_(-bound, bound)) for _ in range(2)
        )
        self.bias = nn.Parameter(torch.zeros(shape))

    def draw(self, groups: int) -> Tensor:
        """Return each group's subsets ``[G, S, n]``, which a whole batch shares."""
        subsets = self.subsets.expand(groups, -1, -1)
        return subsets.gather(2, torch.rand_like(subsets).argsort(2)) if self.training else subsets

    def forward(self, objects: Tensor, condition: Tensor, presence: Tensor | None = None) -> Tensor:
        """Relate the objects of each of G groups, to ``[B, G, S, R, D]``.

        Args:
            objects: ``[B, G, n, R, D]``. Each of an object's R rows is related on its own.
            condition: ``[B, G, D]``, or ``[B, 1, D]`` for all groups.
            presence: ``[B, G, n]``, from 0 to 1, by which the objects are already multiplied. A
                mean is then over those that are present.
        """
        subsets = self.draw(objects.shape[1])
        counts = subsets.sum(2) if presence is None else (subsets * presence.unsqueeze(2)).sum(3)
        sums = torch.einsum("gsn,bgnrd->bgsrd", subsets.to(objects.dtype), objects)
        means = sums / counts.clamp(min=1)[..., None, None]
        given = torch.einsum("bgd,sed->bgse", condition, self.from_condition) + self.bias
        mixed = torch.einsum("bgsrd,sed->bgsre", means, self.from_objects) + given.unsqueeze(3)
        if not self.gated:
            return F.elu(mixed)
        relations, gates = mixed.chunk(2, -1)
        return F.elu(relations) * gates.sigmoid()


class Level(nn.Module):
    """One level of the hierarchy: relations given the motion, and theirs given the question."""

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.by_motion = RelationUnit(channels, count, gated=False)
        self.by_question = RelationUnit(channels, len(subset_sizes(count)), gated=True)

    def forward(self, objects: Tensor, presence: Tensor, motion: Tensor, asked: Tensor) -> Tensor:
        """Take the arguments of a ``RelationUnit``, with two conditions."""
        return self.by_question(self.by_motion(objects, motion, presence), asked)

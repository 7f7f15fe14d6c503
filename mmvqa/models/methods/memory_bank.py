"""The clips that the scene intervener draws from."""

from typing import Any

import torch
from torch import Tensor

from mmvqa.structures import Masked

_EMPTY = -1


class MemoryBank:
    """The last ``capacity`` training clips that this rank saw.

    It holds inputs, not embeddings, which would go stale. It is no part of the model's weights,
    and is saved only to resume a run.
    """

    def __init__(self, capacity: int) -> None:
        if capacity < 1:
            raise ValueError(f"The memory bank needs room for a clip, not {capacity}.")
        self.capacity = capacity
        self.clips = torch.empty(0)
        self.owners = torch.full((capacity,), _EMPTY)
        self.cursor = 0

    def push(self, video: Masked, video_keys: Tensor) -> None:
        """Store ``[B, K, ...]`` clips over the oldest, as belonging to the ``[B]`` videos."""
        clips = video.zeroed().detach().flatten(0, 1)
        owners = torch.where(video.mask, video_keys.unsqueeze(1), _EMPTY).flatten()
        if len(clips) > self.capacity:  # A random part, so that no video or moment is favoured.
            kept = torch.randperm(len(clips), device=clips.device)[: self.capacity]
            clips, owners = clips[kept], owners[kept]
        if len(self.clips) == 0:
            self.clips = clips.new_zeros(self.capacity, *clips.shape[1:])
        self.clips, self.owners = self.clips.to(clips.device), self.owners.to(clips.device)
        slots = (self.cursor + torch.arange(len(clips), device=clips.device)) % self.capacity
        self.clips[slots], self.owners[slots] = clips, owners
        self.cursor = (self.cursor + len(clips)) % self.capacity

    def draw(self, video_keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Draw ``count`` clips for each video, independently and uniformly from other videos.

        Returns:
            The clips ``[B, count, ...]``, and ``[B]``, true where there was another video to draw
            from. The clips of the other rows must not be used.
        """
        eligible = (self.owners != _EMPTY) & (self.owners != video_keys.unsqueeze(1))
        running = eligible.cumsum(1)
        totals = running[:, -1:]
        picks = torch.randint(2**62, (len(video_keys), count), device=video_keys.device)
        slots = torch.searchsorted(running, picks % totals.clamp(min=1), right=True)
        return self.clips[slots % self.capacity], totals.squeeze(1) > 0

    def state_dict(self) -> dict[str, Any]:
        return {"clips": self.clips.cpu(), "owners": self.owners.cpu(), "cursor": self.cursor}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the bank, unless its capacity has changed: then it refills from empty."""
        if len(state["owners"]) == self.capacity:
            self.clips, self.owners = state["clips"].clone(), state["owners"].clone()
            self.cursor = state["cursor"]

"""The intervener: a mixup that treats the causal scene and the environment apart."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mmvqa.structures import Masked


@dataclass(frozen=True, slots=True)
class Mix:
    """One batch's mixup. A mixed sample keeps its own length, and reads zeros past its partner's.

    Attributes:
        partner: ``[B]``, the sample that each is mixed with.
        causal: A sample's own share of the causal scene, the question and the answer. A scalar.
        environment: Its own share of the other clips. A scalar.
    """

    partner: Tensor
    causal: Tensor
    environment: Tensor

    @classmethod
    def draw(cls, size: int, alpha: float, device: torch.device) -> "Mix":
        """Draw ``causal`` from Beta(alpha, alpha), and ``environment`` uniformly."""
        causal = torch.distributions.Beta(alpha, alpha).sample()
        # The larger share is the sample's own, so that only the fainter text is ever cut short.
        return cls(torch.randperm(size, device=device), causal.maximum(1 - causal), torch.rand(()))

    def videos(self, clips: Masked, scene: Tensor) -> Masked:
        """Mix clips ``[B, K, P, D]``. ``scene`` ``[B, K]`` is 1 where a clip is causal."""
        kept = (self.causal * scene + self.environment * (1 - scene))[:, :, None, None]
        values = clips.zeroed()
        return Masked(kept * values + ((1 - kept) * values)[self.partner], clips.mask)

    def questions(self, words: Masked) -> Masked:
        """Mix ``[B, L, D]``."""
        values = words.zeroed()
        return Masked(self.causal * values + (1 - self.causal) * values[self.partner], words.mask)

    def both_options(self, options: Masked) -> Masked:
        """Map ``[B * O, L, D]`` to ``[B * 2O, L, D]``: a sample's options, then its partner's."""

        def extend(rows: Tensor) -> Tensor:
            rows = rows.unflatten(0, (len(self.partner), -1))
            return torch.cat([rows, rows[self.partner]], 1).flatten(0, 1)

        return Masked(extend(options.values), extend(options.mask))

    def strangers(self, video_keys: Tensor) -> Tensor:
        """Return ``[B, B]``, true where sample j's video is neither of the two mixed into i."""
        differs = video_keys.unsqueeze(1) != video_keys
        return differs & differs[self.partner]

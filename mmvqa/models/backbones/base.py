"""The contract between backbones and methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.structures import Masked


@dataclass(frozen=True, slots=True)
class Fused:
    """A video and a text, read together.

    Attributes:
        tokens: ``[B, T, word_channels]``, masked where padded or from a clip of weight 0.
        pooled: ``[B, out_channels]``.
    """

    tokens: Masked
    pooled: Tensor


class Backbone(nn.Module, ABC):
    """Embeds a video and a text apart, then fuses them.

    A method embeds once and fuses as often as it needs, with clips dropped or swapped in between.
    It builds the backbone with two arguments from the data: ``video_channels``, the width of each
    feature stream, and ``text_channels``, the text encoder's width.

    Attributes:
        clip_channels: The width that ``embed_video`` returns.
        word_channels: The width that ``embed_text`` returns.
        out_channels: The width of the pooled state that ``fuse`` returns.
        tokens_per_clip: P below: 1, the number of streams, or the number of patches.
    """

    clip_channels: int
    word_channels: int
    out_channels: int
    tokens_per_clip: int = 1

    def load_pretrained(self, text_encoder: nn.Module) -> None:
        """Load the weights that training starts from, if any. They may cover the text encoder."""

    def text_parts(self, head: Any, settings: Mapping[str, Any]) -> tuple[Any, Any]:
        """Return the text encoder and the data preprocessor of a backbone that has its own."""
        raise UserError(f"A {type(self).__name__} needs a model.text_encoder.")

    def require_features(self, video: Tensor) -> Tensor:
        """Return ``video`` if it is features ``[B, K, C]``, and refuse frames."""
        if video.ndim != 3:
            raise UserError(
                f"This {type(self).__name__} reads clip features, and the pipeline gives frames. "
                "Use a dataset config with `features`."
            )
        return video

    @abstractmethod
    def embed_video(self, video: Tensor) -> Tensor:
        """Map ``[B, K, ...]`` to ``[B, K, P, clip_channels]``.

        Each clip is embedded alone: no mixing across clips, and no position in time.
        """

    @abstractmethod
    def embed_text(self, text: Masked) -> Masked:
        """Map ``[B, L, text_channels]`` to ``[B, L, word_channels]``."""

    @abstractmethod
    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        """Read embedded clips and text together.

        Padding has no effect at all. A clip of weight 0 keeps its place in time, but its content
        has no effect. All-zero weights give finite outputs.

        Args:
            clips: ``[B, K, P, clip_channels]``.
            weights: ``[B, K]``, from 0 to 1. The result is differentiable in them.
            text: ``[B, L, word_channels]``.
        """

    def fuse_versions(
        self, videos: Sequence[Masked], weights: Sequence[Tensor], text: Masked
    ) -> Fused:
        """Fuse V versions of B videos, each with its O texts, to ``V * B * O`` results.

        A backbone can override this to share work among them, but not to change the results.

        Args:
            videos: Each version's clips, as for ``fuse``.
            weights: Each version's weights.
            text: ``[B * O, L, word_channels]``.
        """
        options = len(text.mask) // len(weights[0])
        return self.fuse(
            Masked.cat(videos).repeat_each(options),
            torch.cat([*weights]).repeat_interleave(options, 0),
            Masked.cat([text] * len(videos)),
        )

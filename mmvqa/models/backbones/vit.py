"""One transformer over words and patches."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mmvqa.errors import UserError
from mmvqa.models.backbones.base import Backbone, Fused
from mmvqa.models.backbones.vit_weights import load_vit_weights
from mmvqa.models.layers.patches import PatchEmbedding
from mmvqa.models.layers.transformer import SelfAttentionBlock
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

PATCH_SIZE = 16


@MODELS.register_module()
class ViT(Backbone):
    """Reads [CLS], the words and every frame's patches as one sequence. The default is ViT-12L.

    It takes whole frames or the patches of ``Patchify``, with the same result.

    Args:
        video_channels: The width of each feature stream. Frames need none.
        text_channels: The text encoder's width. It is projected if it is not ``channels``.
        channels: The width.
        num_layers: The number of blocks.
        num_heads: The number of attention heads.
        mlp_ratio: How many times wider each block's hidden layer is.
        image_size: The frames' height and width.
        patch_size: The patches' height and width. With None, it reads clip features instead of
            frames, as one token each.
        max_frames: The most frames or clips in a video. Each place has an embedding.
        mean: What is subtracted from red, green and blue, which run from 0 to 255.
        std: What they are then divided by.
        dropout: The rate on each block's two updates.
        norm_eps: The layer norms' epsilon.
        with_cp: Gradient checkpointing: compute each block again in the backward pass, which
            saves most of the memory.
        pretrained: What training starts from: a Hugging Face ViT's name or folder, or the file or
            URL of an mmpretrain ViT or of All-in-one. With None, random weights.
        revision: That ViT's commit, branch or tag. ``prepare_config`` fills in the commit.
    """

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        channels: int = 768,
        num_layers: int = 12,
        num_heads: int = 12,
        mlp_ratio: float = 4,
        image_size: int = 224,
        patch_size: int | None = PATCH_SIZE,
        max_frames: int = 3,
        mean: Sequence[float] = (127.5, 127.5, 127.5),
        std: Sequence[float] = (127.5, 127.5, 127.5),
        dropout: float = 0.0,
        norm_eps: float = 1e-12,
        with_cp: bool = False,
        pretrained: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        self.clip_channels = self.word_channels = self.out_channels = channels
        self.num_heads, self.with_cp, self.pretrained = num_heads, with_cp, pretrained
        self.revision = revision
        self.patches: PatchEmbedding | None = None
        if patch_size is None:
            self.project_video = nn.Linear(sum(video_channels), channels)
        else:
            self.patches = PatchEmbedding(channels, image_size, patch_size, mean, std)
            self.tokens_per_clip = len(self.patches.places)
        same_width = text_channels == channels
        self.project_text = nn.Identity() if same_width else nn.Linear(text_channels, channels)
        self.cls = nn.Parameter(0.02 * torch.randn(channels))
        self.modalities = nn.Parameter(0.02 * torch.randn(2, channels))  # Text, then video.
        self.frames = nn.Parameter(0.02 * torch.randn(max_frames, channels))
        self.blocks = nn.ModuleList(
            SelfAttentionBlock(channels, num_heads, mlp_ratio, dropout, norm_eps)
            for _ in range(num_layers)
        )
        self.norm = nn.LayerNorm(channels, norm_eps)

    def load_pretrained(self, text_encoder: nn.Module) -> None:
        if self.pretrained is not None:
            load_vit_weights(self, text_encoder, self.pretrained, self.num_heads, self.revision)

    def embed_video(self, video: Tensor) -> Tensor:
        if self.patches is not None:
            return self.patches(video) + self.modalities[1]
        return self.project_video(self.require_features(video)).unsqueeze(2) + self.modalities[1]

    def embed_text(self, text: Masked) -> Masked:
        return Masked(self.project_text(text.zeroed()) + self.modalities[0], text.mask)

    def _in_time(self, clips: Masked, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the patches ``[B, K, P, D]``, with their frames' places, and their weights."""
        if clips.mask.shape[1] > len(self.frames):
            raise UserError(
                f"A video has {clips.mask.shape[1]} frames or clips, and the backbone has places "
                f"for {len(self.frames)}. Raise model.backbone.max_frames."
            )
        places = nn.functional.embedding((clips.mask.cumsum(1) - 1).clamp(min=0), self.frames)
        patches = clips.zeroed() + places.unsqueeze(2)
        return patches, (weights * clips.mask).unsqueeze(2).expand(patches.shape[:3])

    def _run(self, block: nn.Module, tokens: Tensor, weights: Tensor) -> Tensor:
        if self.with_cp and torch.is_grad_enabled():
            return checkpoint(block, tokens, weights, use_reentrant=False)
        return block(tokens, weights)

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        patches, weights = self._in_time(clips, weights)
        cls = self.cls.expand(len(weights), 1, -1)
        tokens = torch.cat([cls, text.zeroed(), patches.flatten(1, 2)], 1)
        weights = torch.cat([weights.new_ones(len(weights), 1), text.mask, weights.flatten(1)], 1)
        for block in self.blocks:
            tokens = self._run(block, tokens, weights)
        tokens = self.norm(tokens)
        return Fused(Masked(tokens, weights > 0), tokens[:, 0])

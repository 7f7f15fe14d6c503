"""VIOLET (Fu et al., 2021): a Video Swin, and a cross-modal transformer in the form of BERT."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmengine.logging import print_log
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from mmvqa.errors import UserError, require_toolbox
from mmvqa.models.backbones.base import Backbone, Fused
from mmvqa.models.backbones.violet_weights import NORM_EPS, load_bert, load_swin, load_violet
from mmvqa.models.layers.transformer import PostNormBlock
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's
_PATCH = 4


def _video_swin(channels: int, depths: Sequence[int], heads: Sequence[int], rate: float) -> Any:
    """Return MMAction2's Video Swin, whose last stage is ``channels`` wide."""
    require_toolbox("mmaction", "VIOLET")
    from mmaction.models.backbones import SwinTransformer3D

    widths = [channels / 2**stage for stage in reversed(range(len(depths)))]
    if not 1 <= len(depths) == len(heads) <= 4 or any(map(float.__mod__, widths, heads)):
        raise ValueError(
            "swin_depths and swin_heads must each have a number for 1 to 4 stages, and the heads "
            f"must divide the stages' widths, {', '.join(f'{width:g}' for width in widths)}."
        )
    sizes = {"embed_dims": int(widths[0]), "depths": list(depths), "num_heads": list(heads)}
    last = len(depths) - 1
    return SwinTransformer3D(sizes, pretrained2d=False, drop_path_rate=rate, out_indices=[last])


@MODELS.register_module()
class VIOLET(Backbone):
    """A Video Swin reads each clip's frames together, and BERT's layers read all clips and words.

    With one clip to a video, it is the authors' model. With several, the Swin sees no frames of
    another clip, so a method can drop and swap clips. The defaults are the authors' sizes.

    Args:
        video_channels: Unused: it reads frames.
        text_channels: The text encoder's width. It is projected if it is not ``channels``.
        channels: The width of the transformer, and of the Swin's last stage.
        num_layers: The transformer's number of blocks.
        num_heads: Their number of attention heads.
        swin_depths: The number of blocks in each of the Swin's stages.
        swin_heads: Their numbers of heads.
        image_size: The frames' height and width.
        clip_len: The frames in a clip.
        max_frames: The most frames in a video, over all its clips. Each place has an embedding.
        dropout: The rate in the transformer.
        drop_path: The rate at which the Swin's last block is skipped. Earlier ones have less.
        with_cp: Gradient checkpointing, in both networks.
        pretrained: The file or URL of a checkpoint of VIOLET's authors. It fills every weight and
            the text encoder, and the next two are then not read.
        pretrained_bert: The Hugging Face name or folder of a BERT, for the transformer.
        pretrained_swin: The file or URL of a Video Swin.
        revision: That BERT's commit, branch or tag. ``prepare_config`` fills in the commit.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        channels: int = 768,
        num_layers: int = 12,
        num_heads: int = 12,
        swin_depths: Sequence[int] = (2, 2, 18, 2),
        swin_heads: Sequence[int] = (3, 6, 12, 24),
        image_size: int = 224,
        clip_len: int = 5,
        max_frames: int = 6,
        dropout: float = 0.1,
        drop_path: float = 0.2,
        with_cp: bool = False,
        pretrained: str | None = None,
        pretrained_bert: str | None = None,
        pretrained_swin: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        self.swin = _video_swin(channels, swin_depths, swin_heads, drop_path)
        side, rest = divmod(image_size, stride := _PATCH * 2 ** (len(swin_depths) - 1))
        if rest or side < 1:
            raise ValueError(f"image_size must be a multiple of {stride}, not {image_size}.")
        self.clip_channels = self.word_channels = self.out_channels = channels
        self.clip_shape = clip_len, image_size, image_size, 3
        self.tokens_per_clip = clip_len * (1 + side**2)
        self.num_heads, self.pretrained, self.revision = num_heads, pretrained, revision
        self.pretrained_bert, self.pretrained_swin = pretrained_bert, pretrained_swin
        self.register_buffer("mean", torch.tensor(_MEAN), persistent=False)
        self.register_buffer("std", torch.tensor(_STD), persistent=False)
        self.cls, self.places, self.frames = (
            nn.Parameter(0.02 * torch.randn(rows, channels))
            for rows in (1, 1 + side**2, max_frames)
        )
        self.video_norm = nn.LayerNorm(channels)
        same_width = text_channels == channels
        self.project_text = nn.Identity() if same_width else nn.Linear(text_channels, channels)
        self.blocks = nn.ModuleList(
            PostNormBlock(channels, num_heads, 4, dropout, NORM_EPS) for _ in range(num_layers)
        )
        # The Swin's own checkpointing is re-entrant, and fails on several ranks if a step embeds
        # twice, as IGV's does.
        swin_blocks = [block for stage in self.swin.layers for block in stage.blocks]
        for block in [*swin_blocks, *self.blocks] if with_cp else ():
            block.forward = partial(checkpoint, block.forward, use_reentrant=False)

    def load_pretrained(self, text_encoder: nn.Module) -> None:
        if self.pretrained is not None:
            load_violet(self, text_encoder, self.pretrained)
            return
        if self.pretrained_bert is not None:
            load_bert(self, self.pretrained_bert, self.num_heads, self.revision)
        if self.pretrained_swin is not None:
            load_swin(self, self.pretrained_swin)
        elif self.pretrained_bert is not None:
            note = "Set model.backbone.pretrained or pretrained_swin."
            print_log(f"The Swin starts from random weights. {note}", "current", logging.WARNING)

    def embed_video(self, video: Tensor) -> Tensor:
        """Map RGB ``[B, K, T, H, W, 3]`` to each frame's [CLS] and patches, ``[B, K, P, D]``."""
        if video.shape[2:] != self.clip_shape:
            length, size = self.clip_shape[:2]
            raise UserError(
                f"This VIOLET reads clips of {length} frames of {size}×{size} pixels, and got "
                f"clips of shape {list(video.shape[2:])}. Give SampleClips and CropFrames those "
                "sizes, or set model.backbone.clip_len and image_size."
            )
        frames = (video.flatten(0, 1) - self.mean) / self.std
        # The Swin makes a patch of each two frames. VIOLET keeps every frame, by pairing it with
        # the next one, and the last with a blank.
        following = F.pad(frames[:, 1:], (0, 0, 0, 0, 0, 0, 0, 1))
        pairs = torch.stack([frames, following], 2).flatten(1, 2)
        patches = self.swin(pairs.permute(0, 4, 1, 2, 3)).flatten(3).permute(0, 2, 3, 1)
        tokens = torch.cat([self.cls.expand(*patches.shape[:2], 1, -1), patches], 2) + self.places
        return tokens.flatten(1, 2).unflatten(0, video.shape[:2])

    def embed_text(self, text: Masked) -> Masked:
        return text.holding(self.project_text(text.zeroed()))

    def _in_time(self, clips: Masked) -> Tensor:
        """Return all tokens ``[B, K * P, D]``, with their frames' places in the video."""
        count, length = clips.mask.shape[1], self.clip_shape[0]
        if count * length > len(self.frames):
            raise UserError(
                f"A video has {count * length} frames in its clips, and the backbone has places "
                f"for {len(self.frames)}. Raise model.backbone.max_frames."
            )
        first = (clips.mask.cumsum(1) - 1).clamp(min=0).unsqueeze(2) * length
        times = F.embedding(first + torch.arange(length, device=first.device), self.frames)
        tokens = clips.zeroed().unflatten(2, (length, -1)) + times.unsqueeze(3)
        return self.video_norm(tokens.flatten(1, 3))

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        video = self._in_time(clips)
        weights = (weights * clips.mask).repeat_interleave(self.tokens_per_clip, 1)
        tokens, weights = torch.cat([video, text.zeroed()], 1), torch.cat([weights, text.mask], 1)
        for block in self.blocks:
            tokens = block(tokens, weights)
        first_word = video.shape[1] + text.mask.long().argmax(1)  # BERT's [CLS]
        rows = torch.arange(len(tokens), device=tokens.device)
        return Fused(Masked(tokens, weights > 0), tokens[rows, first_word])

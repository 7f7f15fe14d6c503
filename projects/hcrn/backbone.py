"""The Hierarchical Conditional Relation Network (Le et al., CVPR 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.models.backbones import Backbone, Fused
from mmvqa.models.layers import MaskedBiRNN
from mmvqa.registry import MODELS
from mmvqa.structures import Masked
from projects.hcrn.relations import Level

_LEAST = 4  # Two stacked units need this many objects.


def pool_clips(values: Tensor, weights: Tensor, mask: Tensor, bins: int) -> tuple[Tensor, Tensor]:
    """Average the real clips ``[B, K, D]`` into equal bins of time, by their weights ``[B, K]``.

    With more bins than clips, clips repeat.

    Returns:
        The means ``[B, bins, D]`` times their presence, and that presence ``[B, bins]``: the sum
        of a bin's weights, up to 1.
    """
    ranks, count = mask.cumsum(1).unsqueeze(1) - 1, mask.sum(1).view(-1, 1, 1)
    starts = torch.arange(bins, device=mask.device).unsqueeze(1) * count
    overlaps = (starts < (ranks + 1) * bins) & (ranks * bins < starts + count)
    shares = overlaps * (weights * mask).unsqueeze(1)
    totals = shares.sum(2)
    return (shares.to(values.dtype) @ values) / totals.clamp(min=1)[..., None], totals.clamp(max=1)


@MODELS.register_module()
class HCRN(Backbone):
    """Relates the frames of each segment of a video, and then the segments.

    A video's K clips, however many, are pooled into ``segments`` times ``frames`` places.

    Args:
        video_channels: The widths of the appearance stream and then of any motion streams. With
            none of those, appearance stands in for motion.
        text_channels: The width of a word.
        hidden_channels: D, an even number.
        segments: How many parts the video is cut into. The paper calls them clips.
        frames: How many frames each has.
        dropout: The rate on the words, on the relations and around the output layer.
        question_dropout: The rate on the question's vector.
    """

    def __init__(
        self,
        video_channels: Sequence[int],
        text_channels: int,
        hidden_channels: int = 512,
        segments: int = 8,
        frames: int = 16,
        dropout: float = 0.15,
        question_dropout: float = 0.18,
    ) -> None:
        super().__init__()
        if min(segments, frames) < _LEAST or hidden_channels % 2:
            raise UserError(
                f"HCRN needs at least {_LEAST} segments of {_LEAST} frames, and an even width, not "
                f"{segments} of {frames}, and {hidden_channels}."
            )
        width = self.word_channels = self.out_channels = hidden_channels
        self.clip_channels, self.segments, self.frames = 6 * width, segments, frames
        self.appearance_channels, *others = video_channels
        self.motion_channels = sum(others) or self.appearance_channels
        self.project_video = nn.ModuleDict(
            {
                "appearance": nn.Linear(self.appearance_channels, width),
                "motion": nn.Linear(self.motion_channels, width),
                "gates": nn.Linear(self.motion_channels, 4 * width),
            }
        )
        self.text_lstm = MaskedBiRNN(text_channels, width // 2, "lstm")
        self.recall = nn.Linear(width, 4 * width, bias=False)
        self.motion_condition, self.question_condition, self.question_out = (
            nn.Linear(width, width) for _ in range(3)
        )
        self.within, self.across = Level(width, frames), Level(width, segments)
        self.query, self.key = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.score = nn.Sequential(
            nn.Linear(2 * width, width), nn.ELU(), nn.Linear(width, 1, bias=False)
        )
        self.out, self.norm = nn.Linear(2 * width, width), nn.BatchNorm1d(width)
        self.dropout, self.question_dropout = nn.Dropout(dropout), nn.Dropout(question_dropout)
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            elif parameter.ndim == 2:
                nn.init.xavier_uniform_(parameter)

    def embed_video(self, video: Tensor) -> Tensor:
        """Map ``[B, K, C]`` to ``[B, K, 1, 6D]``: appearance, motion, and its LSTM's four gates."""
        appearance = self.require_features(video)[..., : self.appearance_channels]
        motion = video[..., -self.motion_channels :]
        pairs = zip(self.project_video.values(), (appearance, motion, motion), strict=True)
        return torch.cat([project(stream) for project, stream in pairs], 2).unsqueeze(2)

    def embed_text(self, text: Masked) -> Masked:
        return self.text_lstm(text.holding(self.dropout(text.zeroed()).tanh()))

    def _whole_motion(self, gates: Tensor) -> Tensor:
        """Return an LSTM's last state ``[B, D]``, given its inputs' gates ``[B, segments, 4D]``."""
        hidden = cell = gates.new_zeros(len(gates), self.out_channels)
        for step in gates.unbind(1):
            write, keep, candidate, show = (step + self.recall(hidden)).chunk(4, 1)
            cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
            hidden = show.sigmoid() * cell.tanh()
        return hidden

    def _relate(self, clips: Masked, weights: Tensor, question: Tensor) -> Tensor:
        """Return the relations ``[B, R, D]`` at the top of the hierarchy."""
        width, grid = self.out_channels, (self.segments, self.frames)
        appearance, motion = clips.zeroed().squeeze(2).split([width, 5 * width], 2)
        frames, in_frames = pool_clips(appearance, weights, clips.mask, grid[0] * grid[1])
        motion, in_segments = pool_clips(motion, weights, clips.mask, self.segments)
        motion, gates = motion.split([width, 4 * width], 2)
        asked = self.question_condition(question).unsqueeze(1)

        frames, in_frames = frames.unflatten(1, grid).unsqueeze(3), in_frames.unflatten(1, grid)
        segments = self.within(frames, in_frames, motion, asked).squeeze(3)
        # The video is one group, whose objects are the segments, with their relations as rows.
        segments = (segments * in_segments[..., None, None]).unsqueeze(1)
        whole = self.motion_condition(self._whole_motion(gates)).unsqueeze(1)
        return self.across(segments, in_segments.unsqueeze(1), whole, asked).flatten(1, 3)

    def _normalize(self, states: Tensor) -> Tensor:
        norm = self.norm
        if len(states) > 1:
            return norm(states)
        # A last batch of one question has no variance of its own.
        return F.batch_norm(states, norm.running_mean, norm.running_var, norm.weight, norm.bias)

    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Fused:
        question = self.question_dropout(MaskedBiRNN.final_state(text))
        relations = self.dropout(self._relate(clips, weights, question))
        keys = self.key(relations)
        scores = self.score(torch.cat([keys, keys * self.query(question).unsqueeze(1)], 2))
        seen = (scores.softmax(1) * relations).sum(1)
        both = self.dropout(torch.cat([seen, self.question_out(question)], 1))
        pooled = self.dropout(self._normalize(F.elu(self.out(both))))
        tokens = Masked(relations, text.mask.new_ones(relations.shape[:2]))
        return Fused(Masked.cat([tokens, text], 1), pooled)

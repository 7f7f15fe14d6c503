"""The selector of ``igv-sparse``, which learns from matching alone."""

import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.models.heads.selection import Selection
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

# A clip's match is averaged with its neighbours', by their distance and their likeness.
_REACH, _LIKENESS = 2.0, 0.2
_COSINE_SCALE = 50.0  # So a margin of 1 is a cosine of 0.02.
_SHARPNESS = 2.0  # Of the reported scores. It changes no choice.
_OF_OTHER_HEADS = {"hidden_channels", "cell", "tau", "question_rnn"}


def _smoothed(keys: Masked, matches: Tensor) -> Tensor:
    """Average each match ``[B, K]`` with those of nearby clips that look alike: its shot."""
    directions, places = F.normalize(keys.values.detach().float(), dim=-1), keys.mask.cumsum(1)
    apart = (places.unsqueeze(1) - places.unsqueeze(2)) / _REACH
    closeness = (directions @ directions.mT).float() / _LIKENESS - apart**2 / 2
    shares = closeness.masked_fill(~keys.mask.unsqueeze(1), -torch.inf).softmax(-1)
    return (shares * matches.unsqueeze(1)).sum(-1)


@MODELS.register_module()
class MatchingHead(nn.Module):
    """Selects the clips that match the question nearly as well as the best one does.

    The matching loss makes a match the log of a likelihood ratio, so one margin suits any length
    of evidence. No gradient comes from the answer, which would favour the clips that give it away.

    Args:
        clip_channels: The width of a clip's vector. The method fills it in.
        word_channels: The width of a question's vector, likewise.
        channels: The width in which they are matched.
        margin: How far below the best match a clip is still evidence.
        training_margin: The same in training, if it differs. A wrong clip teaches the backbone a
            shortcut, so there a narrower one pays.
        dropout: The rate on the clips' vectors, for the matching loss. The questions' is half.
        clip_dropout: In training, leave out each selected clip at this rate, but never all.
            It then counts as complement.
        pretrained: Whether the vectors are a pretrained matcher's. The head then starts from their
            product, and learns what to add to it. The method fills it in.
        **unused: Settings of the other grounding heads, which a config may inherit.
    """

    def __init__(
        self,
        clip_channels: int,
        word_channels: int,
        channels: int = 64,
        margin: float = 1.5,
        training_margin: float | None = None,
        dropout: float = 0.5,
        clip_dropout: float = 0.0,
        pretrained: bool = False,
        **unused: object,
    ) -> None:
        super().__init__()
        if unknown := unused.keys() - _OF_OTHER_HEADS:
            raise TypeError(f"MatchingHead has no setting {', '.join(sorted(unknown))}")
        if unused:
            warnings.warn(f"A MatchingHead does not use {', '.join(unused)}.", stacklevel=2)
        self.margin = margin
        self.training_margin = margin if training_margin is None else training_margin
        rates_fit = all(0 <= rate < 1 for rate in (dropout, clip_dropout))
        if min(margin, self.training_margin) <= 0 or not rates_fit:
            raise ValueError("A MatchingHead needs a margin above 0, and dropout rates below 1.")
        self.dropout, self.clip_dropout, self.pretrained = dropout, clip_dropout, pretrained
        self.keys = nn.Linear(clip_channels, channels)
        self.queries = nn.Linear(word_channels, channels)
        if pretrained:
            nn.init.zeros_(self.queries.weight)
            nn.init.zeros_(self.queries.bias)

    def encode(self, clips: Masked, question: Tensor, noisy: bool = False) -> tuple[Masked, Tensor]:
        """Return keys ``[B, K, D]`` and queries ``[B, D]``, whose products are the matches."""
        values, width = clips.zeroed(), self.keys.out_features
        # One mask for a whole video, so that it favours none of its clips.
        seen = values * F.dropout(torch.ones_like(values[:, :1]), self.dropout) if noisy else values
        keys = F.layer_norm(self.keys(seen), [width])
        words = F.dropout(F.layer_norm(question, question.shape[-1:]), self.dropout / 2, noisy)
        queries = self.queries(words) * width**-0.5
        if self.pretrained:  # Both halves of a key have unit length, for the likeness of clips.
            keys = torch.cat([keys * width**-0.5, values], -1)
            queries = torch.cat([queries * width**0.5, _COSINE_SCALE * question], -1)
        return Masked(keys, clips.mask), queries

    def forward(self, clips: Masked, question: Tensor) -> Selection:
        """Select among clips ``[B, K, C]``, for questions ``[B, D]``."""
        keys, queries = self.encode(clips, question)
        matches = (keys.values * queries.unsqueeze(1)).sum(-1).float()
        matches = _smoothed(keys, matches).masked_fill(~clips.mask, -torch.inf)
        margin = self.training_margin if self.training else self.margin
        lead = matches - matches.amax(1, keepdim=True) + margin
        chosen = lead > 0
        if self.training and self.clip_dropout:
            draws = torch.rand_like(lead).masked_fill(~chosen, -1)
            chosen = draws >= draws.amax(1, keepdim=True).clamp(max=self.clip_dropout)
        return Selection(chosen.float(), (_SHARPNESS * lead).sigmoid())

"""A video as timed vectors, and what their likeness to a text is worth."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmvqa.io.records import Span

SAME_SCENE = 0.67
"""Frames whose vectors are more alike than this, on average, show one scene."""

# A chance match is likelier among many vectors, so the least that counts rises between these.
_FEW, _MANY = 20, 300
_PAUSE = 0.25


@dataclass(frozen=True)
class Scale:
    """How to read one encoder's cosine similarities.

    Attributes:
        centre: The similarity that scores one half.
        unit: A difference that matters. It multiplies the score's odds by e.
        contrast: The gain over the rest of a video that makes another scene a moment. A part of
            the same scene needs twice as much.
        least: What a moment needs in order to match at all: in a short video, and in a long one.
        length_bonus: What a moment gains for being e times as long.
        cut: Neighbours that are less alike than this are of two scenes, or two topics.
        cliff: So are neighbours whose matches differ by more units than this, however alike they
            look. Captions of one scene often do.
    """

    centre: float
    unit: float
    contrast: float
    least: tuple[float, float] = (-math.inf, -math.inf)
    length_bonus: float = 0.0
    cut: float = SAME_SCENE
    cliff: float = 4.0

    def logit(self, similarity: Any) -> Any:
        return (similarity - self.centre) / self.unit

    def score(self, similarity: np.ndarray | float) -> np.ndarray:
        """Return a score from 0 to 1, which compares across videos and encoders."""
        return (1 + np.tanh(self.logit(similarity) / 2)) / 2

    def least_among(self, count: float) -> float:
        if math.isinf(self.least[0]):
            return -math.inf
        return float(np.interp(math.log(max(count, 1)), np.log([_FEW, _MANY]), self.least))


SENTENCES = Scale(0.3, 0.08, 0.005, (0.12, 0.31), 0.02, 0.1, math.inf)
"""For a sentence encoder, as measured with all-MiniLM-L6-v2."""

IMAGES = Scale(0.26, 0.02, 0.02)
"""For an image-text model such as CLIP, which does not say what a match is. All is then one."""


def siglip_scale(logit_scale: float, logit_bias: float) -> Scale:
    """SigLIP learns what a match is. A question reaches far lower logits than a caption does."""
    centre, *least = ((logit - logit_bias) / logit_scale for logit in (-6.0, -8.3, -6.2))
    return Scale(min(max(centre, 0), 0.2), 0.02, 0.02, (least[0], least[1]))


@dataclass(frozen=True)
class Track:
    """A video's frames, or its subtitles, captions or speech, in the order of time.

    Attributes:
        spans: ``[K, 2]``, the seconds that each vector stands for. Text may leave gaps.
        vectors: ``[K, C]``, of unit length.
        scale: That of their encoder.
        texts: Each cue's, if it is a track of text.
    """

    spans: np.ndarray
    vectors: np.ndarray
    scale: Scale
    texts: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.spans)

    def at(self, times: Any) -> np.ndarray:
        """Return the vector of the frame that is shown at each of some times."""
        return self.vectors[self.spans[1:, 0].searchsorted(times, "right")]

    def likeness(self) -> np.ndarray:
        """Return that of each vector to the next, ``[K - 1]``."""
        return np.einsum("kc,kc->k", self.vectors[1:], self.vectors[:-1])

    def is_cut(self) -> np.ndarray:
        """Say after which vectors the scene or the topic changes, or the text pauses."""
        return (self.likeness() < self.scale.cut) | (self.pauses() > _PAUSE)

    def pauses(self) -> np.ndarray:
        """Return the seconds from each vector to the next, ``[K - 1]``."""
        return (self.spans[1:, 0] - np.maximum.accumulate(self.spans[:-1, 1])).clip(min=0)

    def during(self, span: Span) -> np.ndarray:
        """Say of each vector whether any of its time is in a span."""
        starts, ends = self.spans.T
        return (starts < span[1]) & ((ends > span[0]) | (starts >= span[0]))

    def cut_to(self, span: Span) -> "Track":
        kept = np.flatnonzero(self.during(span))
        vectors = self.vectors if len(kept) == len(self) else self.vectors[kept]
        texts = self.texts and tuple(self.texts[place] for place in kept)
        return replace(self, spans=self.spans[kept].clip(*span), vectors=vectors, texts=texts)

"""Tests that take the video, not the question, as the unit of evidence."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from mmvqa.evaluation.intervals import Estimate

ALPHA = 0.01
"""How often a family of tests may raise a false alarm."""
MARGIN = 10.0
"""The smallest effect that is called a shortcut, in percentage points."""

# Any one of these gives a valid bound, and the best is taken.
_TILTS = np.geomspace(0.05, 500, 64)


def negated(found: Estimate) -> Estimate:
    return Estimate(0.0 - found.value, 0.0 - found.high, 0.0 - found.low, found.questions)


def is_large(effect: Estimate) -> bool:
    """Say whether an effect, with a 99% interval, is a shortcut."""
    return effect.low > 0 and effect.value >= MARGIN


def excess_p_value(observed: ArrayLike, expected: ArrayLike, videos: ArrayLike) -> np.ndarray:
    """Bound the chance that a mean over videos is this far above its expected value.

    This is the Chernoff-Hoeffding bound. It holds for any values from 0 to 1, so it assumes
    nothing about how the questions of one video depend on each other.
    """
    seen, usual = np.clip(observed, 0, 1), np.clip(expected, 0, 1)
    divergence = special.rel_entr(seen, usual) + special.rel_entr(1 - seen, 1 - usual)
    return np.exp(-np.asarray(videos) * np.where(seen > usual, divergence, 0))


class VideoSampling:
    """Bounds the chance that a random set of videos has a mean as high as the one observed.

    This is Chernoff's bound on the values that the videos really have. It is far tighter than
    ``excess_p_value`` where those are small, as is one answer's share of a video's many questions.

    Args:
        values: The nonzero values, from 0 to 1, of any number of measures.
        measures: Which measure each is of, counted from 0.
        videos: The number of videos.
    """

    def __init__(self, values: np.ndarray, measures: np.ndarray, videos: int) -> None:
        sums = [np.bincount(measures, np.expm1(tilt * values)) for tilt in _TILTS]
        self._cumulants = np.log1p(np.array(sums).T / videos)

    def p_value(self, observed: np.ndarray, measures: np.ndarray, videos: int) -> np.ndarray:
        """Return a bound for each measure's mean over this many videos."""
        rates = (np.outer(observed, _TILTS) - self._cumulants[measures]).max(1)
        return np.exp(-videos * rates.clip(min=0))

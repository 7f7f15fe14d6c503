"""The confidence below which to decline, so that the error on the rest stays within a limit.

This is "learn then test" (Angelopoulos et al., 2021). Thresholds are tested in a fixed order, from
the strictest, and the testing stops at the first that fails.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

CONFIDENCE = 0.95
"""How often the limit holds."""

# The shares of the questions to try answering. Few answers prove little, so the order also starts
# at later points, which divide the risk among them.
_SHARES = np.linspace(0.025, 1, 40)
_STARTS = (0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Threshold:
    """The least ``confidence`` to accept, and in percent what that gives on these questions."""

    confidence: float
    answered: float
    error: float
    error_bound: float


def _likeness(wrong: np.ndarray, videos: np.ndarray) -> float:
    """Return how far the errors of one video go together, from 0 to 1."""
    sizes, rest = np.bincount(videos), wrong - wrong.mean()
    pairs = (np.bincount(videos, rest) ** 2).sum() - (rest**2).sum()
    scale = (sizes * (sizes - 1)).sum() * wrong.var()
    return float(np.clip(pairs / scale, 0, 1)) if scale else 1.0


def _upper_bound(wrong: np.ndarray, videos: np.ndarray, likeness: float, risk: float) -> float:
    """Clopper and Pearson's bound, on as many independent answers as these are worth.

    That follows Korn and Graubard (1998), since the questions of one video are alike.
    """
    sizes, error = np.bincount(videos), wrong.mean()
    if (count := np.count_nonzero(sizes)) < 2:
        return 1.0
    if 0 < error < 1:
        likeness = max(likeness, _likeness(wrong, videos))
    worth = len(wrong) / (1 + ((sizes**2).sum() / len(wrong) - 1) * likeness)
    if count < len(wrong):  # The likeness is itself estimated, from this many videos.
        worth *= (special.ndtri(risk) / special.stdtrit(count - 1, risk)) ** 2
    return float(
        special.betaincinv(worth * error + 1, worth * (1 - error), 1 - risk) if error < 1 else 1
    )


def find_threshold(
    confidences: np.ndarray, right: np.ndarray, videos: np.ndarray, max_error: float
) -> Threshold | None:
    """Return the threshold that answers most, or None if the data support none.

    Args:
        confidences: Each question's. One below 0 is declined in any case.
        right: Whether each answer is right.
        videos: The number of each question's video.
        max_error: In percent of the answered questions.
    """
    wrong, ranked = 1.0 - right, np.sort(confidences)[::-1]
    likeness, risk = _likeness(wrong, videos), (1 - CONFIDENCE) / len(_STARTS)
    passed = []
    for start in _STARTS:
        for share in _SHARES[start - 1e-9 < _SHARES]:
            least = max(float(ranked[max(round(share * len(ranked)), 1) - 1]), 0.0)
            if not (rows := confidences >= least).any():
                break
            if 100 * (bound := _upper_bound(wrong[rows], videos[rows], likeness, risk)) > max_error:
                break
            figures = (100 * float(part) for part in (rows.mean(), wrong[rows].mean(), bound))
            passed.append(Threshold(least, *figures))
    return max(passed, key=lambda found: found.answered, default=None)

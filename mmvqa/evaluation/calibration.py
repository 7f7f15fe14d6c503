"""Whether a confidence means what it says."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_BINS = 10


@dataclass(frozen=True)
class ConfidenceBin:
    """The mean confidence and the accuracy, in percent, of the answers in a tenth of the scale."""

    confidence: float
    accuracy: float
    questions: int


def bin_numbers(confidences: ArrayLike) -> np.ndarray:
    """Return which tenth of the scale each confidence is in, from 0 to 9."""
    return (np.asarray(confidences, float) * _BINS).astype(int).clip(max=_BINS - 1)


def confidence_bins(confidences: ArrayLike, right: ArrayLike) -> list[ConfidenceBin]:
    """Return the bins that hold an answer, from the least confident."""
    shares, hits = np.asarray(confidences, float), np.asarray(right, float)
    places = bin_numbers(shares)
    return [
        ConfidenceBin(100 * shares[rows].mean().item(), 100 * hits[rows].mean().item(), len(rows))
        for rows in (np.flatnonzero(places == place) for place in np.unique(places))
    ]


def calibration_error(confidences: ArrayLike, right: ArrayLike) -> float:
    """Return the expected calibration error (Naeini et al., 2015), in percentage points."""
    bins = confidence_bins(confidences, right)
    gaps = [abs(found.confidence - found.accuracy) for found in bins]
    return float(np.average(gaps, weights=[found.questions for found in bins]))

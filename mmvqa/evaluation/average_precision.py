"""The average precision of ranked moments, as QVHighlights defines it (Lei et al., 2021)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmvqa.io.predictions import Moment
from mmvqa.io.records import Span

THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))
"""The IoUs that a moment must reach. mAP is the mean over them."""

_MOST_MOMENTS = 10


def _ious(truth: Sequence[Span], spans: ArrayLike) -> NDArray[np.float64]:
    """Return the IoU ``[T,N]`` of each true span with each of ``spans`` ``[N,2]``."""
    start, end = np.asarray(spans, dtype=np.float64).T
    true_start, true_end = np.asarray(truth, dtype=np.float64).T[:, :, None]
    shared = np.minimum(end, true_end) - np.maximum(start, true_start)
    # Not the hull, which is equal but rounds otherwise: a threshold is often met exactly.
    union = (end - start) + (true_end - true_start) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def average_precision(truth: Sequence[Span], moments: Sequence[Moment]) -> NDArray[np.float64]:
    """Return the area under the interpolated precision-recall curve, at each of ``THRESHOLDS``.

    The first ten moments count, in the order of their scores. Each is a hit if it reaches the
    threshold with a true span that no earlier one has taken, and it takes the best such.
    """
    ranked = sorted(moments[:_MOST_MOMENTS], key=lambda moment: -moment[2])
    if not ranked:
        return np.zeros(len(THRESHOLDS))
    ious = _ious(truth, [moment[:2] for moment in ranked]).T.tolist()
    hits = np.zeros((len(THRESHOLDS), len(ranked)))
    for row, threshold in enumerate(THRESHOLDS):
        free = set(range(len(truth)))
        for rank, overlaps in enumerate(ious):
            iou, best = max(((overlaps[span], span) for span in free), default=(0, 0))
            if iou >= threshold:
                hits[row, rank] = 1
                free.remove(best)
    precision = hits.cumsum(axis=1) / np.arange(1, len(ranked) + 1)
    best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return (hits * best_from_here).sum(axis=1) / len(truth)


def precision_alone(truth: Sequence[Span], spans: ArrayLike) -> NDArray[np.float64]:
    """Return the same for a single moment, as a mean over equally likely ``spans`` ``[N,2]``."""
    hits = _ious(truth, spans).max(axis=0) >= np.array(THRESHOLDS)[:, None]
    return hits.mean(axis=1) / len(truth)

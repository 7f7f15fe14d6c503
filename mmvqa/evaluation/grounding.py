"""NExT-GQA's measures of how well a predicted span covers the evidence, and their baselines."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span

FIGURES = ("miop", "iop@0.3", "iop@0.5", "miou", "iou@0.3", "iou@0.5", "acc_gqa")
BASELINES = ("whole_video", "random_span")

_RANDOM_PLACES = 1000
_SAME_TIME = 1e-3


def grounding_scores(
    records: Sequence[Record], predictions: Mapping[str, Prediction], right: Sequence[bool] | None
) -> dict[str, float]:
    """Return ``FIGURES`` and their baselines over the records that have spans.

    ``right`` says whether each record was answered rightly; without it there is no ``acc_gqa``.
    A question without a predicted span scores 0. The result is empty if no question has one.
    """
    sums = {suffix: np.zeros(len(FIGURES)) for suffix in ("", *(f"/{b}" for b in BASELINES))}
    total = missing = 0
    lengths_known = True
    for index, record in enumerate(records):
        if not record.spans:
            continue
        total += 1
        is_right = bool(right and right[index])
        prediction = predictions.get(record.id) or Prediction(record.id)
        clips = prediction.clip_times or []
        length = record.duration or max((end for _, end in clips), default=None)
        whole = record.window or ((0, length) if length else None)
        if whole:
            sums["/whole_video"] += _figures(record.spans, [whole], is_right)
        if prediction.span is None:
            missing += 1
            continue
        sums[""] += _figures(record.spans, [prediction.span], is_right)
        if whole:
            places = _random_places(prediction.span, clips, whole)
            sums["/random_span"] += _figures(record.spans, places, is_right)
        else:
            lengths_known = False
    if missing == total:
        return {}
    scores = {
        name + suffix: 100 * float(values[place]) / total
        for place, name in enumerate(FIGURES)
        for suffix, values in sums.items()
        if (lengths_known or not suffix) and (right is not None or name != "acc_gqa")
    }
    return scores | {"total_spans": total, "missing_spans": missing}


def overlaps(
    truth: Sequence[Span], spans: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the IoP and the IoU ``[N]`` of ``spans`` ``[N,2]``, each at its best over ``truth``.

    A point inside a true span has IoP 1 and IoU 0. A span that ends before it starts scores 0.
    """
    start, end = np.asarray(spans, dtype=np.float64).T
    true_start, true_end = np.asarray(truth, dtype=np.float64).T[:, :, None]
    shared = np.minimum(end, true_end) - np.maximum(start, true_start)
    hull = np.maximum(end, true_end) - np.minimum(start, true_start)
    point_inside = ((start == end) & (shared == 0)).astype(np.float64)
    iop = np.divide(shared, end - start, out=point_inside, where=shared > 0)
    iou = np.divide(shared, hull, out=np.zeros_like(shared), where=shared > 0)
    return iop.max(axis=0), iou.max(axis=0)


def _figures(truth: Sequence[Span], spans: ArrayLike, is_right: bool) -> NDArray[np.float64]:
    """Return ``FIGURES`` for one question, as means over equally likely ``spans``."""
    iop, iou = overlaps(truth, spans)
    grounded = iop >= 0.5
    values = [iop, iop >= 0.3, grounded, iou, iou >= 0.3, iou >= 0.5, grounded & is_right]
    return np.array(values, dtype=np.float64).mean(axis=1)


def _random_places(span: Span, clips: Sequence[Span], whole: Span) -> ArrayLike:
    """Return the places ``[N,2]`` where a span as long as ``span`` could have been put."""
    start, end = span
    run = sum(start - _SAME_TIME <= a and b <= end + _SAME_TIME for a, b in clips)
    if run:
        return [(first[0], last[1]) for first, last in zip(clips, clips[run - 1 :], strict=False)]
    length = whole[1] - whole[0]
    width = min(end - start, length)
    starts = whole[0] + (np.arange(_RANDOM_PLACES) + 0.5) / _RANDOM_PLACES * (length - width)
    return np.stack([starts, starts + width], axis=1)

"""How well predicted spans cover the evidence, by NExT-GQA's and QVHighlights' measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmvqa.evaluation.average_precision import THRESHOLDS, average_precision, precision_alone
from mmvqa.evidence.time_words import named_span
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span

FIGURES = (
    *("miop", "iop@0.3", "iop@0.5", "miou", "iou@0.3", "iou@0.5", "iou@0.7"),
    *("map", "map@0.5", "map@0.75", "acc_gqa"),
)
BASELINES = ("whole_video", "random_span", "time_words")
NO_TIME_WORDS = "/no_time_words"
"""What follows a figure's name where it is over the questions that name no part of their video."""

_RANDOM_PLACES = 1000
_SAME_TIME = 1e-3
_ANY_VIDEO = (0.0, 1e7)


@dataclass(frozen=True)
class _Question:
    """``figures`` ``[4,F]`` has the prediction's ``FIGURES``, and then each baseline's."""

    figures: NDArray[np.float64]
    has_time_words: bool
    lacks_length: bool


def has_searched(prediction: Prediction | None) -> bool:
    """Say whether a prediction has a span, or says that nothing matches."""
    return prediction is not None and (prediction.span, prediction.moments) != (None, None)


def grounding_scores(
    records: Sequence[Record], predictions: Mapping[str, Prediction], right: Sequence[bool] | None
) -> dict[str, float]:
    """Return ``FIGURES`` and their baselines over the records that have spans.

    ``right`` says whether each record was answered rightly; without it there is no ``acc_gqa``.
    A question without a predicted span scores 0. The result is empty if none was searched for.
    If only some questions have time words, the others' figures are also given apart.
    """
    asked = [
        (record, predictions.get(record.id) or Prediction(record.id), bool(right and right[index]))
        for index, record in enumerate(records)
        if record.spans
    ]
    if not any(has_searched(prediction) for _, prediction, _ in asked):
        return {}
    questions = [_question(*parts) for parts in asked]
    baselines = () if any(question.lacks_length for question in questions) else BASELINES
    plain = [question for question in questions if not question.has_time_words]
    groups = {"": questions} | ({NO_TIME_WORDS: plain} if 0 < len(plain) < len(questions) else {})
    scores: dict[str, float] = {}
    for group, members in groups.items():
        sums = np.sum([question.figures for question in members], axis=0)
        scores |= {
            name + group + baseline: 100 * float(sums[row, column]) / len(members)
            for column, name in enumerate(FIGURES)
            for row, baseline in enumerate(("", *(f"/{baseline}" for baseline in baselines)))
            if right is not None or name != "acc_gqa"
        }
        scores[f"total_spans{group}"] = len(members)
    return scores | {"missing_spans": sum(_best_span(found) is None for _, found, _ in asked)}


def _best_span(prediction: Prediction) -> Span | None:
    return prediction.span or (prediction.moments[0][:2] if prediction.moments else None)


def _question(record: Record, prediction: Prediction, is_right: bool) -> _Question:
    truth, span, clips = record.spans or (), _best_span(prediction), prediction.clip_times or []
    length = record.duration or max((end for _, end in clips), default=None)
    whole = record.window or ((0, length) if length else None)
    named = named_span(record.question, whole or _ANY_VIDEO)
    figures = np.zeros((1 + len(BASELINES), len(FIGURES)))
    if span:
        ranked = (
            None if prediction.moments is None else average_precision(truth, prediction.moments)
        )
        figures[0] = _figures(truth, [span], is_right, ranked)
    if whole:
        figures[1] = _figures(truth, [whole], is_right)
        figures[2] = _figures(truth, _random_places(span, clips, whole), is_right) if span else 0
        figures[3] = _figures(truth, [named], is_right) if named else figures[1]
    return _Question(figures, named is not None, not whole and has_searched(prediction))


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


def _figures(
    truth: Sequence[Span],
    spans: ArrayLike,
    is_right: bool,
    precision: NDArray[np.float64] | None = None,
) -> list[float]:
    """Return ``FIGURES`` for one question, as means over equally likely ``spans``.

    ``precision`` is the average precision at each threshold, if it is not that of the one span.
    """
    iop, iou = overlaps(truth, spans)
    values = [iop, iop >= 0.3, iop >= 0.5, iou, iou >= 0.3, iou >= 0.5, iou >= 0.7]
    means = np.array(values, dtype=np.float64).mean(axis=1)
    precision = precision_alone(truth, spans) if precision is None else precision
    shown = (precision[THRESHOLDS.index(threshold)] for threshold in (0.5, 0.75))
    return [*means, precision.mean(), *shown, means[FIGURES.index("iop@0.5")] * is_right]


def _random_places(span: Span, clips: Sequence[Span], whole: Span) -> ArrayLike:
    """Return the places ``[N,2]`` where a span as long as ``span`` could have been put.

    A run of whole clips moves by clips, and any other span slides.
    """
    start, end = span
    run = [(a, b) for a, b in clips if start - _SAME_TIME <= a and b <= end + _SAME_TIME]
    if run and run[0][0] <= start + _SAME_TIME and run[-1][1] >= end - _SAME_TIME:
        lasts = clips[len(run) - 1 :]
        return [(first[0], last[1]) for first, last in zip(clips, lasts, strict=False)]
    length = whole[1] - whole[0]
    width = min(end - start, length)
    starts = whole[0] + (np.arange(_RANDOM_PLACES) + 0.5) / _RANDOM_PLACES * (length - width)
    return np.stack([starts, starts + width], axis=1)

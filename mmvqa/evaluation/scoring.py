"""Scores for predictions, shared by the test loop and ``mmvqa score``."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from mmvqa.errors import UserError
from mmvqa.evaluation.grounding import grounding_scores
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, canonical_answer, normalize_answer
from mmvqa.messages import quoted

COUNTS = ("total", "missing", "unparsed", "missing_spans", "unknown")
"""The figures that are numbers of questions, and no scores."""

# What each NExT-QA type counts towards. The official script reports TP (before) as part of TN.
_NEXT_GROUPS = {
    "CW": ("CW", "causal"),
    "CH": ("CH", "causal"),
    "TN": ("TN", "temporal"),
    "TP": ("TN", "temporal"),
    "TC": ("TC", "temporal"),
    "DC": ("DC", "descriptive"),
    "DL": ("DL", "descriptive"),
    "DO": ("DO", "descriptive"),
}


def score(
    records: Sequence[Record], predictions: Mapping[str, Prediction], *, count: bool = False
) -> dict[str, float]:
    """Score predictions. Every question counts: one without a prediction is wrong.

    Args:
        records: The questions.
        predictions: The predictions, by question id.
        count: Whether the answers are numbers. If so, they are compared as numbers, and the
            result has their mean squared error.

    Returns:
        Percentages (``accuracy``, ``accuracy/<type>``, ``miop``, ``miou``, ``iop@0.5``,
        ``acc_gqa``, ``miou/whole_video``, ...), ``mse``, and numbers of questions (``total``,
        ``total/<type>``, ``missing``, ``unparsed``, ...). A figure is left out if the records or
        the predictions lack what it needs.
    """
    found = [predictions.get(record.id) for record in records]
    answered = sum(p is not None and p.has_answer for p in found)
    spans_only = not answered and any(p is not None and p.span is not None for p in found)
    scores: dict[str, float] = {}
    right = None
    if not spans_only and any(record.answer is not None for record in records):
        right = [is_right(r, p, count=count) for r, p in zip(records, found, strict=True)]
        scores |= _accuracies(records, right)
        if not all(record.options for record in records):
            loosely = sum(map(max, right, map(is_spelled_otherwise, records, found)))
            scores["accuracy_normalized"] = 100 * loosely / len(records)
        if count:
            scores["mse"] = _mean_squared_error(records, found)
    scores |= grounding_scores(records, predictions, right)
    if not spans_only and any(record.options for record in records):
        scores["unparsed"] = sum(map(_is_unparsed, records, found))
    return scores | {
        "total": len(records),
        "missing": sum(p is None for p in found) if spans_only else len(records) - answered,
        "unknown": len(predictions.keys() - {record.id for record in records}),
    }


def is_right(record: Record, prediction: Prediction | None, *, count: bool = False) -> bool:
    """Say whether a prediction is right. Indices decide where both have one: options may repeat."""
    if prediction is None or record.answer is None:
        return False
    if prediction.prediction_index is not None and record.answer_index is not None:
        return prediction.prediction_index in (record.right_indices or (record.answer_index,))
    if prediction.prediction is None:
        return False
    if count and (number := as_number(record.answer)) is not None:
        return as_number(prediction.prediction) == number
    return normalize_answer(prediction.prediction) == normalize_answer(record.answer)


def is_spelled_otherwise(record: Record, prediction: Prediction | None) -> bool:
    """Say whether an open answer is right but for articles, punctuation or digits."""
    if record.options or not (record.answer and prediction and prediction.prediction):
        return False
    return canonical_answer(prediction.prediction) == canonical_answer(record.answer)


def _is_unparsed(record: Record, prediction: Prediction | None) -> bool:
    """Say whether a multiple-choice question has a reply that is none of its options."""
    if not (record.options and prediction and prediction.has_answer):
        return False
    if prediction.prediction_index is not None:
        return prediction.prediction_index < 0
    reply = normalize_answer(prediction.prediction or "")
    return reply not in map(normalize_answer, record.options)


def _answer_text(record: Record, prediction: Prediction) -> str | None:
    index = prediction.prediction_index
    if record.options and index is not None and 0 <= index < len(record.options):
        return record.options[index]
    return prediction.prediction


def as_number(text: str | None) -> float | None:
    """Return the count that a text spells in digits, if it does."""
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if abs(number) < 1e15 else None


def are_counts(records: Sequence[Record]) -> bool:
    """Say whether every question has the type ``count`` and a number for its answer."""
    return all(r.type == "count" and as_number(r.answer) is not None for r in records)


def _accuracies(records: Sequence[Record], right: Sequence[bool]) -> dict[str, float]:
    is_next = all(record.type in _NEXT_GROUPS for record in records)
    totals: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    outcomes = Counter(zip((record.type for record in records), right, strict=True))
    for (kind, was_right), number in outcomes.items():
        if kind is not None:
            for group in _NEXT_GROUPS[kind] if is_next else (kind,):
                totals[group] += number
                hits[group] += number * was_right
    groups = sorted(totals)
    return (
        {"accuracy": 100 * sum(right) / len(right)}
        | {f"accuracy/{group}": 100 * hits[group] / totals[group] for group in groups}
        | {f"total/{group}": totals[group] for group in groups}
    )


def _mean_squared_error(records: Sequence[Record], found: Sequence[Prediction | None]) -> float:
    """A prediction that is missing, or is not a number, counts as 0."""
    errors = []
    for record, prediction in zip(records, found, strict=True):
        truth = as_number(record.answer)
        if truth is None:
            raise UserError(
                f"The answer {quoted(record.answer)} of question {quoted(record.id)} is not a "
                "number. Write it in digits, or do not score these questions as counts."
            )
        guess = as_number(_answer_text(record, prediction)) if prediction else None
        errors.append(((guess or 0) - truth) ** 2)
    return math.fsum(errors) / len(errors)

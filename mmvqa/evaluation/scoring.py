"""Scores for predictions, shared by the test loop and ``mmvqa score``."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

from mmvqa.errors import UserError
from mmvqa.evaluation.grounding import grounding_scores, has_searched
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, canonical_answer, normalize_answer, scored_answer
from mmvqa.io.replies.parser import answer_text, read_reply
from mmvqa.messages import printable, quoted

COUNTS = ("total", "missing", "failed", "unparsed", "missing_spans", "unknown")
"""The figures that are numbers of questions, and no scores."""

# A cause of wrong answers is worth a note if it may cost this share of the open questions.
_NOTABLE_SHARE = 0.05
_LONG_ANSWER_WORDS = 5
_REASONS_SHOWN = 3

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
        ``map``, ``miou/whole_video``, ...), ``mse``, and numbers of questions (``total``,
        ``total/<type>``, ``missing``, ``failed``, ``unparsed``, ...). A figure is left out if the
        records or the predictions lack what it needs, and ``failed`` if it is 0. If any question
        is declined, there are also ``declined``, and ``accuracy_answered`` on the other
        ``total_answered`` questions. In ``accuracy``, a declined one counts by its prediction.
        Where the benchmark's official figure is a mean over tasks or over pairs, there is also
        ``accuracy_tasks`` with ``total_tasks``, or ``accuracy_pairs`` with ``total_pairs``.
    """
    found = [predictions.get(record.id) for record in records]
    answered = sum(p is not None and (p.has_answer or has_failed(p)) for p in found)
    spans_only = not answered and any(map(has_searched, found))
    scores: dict[str, float] = {}
    right = None
    if not spans_only and any(record.answer is not None for record in records):
        right = [is_right(r, p, count=count) for r, p in zip(records, found, strict=True)]
        scores |= _accuracies(records, right) | _official(records, right)
        if not all(record.options for record in records):
            loosely = sum(map(max, right, map(is_spelled_otherwise, records, found)))
            scores["accuracy_normalized"] = 100 * loosely / len(records)
        if count:
            scores["mse"] = _mean_squared_error(records, found)
    scores |= _declining(found, right)
    scores |= grounding_scores(records, predictions, right)
    if not spans_only and any(record.options for record in records):
        scores["unparsed"] = sum(map(_is_unparsed, records, found))
    if failed := sum(map(has_failed, found)):
        scores["failed"] = failed
    return scores | {
        "total": len(records),
        "missing": sum(p is None for p in found) if spans_only else len(records) - answered,
        "unknown": len(predictions.keys() - {record.id for record in records}),
    }


def official_metric(records: Sequence[Record]) -> str:
    """Return the name of the figure that the questions' benchmark publishes.

    It is ``accuracy`` also if they are of a single task, or hold no whole pair.
    """
    if all(record.average == "tasks" and record.task for record in records):
        return "accuracy_tasks" if len({record.task for record in records}) > 1 else "accuracy"
    return "accuracy_pairs" if whole_pairs(records) else "accuracy"


def official_weights(records: Sequence[Record]) -> list[float]:
    """Return each question's weight in the official mean over questions or tasks."""
    if official_metric(records) != "accuracy_tasks":
        return [1.0] * len(records)
    sizes = Counter(record.task for record in records)
    return [len(records) / len(sizes) / sizes[record.task] for record in records]


def whole_pairs(records: Sequence[Record]) -> list[list[int]]:
    """Return the places of each pair's questions. A sample may hold only a part of some pairs."""
    if not all(record.average == "pairs" for record in records):
        return []
    pairs: dict[str, list[int]] = {}
    for row, record in enumerate(records):
        if record.pair:
            pairs.setdefault(record.pair, []).append(row)
    least = 2 * len({record.task for record in records})  # A pair spans all the tasks.
    return [rows for rows in pairs.values() if len(rows) >= least]


def task_groups(records: Sequence[Record]) -> dict[str, str]:
    """Return the name under which each task is reported, unless a type stands for it already."""
    kinds = {(record.type, record.task) for record in records}
    tasks = {task for _, task in kinds if task}
    types = {kind for kind, _ in kinds}
    return {
        task: f"{task} (task)" if task in types else task
        for task in sorted(tasks)
        if len(tasks) > 1 and any((kind == task) != (other == task) for kind, other in kinds)
    }


def has_failed(prediction: Prediction | None) -> bool:
    """Say whether a model replied with no whole answer. If it never replied, that is missing."""
    if prediction is None or not prediction.error:
        return False
    return prediction.has_answer or prediction.reply is not None


def is_right(record: Record, prediction: Prediction | None, *, count: bool = False) -> bool:
    """Say whether a prediction is right. Indices decide where both have one: options may repeat."""
    if prediction is None or prediction.error or record.answer is None:
        return False
    if prediction.prediction_index is not None and record.answer_index is not None:
        return prediction.prediction_index in (record.right_indices or (record.answer_index,))
    if prediction.prediction is None:
        return False
    if count and (number := as_number(record.answer)) is not None:
        return as_number(prediction.prediction) == number
    if record.options:
        return normalize_answer(prediction.prediction) == normalize_answer(record.answer)
    answer = scored_answer(record.answer)
    if scored_answer(prediction.prediction) == answer:
        return True
    # The parser shortens "No, it stays shut" to "no", and the annotations may have it in full.
    return (
        prediction.reply is not None
        and prediction.reply != prediction.prediction
        and scored_answer(answer_text(prediction.reply)) == answer
        and read_reply(record, prediction.reply).prediction == prediction.prediction
    )


def is_spelled_otherwise(record: Record, prediction: Prediction | None) -> bool:
    """Say whether an open answer is right once "two" and "2" count as the same."""
    if record.options or not (record.answer and prediction and prediction.prediction):
        return False
    same = canonical_answer(prediction.prediction) == canonical_answer(record.answer)
    return same and not prediction.error


def score_notes(records: Sequence[Record], predictions: Mapping[str, Prediction]) -> list[str]:
    """Return warnings to go with a score: which replies failed, and why it may be too low."""
    found = [(record, predictions[record.id]) for record in records if record.id in predictions]
    errors = [prediction for _, prediction in found if prediction.error]
    notes = [
        f"{len(group):,} of {len(records):,} questions {what}, and are wrong. {_reasons(group)}"
        for what, group in (
            ("have a reply that failed", [p for p in errors if has_failed(p)]),
            ("got no reply", [p for p in errors if not has_failed(p)]),
        )
        if group
    ]
    if all(record.average == "pairs" for record in records) and (
        alone := len(records) - sum(map(len, whole_pairs(records)))
    ):
        notes.append(
            f"{alone:,} of {len(records):,} questions lack the rest of their pair, and do not "
            "count in accuracy_pairs."
        )
    asked = [(record, p) for record, p in found if record.answer and not record.options]
    causes: dict[str, list[tuple[Record, Prediction]]] = {}
    for record, prediction in asked:
        if cause := _near_miss(record, prediction):
            causes.setdefault(cause, []).append((record, prediction))
    for cause, pairs in causes.items():
        if len(pairs) >= _NOTABLE_SHARE * len(asked):
            record, prediction = pairs[0]
            example = f"{quoted(prediction.prediction)} for {quoted(record.answer)}"
            notes.append(
                f"Open answers are scored by exact match, and {len(pairs):,} of {len(asked):,} "
                + cause.format(example=example)
            )
    return notes


def _reasons(predictions: Sequence[Prediction]) -> str:
    counts = Counter(prediction.error for prediction in predictions)
    if len(counts) == 1:
        return printable(predictions[0].error, 300)
    shown = counts.most_common(_REASONS_SHOWN)
    parts = [f"{number:,}: {printable(reason, 300)}" for reason, number in shown]
    if others := len(predictions) - sum(number for _, number in shown):
        parts.append(f"{others:,} have other reasons.")
    return " ".join(parts)


def _near_miss(record: Record, prediction: Prediction) -> str | None:
    """Say why an open answer that counts as wrong may be right. The text has an ``{example}``."""
    if not prediction.prediction or prediction.error or is_right(record, prediction):
        return None
    if is_spelled_otherwise(record, prediction):
        return "write a number another way, such as {example}. accuracy_normalized accepts those."
    said, answer = canonical_answer(prediction.prediction), canonical_answer(record.answer or "")
    if answer in ("yes", "no"):
        if said in ("yes", "no") or " " not in said:
            return None
        return "are sentences with no clear yes or no, such as {example}. Ask for one word."
    # An answer may also be on a later line of the reply than the one that was read.
    whole = canonical_answer(answer_text(prediction.reply)) if prediction.reply else said
    if f" {answer} " in f" {said} " or (whole.startswith(said) and f" {answer} " in f" {whole} "):
        return (
            "are wrong though they contain the answer, such as {example}. "
            "Ask the model for a word or a short phrase."
        )
    if len(answer.split()) >= _LONG_ANSWER_WORDS:
        return (
            "differ from an answer that is a whole sentence, such as {example}. "
            "Exact match says little about such questions."
        )
    return None


def _is_unparsed(record: Record, prediction: Prediction | None) -> bool:
    """Say whether a multiple-choice question has a whole reply that is none of its options."""
    if not (record.options and prediction and prediction.has_answer) or prediction.error:
        return False
    if prediction.prediction_index is not None:
        return prediction.prediction_index < 0
    reply = normalize_answer(prediction.prediction or "")
    return reply not in map(normalize_answer, record.options)


def _predicted_text(record: Record, prediction: Prediction) -> str | None:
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
    if tasks := task_groups(records):
        groups += tasks.values()
        for record, was_right in zip(records, right, strict=True):
            if record.task in tasks:
                totals[tasks[record.task]] += 1
                hits[tasks[record.task]] += was_right
    return (
        {"accuracy": 100 * sum(right) / len(right)}
        | {f"accuracy/{group}": 100 * hits[group] / totals[group] for group in groups}
        | {f"total/{group}": totals[group] for group in groups}
    )


def _official(records: Sequence[Record], right: Sequence[bool]) -> dict[str, float]:
    name = official_metric(records)
    if name == "accuracy_tasks":
        sizes = Counter(record.task for record in records)
        hits = Counter(record.task for record in compress(records, right))
        shares = [100 * hits[task] / size for task, size in sizes.items()]
        return {name: math.fsum(shares) / len(shares), "total_tasks": len(shares)}
    if name == "accuracy_pairs":
        pairs = [all(right[row] for row in rows) for rows in whole_pairs(records)]
        return {name: 100 * sum(pairs) / len(pairs), "total_pairs": len(pairs)}
    return {}


def _declining(
    found: Sequence[Prediction | None], right: Sequence[bool] | None
) -> dict[str, float]:
    kept = [row for row, prediction in enumerate(found) if not (prediction and prediction.declined)]
    if len(kept) == len(found):
        return {}
    scores = {"declined": 100 * (len(found) - len(kept)) / len(found)}
    if right is not None and kept:
        scores["accuracy_answered"] = 100 * sum(right[row] for row in kept) / len(kept)
        scores["total_answered"] = len(kept)
    return scores


def _mean_squared_error(records: Sequence[Record], found: Sequence[Prediction | None]) -> float:
    """A prediction that is missing, has failed or is not a number, counts as 0."""
    errors = []
    for record, prediction in zip(records, found, strict=True):
        truth = as_number(record.answer)
        if truth is None:
            raise UserError(
                f"The answer {quoted(record.answer)} of question {quoted(record.id)} is not a "
                "number. Write it in digits, or do not score these questions as counts."
            )
        text = _predicted_text(record, prediction) if prediction and not prediction.error else None
        guess = as_number(text)
        errors.append(((guess or 0) - truth) ** 2)
    return math.fsum(errors) / len(errors)

"""Reading predictions: our own dumps, and the files that the benchmarks' scripts take."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span, normalize_answer
from mmvqa.io.tables import collector_paused, read_table
from mmvqa.io.tables.table import NoHeaderError, Table
from mmvqa.io.tables.workbook import SheetChoiceError
from mmvqa.messages import quoted

_VALUE_KEYS = {"prediction", "predictionindex", "span"}
_FORMATS = (
    'Give a dump with "id" and "prediction" on each line, {"ID": {"prediction": ...}} '
    'or {"ID": [START, END]}.'
)


def read_predictions(
    paths: Iterable[str | Path],
    records: Iterable[Record],
    warn: Callable[[str], object] = warnings.warn,
) -> dict[str, Prediction]:
    """Read the fields that scores depend on, by question id.

    Args:
        paths: The files. One may hold a question's answer and another its span.
        records: The questions, which say what a number in a file stands for.
        warn: Takes a sentence about a file that reads well but looks mistaken.
    """
    by_id = {record.id: record for record in records}
    merged: dict[str, Prediction] = {}
    with collector_paused():
        for path in paths:
            table = _read_table(Path(path))
            for row, prediction in enumerate(_predictions(table, by_id, warn)):
                earlier = merged.setdefault(prediction.id, prediction)
                if earlier is not prediction and not _merge(earlier, prediction):
                    raise table.error(
                        row, f"this is a second prediction for {quoted(prediction.id)}. Keep one."
                    )
    return merged


def _merge(earlier: Prediction, later: Prediction) -> bool:
    """Complete ``earlier`` with ``later``, unless both have an answer or both have a span."""
    if later.has_answer:
        if earlier.has_answer:
            return False
        earlier.prediction, earlier.prediction_index = later.prediction, later.prediction_index
    if later.span is not None:
        if earlier.span is not None:
            return False
        earlier.span, earlier.clip_times = later.span, later.clip_times
    return True


def _read_table(path: Path) -> Table:
    try:
        table = read_table(path, lambda keys: not _VALUE_KEYS.isdisjoint(keys), reshape=_as_rows)
    except NoHeaderError:
        raise UserError(f"{path} holds no predictions. {_FORMATS}") from None
    except SheetChoiceError as error:
        raise UserError(f"{path}: {error}. Keep one.") from None
    if not len(table) or not table.first("id", "questionid"):
        raise UserError(f"{path} holds no predictions with ids. {_FORMATS}")
    return table


def _as_rows(document: Any) -> Any:
    """Turn ``{id: span}`` and ``{id: answer}`` into rows. Tables know the other layouts."""
    if not isinstance(document, dict) or "id" in document:
        return document
    for value in document.values():
        if isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value)):
            return document
    return [
        {"id": id_, "span" if isinstance(value, list) else "prediction": value}
        for id_, value in document.items()
    ]


def _predictions(
    table: Table, by_id: Mapping[str, Record], warn: Callable[[str], object]
) -> list[Prediction]:
    key = table.first("id", "questionid")
    assert key is not None
    predictions = [Prediction(id_) for id_ in table.ids(key)]
    records = [by_id.get(prediction.id) for prediction in predictions]
    if not any(records):
        raise UserError(
            f"{table.path} has predictions for none of the questions: its ids look like "
            f"{quoted(predictions[0].id)}, theirs like {quoted(next(iter(by_id), ''))}. "
            "Give the annotations of the same split."
        )
    if table.first("predictionindex"):
        for row, text in enumerate(table.texts("predictionindex")):
            if text:
                predictions[row].prediction_index = _index(table, row, text, records[row])
    if table.first("prediction"):
        _read_answers(table, predictions, records, warn)
    if table.first("span"):
        for row, cell in enumerate(table.cells("span")):
            if cell not in (None, "", []):
                predictions[row].span = _span(table, row, cell)
        _warn_of_fractions(table, predictions, records, warn)
    if table.first("cliptimes"):
        for row, cell in enumerate(table.cells("cliptimes")):
            if cell and predictions[row].span is not None:
                clips = cell if isinstance(cell, list) else [cell]
                predictions[row].clip_times = [_span(table, row, clip) for clip in clips]
    return predictions


def _read_answers(
    table: Table,
    predictions: list[Prediction],
    records: list[Record | None],
    warn: Callable[[str], object],
) -> None:
    cells = table.cells("prediction")
    texts = table.texts("prediction", cells)
    labelled = [_is_number(cell) for cell in cells]
    labels = _label_texts(table, records) if any(labelled) else None
    for row, (prediction, record) in enumerate(zip(predictions, records, strict=True)):
        text = texts[row]
        if not (labelled[row] and record) or prediction.prediction_index is not None:
            prediction.prediction = text or None
        elif record.options:
            if text in record.options and str(record.options.index(text)) != text:
                raise table.error(
                    row,
                    f"the prediction {text} could be an option's text or its index. "
                    'Put a text in quotation marks, or call an index "prediction_index".',
                )
            prediction.prediction_index = _index(table, row, text, record)
        else:
            # A label that is no question's answer is wrong whatever it stands for.
            prediction.prediction = text if labels is None else labels.get(text, "")
    choices = [(p, r) for p, r in zip(predictions, records, strict=True) if r and r.options]
    if choices and not any(_names_an_option(*pair) for pair in choices) and any(texts):
        raise UserError(
            f"{table.path}: no prediction is the text of an option. Give the option's text as "
            '"prediction", or its place, counted from 0, as "prediction_index".'
        )
    if table.first("answer") and (differing := _differing_answers(table, records)):
        warn(
            f"{table.path} has its own copy of the answers, and {differing:,} of them differ from "
            "the annotations, which are the ones used."
        )


def _label_texts(table: Table, records: list[Record | None]) -> dict[str, str] | None:
    """Return the answer that each class label stands for, or ``None`` if numbers are numbers.

    The file's own ``answer`` labels, beside the true answers, reveal its vocabulary. A label that
    stands for several answers is the vocabulary's "unknown", which is never right.
    """
    answers = {row: r.answer for row, r in enumerate(records) if r and r.answer and not r.options}
    if not table.first("answer"):
        if answers and not any(answer[-1].isdigit() for answer in answers.values()):
            raise UserError(
                f"{table.path} predicts class labels, and the answers are words. Give each "
                'prediction as text, or add the true answer\'s label as "answer".'
            )
        return None
    labels = table.texts("answer")
    if all(labels[row] == answer for row, answer in answers.items()):
        return None
    meanings: dict[str, set[str]] = {}
    for row, answer in answers.items():
        meanings.setdefault(labels[row], set()).add(normalize_answer(answer))
    return {label: texts.pop() for label, texts in meanings.items() if len(texts) == 1}


def _names_an_option(prediction: Prediction, record: Record) -> bool:
    if prediction.prediction_index is not None:
        return True
    options = map(normalize_answer, record.options or ())
    return normalize_answer(prediction.prediction or "") in options


def _differing_answers(table: Table, records: list[Record | None]) -> int:
    return sum(
        cell not in (record.right_indices or (record.answer_index,))
        for cell, record in zip(table.cells("answer"), records, strict=True)
        if record and record.answer_index is not None and _is_number(cell)
    )


def _is_number(cell: Any) -> bool:
    return type(cell) is int or (type(cell) is float and math.isfinite(cell))


def _index(table: Table, row: int, text: str, record: Record | None) -> int:
    """Parse an option's index. A negative one, which marks a failure to answer, is just wrong."""
    try:
        index = int(text.removesuffix(".0"))
    except ValueError:
        raise table.error(row, f"{quoted(text)} is not an index. Give a whole number.") from None
    if record and record.options and index >= len(record.options):
        raise table.error(
            row,
            f"option {quoted(text)} is predicted, but {quoted(record.id)} has "
            f"{len(record.options)} options. Count them from 0.",
        )
    return index


def _span(table: Table, row: int, cell: Any) -> Span:
    times = cell.strip("[]() ").split(",") if isinstance(cell, str) else cell
    try:
        start, end = map(float, times)
    except (TypeError, ValueError, OverflowError):
        start = end = math.nan
    if not math.isfinite(end - start):
        raise table.error(row, f"{quoted(cell)} is not a span. Write [START, END] in seconds.")
    return start, end


def _warn_of_fractions(
    table: Table,
    predictions: list[Prediction],
    records: list[Record | None],
    warn: Callable[[str], object],
) -> None:
    ends = [prediction.span[1] for prediction in predictions if prediction.span]
    if ends and max(ends) <= 1 and all(r.duration and r.duration > 2 for r in records if r):
        warn(
            f"every span in {table.path} ends within the first second. "
            "If they are fractions of the video, multiply them by its duration."
        )

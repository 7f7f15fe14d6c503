"""Predicted answers: texts, replies that name an option, indices and class labels."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.prediction_files.matching import Row, words_of
from mmvqa.io.prediction_files.opening import PredictionFile
from mmvqa.io.records import Record, canonical_answer, normalize_answer
from mmvqa.io.replies.choices import by_letter, by_text, named_option
from mmvqa.io.tables.table import Table, cell_text
from mmvqa.messages import quoted


def read_answers(file: PredictionFile, rows: Sequence[Row]) -> None:
    """Give each row's prediction its text and, for multiple choice, its option."""
    table, first = file.table, int(file.settings.prediction_as == "from1")
    if table.first("predictionindex"):
        for number, (row, text) in enumerate(
            zip(rows, table.texts("predictionindex"), strict=True)
        ):
            if text:
                row.prediction.prediction_index = _index(table, number, text, row.record, first)
    if file.answer:
        labelled = _read_column(file, file.answer, rows)
        if differing := _differing_answers(file, rows, labelled):
            warnings.warn(
                f"{table.path} has its own copy of the answers, and {differing:,} of them differ "
                "from the annotations, which are the ones used.",
                stacklevel=2,
            )
    for row in rows:
        _follow_moved_option(row)


def _options(row: Row) -> Sequence[str]:
    """Return the options in the order that the model saw."""
    known = (row.record and row.record.options) or ()
    if not row.options or row.options == known:
        return known
    for form in (str, words_of):
        spelled = {form(option): option for option in known}
        if len(spelled) == len(set(known)) and sorted(map(form, row.options)) == sorted(
            map(form, known)
        ):
            return tuple(spelled[form(option)] for option in row.options)
    return known


def _follow_moved_option(row: Row) -> None:
    """An index is stale if the annotations' options were reordered after the prediction."""
    index = row.prediction.prediction_index
    if not (row.record and (known := row.record.options)) or index is None or index < 0:
        return
    if (seen := _options(row)) != known:
        row.prediction.prediction_index = known.index(seen[index])


def _has_moved(text: str, index: int | None, options: Sequence[str]) -> bool:
    """Say whether the text of a row that has an index too now stands at another place."""
    if index is None or index < 0 or text == str(index) or by_letter(text, options) == index:
        return False
    return bool(text) and text in options and options[index] != text


def _single(table: Table, number: int, cell: Any) -> Any:
    """lmms-eval may put a reply in a list."""
    if isinstance(cell, list) and len(cell) > 1:
        raise table.error(number, f"there are {len(cell)} replies or likelihoods. Give one reply.")
    return _single(table, number, cell[0] if cell else None) if isinstance(cell, list) else cell


def _read_column(file: PredictionFile, key: str, rows: Sequence[Row]) -> bool:
    """Read the predictions' column, and say whether its numbers are class labels."""
    table, form = file.table, file.settings.prediction_as
    cells = [_single(table, number, cell) for number, cell in enumerate(table.cells(key))]
    labels = _label_texts(file, rows) if any(map(_is_number, cells)) and form != "text" else None
    replies: dict[int, str] = {}
    for number, (row, cell, text) in enumerate(
        zip(rows, cells, table.texts(key, cells), strict=True)
    ):
        prediction, options = row.prediction, _options(row)
        if prediction.prediction_index is not None or not text or not row.record:
            prediction.prediction = text or None
            if _has_moved(text, prediction.prediction_index, options):
                prediction.prediction_index = options.index(text)
        elif not options:
            # A label that is no question's answer is wrong whatever it stands for.
            is_label = labels is not None and _is_number(cell)
            prediction.prediction = (labels or {}).get(text, "") if is_label else text
        elif form in ("from0", "from1") or (_is_number(cell) and not form):
            if not form and text in options and str(options.index(text)) != text:
                raise table.error(
                    number,
                    f"the prediction {text} could be an option's text or its index. "
                    "Say which with --prediction-as text|from0|from1.",
                )
            prediction.prediction_index = _index(table, number, text, row.record, form == "from1")
        else:
            prediction.prediction = replies[number] = text
    _read_replies(table, replies, rows, form)
    return labels is not None


def _read_replies(
    table: Table, replies: dict[int, str], rows: Sequence[Row], form: str | None
) -> None:
    """Find each reply's option. If options are letters too, the other rows say what is meant."""
    readings = {
        number: (by_letter(reply, _options(rows[number])), by_text(reply, _options(rows[number])))
        for number, reply in replies.items()
    }
    letters = any(letter is not None and text is None for letter, text in readings.values())
    texts = any(letter is None and text is not None for letter, text in readings.values())
    unparsed = 0
    for number, (letter, text) in readings.items():
        row, reply = rows[number], replies[number]
        if None not in (letter, text) and letter != text and not form and letters == texts:
            raise table.error(
                number,
                f"the prediction {quoted(reply)} could be an option's letter or its text. "
                "Say which with --prediction-as letter|text.",
            )
        if form == "text" and letter is not None:
            index = text
        elif letter is not None and (text is None or form == "letter" or (letters and not form)):
            index = letter
        else:
            index = named_option(reply, _options(row))
        unparsed += index is None
        if index is None or index != text:
            row.prediction.prediction_index = index
        elif normalize_answer(option := _options(row)[index]) != normalize_answer(reply):
            row.prediction.prediction = option  # A text is right wherever that text stands.
    if replies and unparsed == len(replies) and all(map(str.isdecimal, replies.values())):
        raise UserError(
            f"{table.path}: no prediction is the text of an option. If they are options' numbers, "
            "say so with --prediction-as from0|from1."
        )


def _label_texts(file: PredictionFile, rows: Sequence[Row]) -> dict[str, str] | None:
    """Return the answer that each class label stands for, or ``None`` if numbers are numbers.

    The file's own ``answer`` labels, beside the true answers, reveal its vocabulary. A label that
    stands for several answers is the vocabulary's "unknown", which is never right.
    """
    table, records = file.table, [row.record for row in rows]
    answers = {row: r.answer for row, r in enumerate(records) if r and r.answer and not r.options}
    if file.answer == "answer" or not table.first("answer"):
        if answers and not any(answer[-1].isdigit() for answer in answers.values()):
            raise UserError(
                f"{table.path} predicts class labels, and the answers are words. Give each "
                'prediction as text, or add the true answer\'s label as "answer".'
            )
        return None
    labels = table.texts("answer")
    if (
        not answers
        or sum(labels[row] == answer for row, answer in answers.items()) > len(answers) / 2
    ):
        return None
    meanings: dict[str, set[str]] = {}
    for row, answer in answers.items():
        meanings.setdefault(labels[row], set()).add(normalize_answer(answer))
    return {label: texts.pop() for label, texts in meanings.items() if len(texts) == 1}


def _differing_answers(file: PredictionFile, rows: Sequence[Row], labelled: bool) -> int:
    """Count the rows whose own true answer is not the annotations'."""
    key = file.table.first("answer", "target", "gtanswer")
    if key is None or key == file.answer:
        return 0
    differing = 0
    for cell, row in zip(file.table.cells(key), rows, strict=True):
        if (record := row.record) and record.options and record.answer_index is not None:
            if isinstance(cell, str) and by_text(cell, record.options) is None:
                cell = named_option(cell, record.options)
            rights = record.right_indices or (record.answer_index,)
            is_index = _is_number(cell) and str(cell).removesuffix(".0") != record.answer
            differing += is_index and cell not in rights and _options(row) == record.options
        elif record and record.answer and (isinstance(cell, str) or not labelled):
            copy = "" if isinstance(cell, list | dict) else cell_text(cell)
            differing += bool(copy) and canonical_answer(copy) != canonical_answer(record.answer)
    return differing


def _is_number(cell: Any) -> bool:
    return type(cell) is int or (type(cell) is float and math.isfinite(cell))


def _index(table: Table, row: int, text: str, record: Record | None, first: int) -> int:
    """Parse an option's index. A negative one, which marks a failure to answer, is just wrong."""
    try:
        index = int(text.removesuffix(".0")) - first
    except ValueError:
        raise table.error(row, f"{quoted(text)} is not an index. Give a whole number.") from None
    if record and record.options and index >= len(record.options):
        raise table.error(
            row,
            f"option {quoted(text)} is predicted, but {quoted(record.id)} has "
            f"{len(record.options)} options. Count them from 0, or add --prediction-as from1.",
        )
    return index

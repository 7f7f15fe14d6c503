"""Predicted answers: texts, replies that name an option, indices and class labels."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.prediction_files.matching import Row, words_of
from mmvqa.io.prediction_files.opening import PredictionFile
from mmvqa.io.records import Record, canonical_answer, normalize_answer
from mmvqa.io.replies.choices import named_option
from mmvqa.io.replies.labels import by_letter, by_text
from mmvqa.io.replies.parser import FAILURES, answer_text, bad_ending, read_reply
from mmvqa.io.tables.table import Table, cell_text
from mmvqa.messages import quoted

_ENDINGS = ("finishreason", "stopreason", "donereason")
_NO_ERROR = ("", "0", "false", "none", "null")


def read_answers(file: PredictionFile, rows: Sequence[Row]) -> None:
    """Give each row's prediction its text and, for multiple choice, its option."""
    table, first = file.table, int(file.settings.prediction_as == "from1")
    # A dump's replies may be asked for in place of its predictions, and are then parsed again.
    if table.first("predictionindex") and not (
        file.answer == "reply" and table.first("prediction")
    ):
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
    elif not (table.first("predictionindex") or table.first("question")):
        _warn_of_unread_answers(table, rows)
    _read_replies_and_errors(file, rows)
    _read_declined(file, rows)
    _read_confidences(file, rows)
    for row in rows:
        _follow_moved_option(row)


def _warn_of_unread_answers(table: Table, rows: Sequence[Row]) -> None:
    """Beside predicted spans, an answer may be the model's or a copy of the true one."""
    if (key := table.first("ans", "answer")) and any(r.record and r.record.answer for r in rows):
        warnings.warn(
            f"{table.path}: {quoted(table.name(key))} is not read. If it holds predicted answers, "
            f"add --prediction-column {key}.",
            stacklevel=2,
        )


def _read_replies_and_errors(file: PredictionFile, rows: Sequence[Row]) -> None:
    """Read what mmvqa keeps beside its answers."""
    table = file.table
    if file.reply:
        for row, cell in zip(rows, table.cells(file.reply), strict=True):
            row.prediction.reply = row.prediction.reply or _reply_in(cell) or None
    if file.error:
        for row, cell in zip(rows, table.cells(file.error), strict=True):
            if isinstance(cell, str) and cell.strip().lower() not in _NO_ERROR:
                row.prediction.error = cell.strip()
    # A table's empty cell does not tell an empty reply from none. The error does.
    for row in rows:
        if row.prediction.reply is None and (row.prediction.error or "").startswith(FAILURES):
            row.prediction.reply = ""


def _read_declined(file: PredictionFile, rows: Sequence[Row]) -> None:
    """A cell holds the reason, or just says yes."""
    if file.declined:
        for row, cell in zip(rows, file.table.cells(file.declined), strict=True):
            if (reason := _reply_in(cell).strip()).lower() not in (*_NO_ERROR, "no"):
                row.prediction.declined = reason


def _read_confidences(file: PredictionFile, rows: Sequence[Row]) -> None:
    """Another tool's column may hold words or logits. Only probabilities are read."""
    texts = map(_reply_in, file.table.cells(file.confidence)) if file.confidence else ()
    try:
        shares = {number: float(text) for number, text in enumerate(texts) if text.strip()}
    except ValueError:
        return
    if all(0 <= share <= 1 for share in shares.values()):
        for number, share in shares.items():
            rows[number].prediction.confidence = share


def _reply_in(cell: Any) -> str:
    return (
        cell if isinstance(cell, str) else "" if isinstance(cell, list | dict) else cell_text(cell)
    )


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
    endings = _endings(table)
    replies: dict[int, str] = {}
    for number, (row, cell, text) in enumerate(
        zip(rows, cells, table.texts(key, cells), strict=True)
    ):
        prediction, options = row.prediction, _options(row)
        prediction.error = bad_ending(endings[number])
        # Only JSON tells an empty reply from none.
        is_empty_reply = isinstance(cell, str) and isinstance(table.rows[number], dict)
        has_reply = text or (not file.is_parsed and (is_empty_reply or endings[number]))
        if prediction.prediction_index is not None or not has_reply or not row.record:
            prediction.prediction = text or None
            if _has_moved(text, prediction.prediction_index, options):
                prediction.prediction_index = options.index(text)
        elif not options and labels is not None and _is_number(cell):
            # A label that is no question's answer is wrong whatever it stands for.
            prediction.prediction = labels.get(text, "")
        elif file.is_parsed and (not options or (text in options and not form)):
            prediction.prediction = text
        elif options and text and (form in ("from0", "from1") or (_is_number(cell) and not form)):
            if not form and text in options and str(options.index(text)) != text:
                raise table.error(
                    number,
                    f"the prediction {text} could be an option's text or its index. "
                    "Say which with --prediction-as text|from0|from1.",
                )
            prediction.prediction_index = _index(table, number, text, row.record, form == "from1")
        else:
            replies[number] = cell if isinstance(cell, str) else text
    _parse_replies(file, replies, endings, rows)
    return labels is not None


def _endings(table: Table) -> list[str]:
    """Return why each reply ended, where a log says so."""
    if (key := table.first(*_ENDINGS)) is None:
        return [""] * len(table)
    cells = [_single(table, number, cell) for number, cell in enumerate(table.cells(key))]
    return table.texts(key, cells)


def _parse_replies(
    file: PredictionFile, replies: dict[int, str], endings: Sequence[str], rows: Sequence[Row]
) -> None:
    """Parse each reply. If options are letters too, the other rows say what a letter means."""
    table, form = file.table, file.settings.prediction_as
    choices = {n: answer_text(reply) for n, reply in replies.items() if _options(rows[n])}
    readings = {
        number: (by_letter(choice, _options(rows[number])), by_text(choice, _options(rows[number])))
        for number, choice in choices.items()
    }
    letters = any(letter is not None and text is None for letter, text in readings.values())
    texts = any(letter is None and text is not None for letter, text in readings.values())
    for number, reply in replies.items():
        row, (letter, text) = rows[number], readings.get(number, (None, None))
        if None not in (letter, text) and letter != text and not form and letters == texts:
            raise table.error(
                number,
                f"the prediction {quoted(reply)} could be an option's letter or its text. "
                "Say which with --prediction-as letter|text.",
            )
        assert row.record
        shown = row.record
        if (options := _options(row)) and options != shown.options:
            shown = replace(shown, options=tuple(options))
        lettered = form == "letter" or (letters and not form)
        row.prediction = read_reply(shown, reply, endings[number] or "stop", lettered=lettered)
        if form == "text" and letter is not None and text is None and not row.prediction.error:
            row.prediction.prediction, row.prediction.prediction_index = choices[number], -1
    filled = [number for number, choice in choices.items() if choice]
    if filled and all(
        replies[number].strip().isdecimal() and rows[number].prediction.prediction_index == -1
        for number in filled
    ):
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

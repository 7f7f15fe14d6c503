"""Answers, and the option that each one names."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.columns import Columns
from mmvqa.io.annotations.settings import how_to_set
from mmvqa.io.records import Record, normalize_answer
from mmvqa.io.tables.table import BadRowsError, Table
from mmvqa.messages import quoted

_NUMBER = re.compile(r"(\d{1,6})(?:[.,]0+)?", re.ASCII)
_LETTER = re.compile(r"\(?([A-Za-z])(?:[.):]+\s*(.*))?", re.DOTALL)


def read_answers(columns: Columns) -> list[str]:
    """Return each row's answer as written, ``""`` where it has none."""
    table = columns.table
    if keys := columns.several("answer"):
        rows = zip(*map(table.texts, keys), strict=True)
        return [_commonest(list(filter(None, row))) or "" for row in rows]
    if (key := columns.find("answer")) is None:
        return [""] * len(table)
    texts = table.texts(key, [_commonest(c) if type(c) is list else c for c in table.cells(key)])
    blank = columns.layout.blanks.get("answer")
    return ["" if text == blank else text for text in texts] if blank else texts


def _commonest(answers: list[Any]) -> Any:
    """Choose among the answers of several annotators."""
    if len(answers) < 2:
        return answers[0] if answers else None
    votes = [normalize_answer(str(answer)) for answer in answers]
    return answers[votes.index(Counter(votes).most_common(1)[0][0])]


def _by_text(answer: str, options: tuple[str, ...]) -> int | None:
    if answer in options:
        return options.index(answer)
    wanted = normalize_answer(answer)
    return next((i for i, text in enumerate(options) if normalize_answer(text) == wanted), None)


@lru_cache(maxsize=256)
def _number(answer: str) -> int:
    return int(match[1]) if (match := _NUMBER.fullmatch(answer)) else -1


def _by_number(first: int, answer: str, options: tuple[str, ...]) -> int | None:
    index = _number(answer) - first
    return index if 0 <= index < len(options) else None


def _by_letter(answer: str, options: tuple[str, ...]) -> int | None:
    match = _LETTER.fullmatch(answer)
    if not match or (index := ord(match[1].lower()) - ord("a")) >= len(options):
        return None
    # As in "B. a tile", the option's own text may follow.
    text, option = (normalize_answer(text).rstrip(".") for text in (match[2] or "", options[index]))
    return index if text in ("", option) else None


@dataclass(frozen=True)
class _Form:
    meaning: str
    index: Callable[[str, tuple[str, ...]], int | None]


_FORMS = {
    "text": _Form("an option's text", _by_text),
    "letter": _Form("an option's letter", _by_letter),
    "from0": _Form("an option's number, counted from 0", partial(_by_number, 0)),
    "from1": _Form("an option's number, counted from 1", partial(_by_number, 1)),
}


def resolve_choices(columns: Columns, records: list[Record], counts_from_zero: bool) -> None:
    """Give each multiple-choice record its right option's index and text.

    A file names its options in one way throughout, so every row is evidence for which.
    """
    table, answer_as, usual = columns.table, columns.settings.answer_as, columns.layout.answer_as
    if table.first("answerindex") and not columns.is_absent("answer"):
        _apply_index_column(table, records, answer_as)
    rows = [
        (row, record.answer, record.options)
        for row, record in enumerate(records)
        if record.options and record.answer and record.answer_index is None
    ]
    if not rows:
        return
    from_zero = counts_from_zero or usual == "from0"
    forms = [form for form in _FORMS if not (from_zero and form == "from1")]
    settled = usual and not (answer_as or columns.layout.retyped)
    if usual and settled and len(indices := _read_as(usual, rows)) == len(rows):
        _choose(records, rows, usual, indices)
        return
    readings = {form: _read_as(form, rows) for form in ([answer_as] if answer_as else forms)}
    fitting = [form for form, indices in readings.items() if len(indices) == len(rows)]
    if not fitting:
        raise _no_such_option(table, rows, list(readings))
    form, *rivals = fitting
    # One slip among numeric options must not turn every other answer into an option's number.
    if form != "text" and not answer_as and sum(a in o for _, a, o in rows) > len(rows) / 2:
        row, answer, _ = rows[len(readings["text"])]
        raise table.error(
            row,
            f"the answer {quoted(answer)} is not an option's text, though most answers are. "
            f"Correct it, or if each answer is {_FORMS[form].meaning}, "
            f"say so with {how_to_set('answer_as', form)}.",
        )
    for rival in rivals:
        for (row, answer, options), i, j in zip(rows, readings[form], readings[rival], strict=True):
            if i != j:
                raise table.error(
                    row,
                    f"the answer {quoted(answer)} could be {_FORMS[form].meaning} "
                    f"({quoted(options[i])}) or {_FORMS[rival].meaning} ({quoted(options[j])}). "
                    f"Say which with {how_to_set('answer_as', '|'.join(fitting))}.",
                )
    _choose(records, rows, form, readings[form])


_Rows = list[tuple[int, str, tuple[str, ...]]]


def _choose(records: list[Record], rows: _Rows, form: str, indices: list[int]) -> None:
    for (row, _, options), index in zip(rows, indices, strict=True):
        record = records[row]
        record.answer, record.answer_index = options[index], index
        if form == "text" and options.count(options[index]) > 1:
            record.right_indices = tuple(i for i, o in enumerate(options) if o == options[index])


def _read_as(form: str, rows: _Rows) -> list[int]:
    """Return the rows' indices, up to the first row that does not fit ``form``."""
    find, indices = _FORMS[form].index, []
    for _, answer, options in rows:
        if (index := find(answer, options)) is None:
            break
        indices.append(index)
    return indices


def _no_such_option(table: Table, rows: _Rows, forms: list[str]) -> UserError:
    """Blame the rows that do not fit the form that most rows fit."""
    misfits = {form: [r for r in rows if _FORMS[form].index(*r[1:]) is None] for form in forms}
    form = min(forms, key=lambda form: len(misfits[form]))
    problems = {
        row: f"the answer {quoted(answer)} is not {_FORMS[form].meaning}. The {len(options)} "
        f"options are {', '.join(map(quoted, options[:10]))}. Correct the answer or the options"
        + (f", or try {how_to_set('answer_as', 'from1')}." if form == "from0" else ".")
        for row, answer, options in misfits[form]
    }
    # If the form is the wrong one, leaving these out would only hide that the rest are misread.
    fewest = min(sum(other.index(*row[1:]) is None for row in rows) for other in _FORMS.values())
    if 2 * len(problems) > len(rows) or fewest < len(problems):
        return table.error(*next(iter(problems.items())))
    return BadRowsError(table, problems)


def _apply_index_column(table: Table, records: list[Record], answer_as: str | None) -> None:
    form = _FORMS["from1" if answer_as == "from1" else "from0"]
    for row, (record, text) in enumerate(zip(records, table.texts("answerindex"), strict=True)):
        if not (text and record.options):
            continue
        index = form.index(text, record.options)
        if index is None or (
            record.answer and _by_text(record.answer, (record.options[index],)) != 0
        ):
            raise table.error(
                row,
                f"answer_index {quoted(text)}, as {form.meaning}, is not the place of the answer "
                f"among the options. Correct it, or set {how_to_set('answer_as', 'from0|from1')}.",
            )
        record.answer, record.answer_index = record.options[index], index

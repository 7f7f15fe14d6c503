"""The options of multiple-choice questions."""

import ast
import json
import re
import warnings
from dataclasses import dataclass, field
from functools import partial
from string import ascii_uppercase
from typing import Any

from mmvqa.io.annotations.columns import Columns
from mmvqa.io.annotations.labels import (
    may_hold_options,
    split_options,
    without_labels,
    worded_marks,
)
from mmvqa.io.records import MAX_OPTIONS
from mmvqa.io.replies.choices import named_option
from mmvqa.io.replies.labels import by_letter, by_text
from mmvqa.io.tables.table import Table, cell_text
from mmvqa.io.text import MAX_ROW_CHARACTERS, TOO_LONG
from mmvqa.messages import quoted

# Each way to label option columns, in order of preference.
_OPTION_KEYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?:options?|choices?|opt)(\d{1,3})",
        r"(?:option|choice|opt)([a-z])",
        r"a(\d{1,3})",
        r"([a-z])",
    )
]

# pandas writes an array with no commas, which Python would read as one long text.
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_NUMPY_LIST = re.compile(rf"\[{_QUOTED}(?:\s+{_QUOTED})+\]")
_NUMPY_GAP = re.compile(rf"({_QUOTED})\s*")


@dataclass
class Options:
    """Each row's options, empty for an open question.

    Attributes:
        counts_from_zero: Whether their columns are numbered from 0.
        in_columns: Whether each has a column of its own.
        numbered: The rows whose options were labelled "Option 1" and so on.
        chosen: The right option of each row whose answer names it by a worded label.
    """

    rows: list[tuple[str, ...]]
    counts_from_zero: bool = False
    in_columns: bool = False
    numbered: set[int] = field(default_factory=set)
    chosen: dict[int, int] = field(default_factory=dict)


def read_options(columns: Columns, questions: list[str], answers: list[str]) -> Options | None:
    """Read options from one column of lists, from a column each, or from the questions' text.

    ``questions`` lose the options that they hold, and ``answers`` the letters that options lose.
    """
    if columns.is_absent("options"):
        return None
    table, keys = columns.table, columns.several("options")
    if not keys and (key := columns.find("options")):
        text = columns.layout.option_text
        options = Options(table.each(partial(_listed, table, text), table.cells(key)))
    elif keys := keys or option_columns(table):
        cells = [table.texts(key) for key in keys]
        if blank := columns.layout.blanks.get("options"):
            cells = [["" if cell == blank else cell for cell in column] for column in cells]
        options = Options(list(zip(*cells, strict=True)), keys[0].endswith("0"))
        if not all(map(all, cells)):
            options.rows = table.each(
                lambda row, texts: texts if all(texts) else _trimmed(table, row, texts),
                options.rows,
            )
    else:
        options = Options([()] * len(table))
    options.in_columns = bool(keys)
    if may_hold_options("\0".join(questions)):
        _take_inline_options(options, questions, answers)
    if not any(options.rows):
        return None
    if len(most := max(options.rows, key=len)) > MAX_OPTIONS:
        problem = f"{len(most):,} options are more than the limit of {MAX_OPTIONS}. Give fewer."
        raise table.error(options.rows.index(most), problem)
    may_have_labels = may_hold_options("\0".join([texts[0] for texts in options.rows if texts]))
    for row, texts in enumerate(options.rows if may_have_labels else ()):
        if texts and may_hold_options(texts[0]) and (bare := without_labels(texts)) != texts:
            options.rows[row] = bare
            if "1" in worded_marks(texts[0].removesuffix(bare[0])):
                options.numbered.add(row)
            answers[row] = dict(zip(texts, bare, strict=True)).get(answers[row], answers[row])
    return options


def _take_inline_options(options: Options, questions: list[str], answers: list[str]) -> None:
    """A list in a question is its options only if the row's other cells agree."""
    for row, (question, inline) in enumerate(map(split_options, questions)):
        answer, listed = answers[row], options.rows[row]
        if not inline or (listed and without_labels(listed) != inline):
            continue
        marks = worded_marks(questions[row])[len(worded_marks(question)) :]
        if not listed and answer.isdecimal():
            # "Caption 1" and "Caption 2" may be what a question about a count is given.
            if marks and answer not in (*inline, *map(str, range(len(inline) + 1))):
                continue
        elif not listed and answer:
            if (place := named_option(answer, inline, "1" in marks)) is None:
                continue
            if by_text(answer, inline) is None:  # Such as "The answer is B."
                if marks and by_letter(answer, inline) is None:
                    options.chosen[row] = place
                answers[row] = ascii_uppercase[place]
        if "1" in marks:
            options.numbered.add(row)
        questions[row], options.rows[row] = question, listed or inline


def option_columns(table: Table) -> list[str]:
    free = sorted(table.keys() - table.used)
    for pattern in _OPTION_KEYS:
        places = {
            int(match[1]) if match[1].isdigit() else ord(match[1]) - ord("a") + 1: key
            for key in free
            if (match := pattern.fullmatch(key))
        }
        # Only an unbroken run counts, so that columns named x and y are not options.
        place, keys = 0 if 0 in places else 1, []
        while place in places:
            keys.append(places[place])
            place += 1
        if len(keys) > 1:
            return keys
    return []


def _listed(table: Table, text_key: str | None, row: int, cell: Any) -> tuple[str, ...]:
    """A real list is taken as it is: benchmarks have rows with one option, or with empty ones."""
    if isinstance(cell, dict):
        cell = [cell[key] for key in sorted(cell, key=lambda key: (len(key), key))]
    elif not isinstance(cell, list):
        text = cell_text(cell)
        if (cell := parse_list(text)) is None:
            cell = _trimmed(table, row, tuple(map(str.strip, text.split("|"))))
    if text_key:
        cell = [item.get(text_key, item) if isinstance(item, dict) else item for item in cell]
    try:
        texts = tuple(map(str.strip, cell))
    except TypeError:
        if not {list, dict}.isdisjoint(map(type, cell)):
            raise table.bad_row(row, "an option is a list or an object. Give its text.") from None
        texts = tuple(map(cell_text, cell))
    if len("".join(texts)) > MAX_ROW_CHARACTERS:
        raise table.error(row, f"the list of options {TOO_LONG}")
    if all(texts):
        return texts
    filled = tuple(filter(None, texts))
    return filled if filled == texts[: len(filled)] else texts


def parse_list(text: str) -> list[Any] | None:
    """Parse a list that was written into one cell as JSON or, as pandas does, as Python."""
    if not text.startswith("[") or len(text) > MAX_ROW_CHARACTERS:
        return None
    text = _NUMPY_GAP.sub(r"\1, ", text) if _NUMPY_LIST.fullmatch(text) else text
    try:
        try:
            value = json.loads(text)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None


def _trimmed(table: Table, row: int, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the empty cells of a question that has fewer options than others."""
    kept = tuple(filter(None, texts))
    if kept != texts[: len(kept)]:
        raise table.bad_row(
            row, "an empty option comes before a filled one. Fill it in, or close the gap."
        )
    if len(kept) == 1:
        raise table.bad_row(
            row,
            f"{quoted(kept[0])} is the only option. Give two or more, each in a column of its "
            'own or separated by "|".',
        )
    return kept

"""The options of multiple-choice questions."""

import ast
import json
import re
import warnings
from dataclasses import dataclass
from typing import Any

from mmvqa.io.annotations.columns import find_column
from mmvqa.io.annotations.settings import Settings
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


@dataclass
class Options:
    """Each row's options, empty for an open question, and whether their columns start at 0."""

    rows: list[tuple[str, ...]]
    counts_from_zero: bool = False


def read_options(table: Table, settings: Settings) -> Options | None:
    """Read options from one column of lists, or from a column each."""
    if key := find_column(table, "options", settings):
        options = Options([_listed(table, row, cell) for row, cell in enumerate(table.cells(key))])
    elif keys := _option_columns(table):
        columns = [table.texts(key) for key in keys]
        options = Options(list(zip(*columns, strict=True)), keys[0].endswith("0"))
    else:
        return None
    for row, texts in enumerate(options.rows):
        if len(texts) < 2 or not all(texts):
            options.rows[row] = _trimmed(table, row, texts)
    return options if any(options.rows) else None


def _option_columns(table: Table) -> list[str]:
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


def _listed(table: Table, row: int, cell: Any) -> tuple[str, ...]:
    if isinstance(cell, dict):
        cell = [cell[key] for key in sorted(cell, key=lambda key: (len(key), key))]
    elif not isinstance(cell, list):
        text = cell_text(cell)
        cell = _parse_list(text) or (text.split("|") if text not in ("", "[]") else [])
    try:
        texts = tuple(map(cell_text, cell))
    except TypeError:
        raise table.error(row, "an option is a list or an object. Give its text.") from None
    if sum(map(len, texts)) > MAX_ROW_CHARACTERS:
        raise table.error(row, f"the list of options {TOO_LONG}")
    return texts


def _parse_list(text: str) -> list[Any] | None:
    """Parse a list that was written into one cell as JSON or, as pandas does, as Python."""
    if not text.startswith("[") or len(text) > MAX_ROW_CHARACTERS:
        return None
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
        raise table.error(
            row, "an empty option comes before a filled one. Fill it in, or close the gap."
        )
    if len(kept) == 1:
        raise table.error(
            row,
            f"{quoted(kept[0])} is the only option. Give two or more, each in a column of its "
            'own or separated by "|".',
        )
    return kept

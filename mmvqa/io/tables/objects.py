"""Tables in JSON: one object to a row."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.json_text import JsonLines
from mmvqa.io.tables.table import HeaderTest, NoHeaderError, Table, column_key


def object_table(document: Any, path: Path, is_header: HeaderTest) -> Table:
    """Read a list of objects, JSON Lines, an object around one list, or objects keyed by id."""
    numbers: Sequence[int]
    if isinstance(document, JsonLines):
        rows, numbers, unit = document.values, document.lines, "line"
    else:
        rows = document if isinstance(document, list) else _unwrap(document, path, is_header)
        numbers, unit = range(1, len(rows) + 1), "item"
    for number, row in zip(numbers, rows, strict=True):
        if type(row) is not dict:
            raise UserError(
                f"{path}, {unit} {number}: this is not an object. "
                'Write each row as {"name": value, ...}.'
            )
    names = dict.fromkeys(chain.from_iterable(rows))
    if rows and not is_header(set(map(column_key, names))):
        raise NoHeaderError([list(names)])
    return Table(path, {name: name for name in names}, rows, numbers, unit)


def _unwrap(document: dict[str, Any], path: Path, is_header: HeaderTest) -> list[Any]:
    def is_row(value: Any) -> bool:
        return isinstance(value, dict) and is_header(set(map(column_key, value)))

    # A vocabulary, whose values are all numbers, may have the columns' names among its words.
    if is_row(document) and any(isinstance(value, str) for value in document.values()):
        return [document]
    if is_row(next(iter(document.values()), None)):
        return [
            {"id": key} | row if isinstance(row, dict) else row for key, row in document.items()
        ]
    lists = [v for v in document.values() if isinstance(v, list) and v and is_row(v[0])]
    if len(lists) > 1:
        raise UserError(f"{path} holds {len(lists)} lists of rows. Save each in a file of its own.")
    if not lists:
        raise NoHeaderError([list(document)])
    return lists[0]

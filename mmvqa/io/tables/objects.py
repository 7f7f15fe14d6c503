"""Tables in JSON: one object to a row."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.json_text import JsonLines
from mmvqa.io.tables.nesting import Nesting, unnest
from mmvqa.io.tables.table import HeaderTest, NoHeaderError, Table, column_key


class _SeveralListsError(UserError):
    pass


def object_table(
    document: Any, path: Path, is_header: HeaderTest, nestings: Sequence[Nesting] = ()
) -> Table:
    """Read a list of objects, JSON Lines, an object around one list, or objects keyed by id.

    A document of none of these shapes is read by the first of ``nestings`` that reveals a header.
    """
    lines, content = None, document
    if isinstance(document, JsonLines):
        lines, content = document.lines, document.values
    try:
        rows = content if isinstance(content, list) else _unwrap(content, path, is_header)
        return _table(rows, range(len(rows)), lines, path, is_header)
    except (NoHeaderError, _SeveralListsError):
        for nesting in nestings:
            with suppress(NoHeaderError):
                if found := unnest(content, nesting):
                    places, rows = map(list, zip(*found, strict=True))
                    return _table(rows, places, lines, path, is_header)
        raise


def _table(
    rows: list[Any],
    places: Sequence[int],
    lines: Sequence[int] | None,
    path: Path,
    is_header: HeaderTest,
) -> Table:
    numbers = [lines[place] for place in places] if lines else [place + 1 for place in places]
    unit = "line" if lines else "item"
    for number, row in zip(numbers, rows, strict=True):
        if type(row) is not dict:
            raise UserError(
                f"{path}, {unit} {number}: this is not an object. "
                'Write each row as {"name": value, ...}.'
            )
    names = dict.fromkeys(chain.from_iterable(rows))
    # "questions" names a column of texts, but also a list of rows.
    flat = (name for name in names if not (name == "questions" and type(rows[0].get(name)) is list))
    if rows and not is_header(set(map(column_key, flat))):
        raise NoHeaderError([list(names)])
    return Table(path, {name: name for name in names}, rows, numbers, unit)


def _unwrap(document: dict[str, Any], path: Path, is_header: HeaderTest) -> list[Any]:
    def is_row(value: Any) -> bool:
        return isinstance(value, dict) and is_header(set(map(column_key, value)))

    # A vocabulary, whose values are all numbers, may have the columns' names among its words.
    values = list(document.values())
    has_spans = int in map(type, values) and any(
        isinstance(value, list) and dict not in map(type, value) for value in values
    )
    if is_row(document) and (str in map(type, values) or has_spans):
        return [document]
    lists = [value for value in values if isinstance(value, list) and value and is_row(value[0])]
    are_objects = all(isinstance(value, dict) for value in values)
    if any(map(is_row, values if are_objects else values[:1])):
        return [
            {"id": key} | row if isinstance(row, dict) else row for key, row in document.items()
        ]
    if len(lists) > 1:
        raise _SeveralListsError(
            f"{path} holds {len(lists)} lists of rows. Save each in a file of its own."
        )
    if lists:
        return lists[0]
    if are_objects and is_row(document):  # pandas writes each column, keyed by the rows' numbers.
        numbers = dict.fromkeys(chain.from_iterable(values))
        if numbers and all(map(str.isdecimal, numbers)):
            return [{name: cells.get(n) for name, cells in document.items()} for n in numbers]
    raise NoHeaderError([_likely_columns(document)])


def _likely_columns(document: dict[str, Any]) -> list[str]:
    """Return the names in what looks most like the rows."""
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    for rows in (values, max(lists, key=len, default=[])):
        if rows and all(isinstance(row, dict) for row in rows):
            names = list(dict.fromkeys(chain.from_iterable(rows)))
            if not all(map(str.isdecimal, names)):
                return names
    return list(document)

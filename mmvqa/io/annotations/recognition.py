"""Finding a file's table of questions, and the layout that it has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.columns import REQUIRED, Columns, column_names, no_column
from mmvqa.io.annotations.layouts import LAYOUTS, NESTINGS, Layout
from mmvqa.io.annotations.settings import Settings, how_to_set
from mmvqa.io.tables import read_table
from mmvqa.io.tables.table import NoHeaderError, Table, column_key
from mmvqa.io.tables.workbook import SheetChoiceError


class NoQuestionsError(UserError):
    """The file has no video column or no question column."""


@dataclass
class Recognised:
    """A table under its layout, and what the named groups of the layout's patterns found."""

    columns: Columns
    groups: dict[str, list[str]]


def _is_marked(layout: Layout, keys: set[str]) -> bool:
    marks, without = (map(column_key, names) for names in (layout.marks, layout.without))
    return keys.issuperset(marks) and keys.isdisjoint(without)


def _lacking(layout: Layout, keys: set[str], settings: Settings) -> list[str]:
    names = {name: column_names(name, layout, settings) for name in REQUIRED}
    return [name for name in REQUIRED if keys.isdisjoint(map(column_key, names[name]))]


def _candidates(keys: set[str], settings: Settings) -> Iterator[Layout]:
    for layout in LAYOUTS:
        named = layout.name == settings.layout if settings.layout else _is_marked(layout, keys)
        if named and not _lacking(layout, keys, settings):
            yield layout


def read_questions_table(path: Path, settings: Settings) -> Table:
    """Read the table that has a video column and a question column."""
    try:
        table = read_table(
            path,
            lambda keys: any(_candidates(keys, settings)),
            sheet=settings.sheet,
            nestings=NESTINGS,
        )
    except NoHeaderError as error:
        lacking = _lacking(LAYOUTS[-1], set(map(column_key, error.names)), settings) or REQUIRED
        raise NoQuestionsError(*no_column(path, lacking, error.names, settings).args) from None
    except SheetChoiceError as error:
        raise UserError(
            f"{path}: {error}. Choose one with {how_to_set('sheet', 'NAME')}."
        ) from None
    if not len(table):
        raise UserError(f"{path} holds no questions.")
    return table


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list) or str(cell).lstrip().startswith("[")


def _matched(columns: Columns) -> dict[str, list[str]] | None:
    """Return the groups of the layout's patterns, or None if the table's content is not its."""
    table, groups = columns.table, dict[str, list[str]]()
    for key in map(column_key, columns.layout.lists):
        if not (table.first(key) and any(map(_is_list, table.cells(key)))):
            return None
    for name, pattern in columns.layout.patterns.items():
        column = columns.find(name) or table.first(name)
        if column is None or table.is_blank(column):
            return None
        texts: Sequence[str] = table.ids(column) if name in ("id", "video") else table.texts(column)
        expression = re.compile(pattern)
        if not expression.match(texts[0]):
            return None
        # Without groups, a video needs only one look, however many questions it has.
        matches: list[Any] = list(map(expression.match, texts if expression.groups else set(texts)))
        if not all(matches):
            return None
        groups |= {group: list(map(itemgetter(group), matches)) for group in expression.groupindex}
    return groups


def recognise(table: Table, settings: Settings) -> Recognised:
    """Return the first layout that fits. One that the user names is taken even if none does."""
    keys = table.keys()
    layouts = list(_candidates(keys, settings))
    for layout in (layout for layout in layouts if _is_marked(layout, keys)):
        groups = _matched(columns := Columns(table, layout, settings))
        table.used.clear()
        if groups is not None:
            table.used |= {column_key(name) for name in layout.marks if name.startswith("in ")}
            return Recognised(columns, groups)
    return Recognised(Columns(table, layouts[0], settings), {})

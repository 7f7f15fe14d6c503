"""Finding a file's table of questions, and the layout that it has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.catalog import layouts, nestings
from mmvqa.io.annotations.columns import REQUIRED, Columns, column_names, no_column
from mmvqa.io.annotations.layouts import LAYOUTS, USUAL_COLUMNS, Layout
from mmvqa.io.annotations.settings import Settings, how_to_set
from mmvqa.io.annotations.unsupported import refuse_unsupported_file
from mmvqa.io.tables import read_table
from mmvqa.io.tables.table import HeaderTest, NoHeaderError, Table, column_key
from mmvqa.io.tables.workbook import SheetChoiceError

# These often hold something else, so they count only in a file with no usual column for the field.
RARE_COLUMNS = {"video": ("vid", "video_uid", "key"), "question": ("query",)}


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
    for layout in layouts(settings.layout):
        if (settings.layout or _is_marked(layout, keys)) and not _lacking(layout, keys, settings):
            yield layout


def _with_rare_columns(keys: set[str], settings: Settings) -> Settings:
    free = keys - set(map(column_key, settings.columns.values()))
    for field in _lacking(LAYOUTS[-1], keys, settings):
        names = [name for name in RARE_COLUMNS[field] if column_key(name) in free]
        if names and field not in settings.columns:
            settings = settings.naming(**{field: names[0]})
    return settings


def read_questions_table(path: Path, settings: Settings) -> tuple[Table, Settings]:
    """Read the table that has a video column and a question column.

    The settings that are returned name those of the two that have a rare name.
    """
    try:
        return _read(path, settings, lambda keys: any(_candidates(keys, settings))), settings
    except NoHeaderError:
        pass
    try:
        table = _read(
            path, settings, lambda keys: any(_candidates(keys, _with_rare_columns(keys, settings)))
        )
    except NoHeaderError as error:
        keys = set(map(column_key, error.names))
        refuse_unsupported_file(path, keys)
        lacking = _lacking(LAYOUTS[-1], keys, _with_rare_columns(keys, settings)) or REQUIRED
        raise NoQuestionsError(*no_column(path, lacking, error.names, settings).args) from None
    if "video" in _lacking(LAYOUTS[-1], table.keys(), settings):
        Columns(table, LAYOUTS[-1], settings).refuse_two_videos(RARE_COLUMNS["video"][:-1])
    return table, _with_rare_columns(table.keys(), settings)


def _read(path: Path, settings: Settings, is_header: HeaderTest) -> Table:
    try:
        table = read_table(path, is_header, sheet=settings.sheet, nestings=nestings())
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
        column = (name in USUAL_COLUMNS and columns.find(name)) or table.first(column_key(name))
        if not column or table.is_blank(column):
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
    candidates = list(_candidates(keys, settings))
    for layout in (layout for layout in candidates if _is_marked(layout, keys)):
        groups = _matched(columns := Columns(table, layout, settings))
        table.used.clear()
        if groups is not None:
            table.used |= {column_key(name) for name in layout.marks if name.startswith("in ")}
            return Recognised(columns, groups)
    if not candidates:  # The rows that had the video or the question were left out.
        raise no_column(table.path, REQUIRED, table.header.values(), settings)
    return Recognised(Columns(table, candidates[0], settings), {})

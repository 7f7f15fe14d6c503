"""Which column holds which field."""

from collections.abc import Iterable
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.settings import Settings, how_to_name_column, how_to_set
from mmvqa.io.tables import read_table
from mmvqa.io.tables.table import NoHeaderError, Table, column_key
from mmvqa.io.tables.workbook import SheetChoiceError
from mmvqa.messages import quoted

# Column keys, in order of preference.
_KEYS = {
    "id": ("id", "questionid", "qid"),
    "video": ("video", "gifname", "videoid", "videoname", "videopath", "videofile", "filename"),
    "question": ("question", "questions", "questiontext"),
    "answer": ("answer", "answers", "correctanswer"),
    "options": ("options", "choices", "candidates"),
    "type": ("type", "questiontype", "answertype"),
    "spans": ("spans", "span"),
    "start": ("start", "starttime", "spanstart"),
    "end": ("end", "endtime", "spanend"),
}
_REQUIRED = ("video", "question")


def _keys(name: str, settings: Settings) -> tuple[str, ...]:
    if name in settings.columns:
        return (column_key(settings.columns[name]),)
    taken = set(map(column_key, settings.columns.values()))
    return tuple(key for key in _KEYS[name] if key not in taken)


def find_column(table: Table, name: str, settings: Settings) -> str | None:
    """Return the key of the column that holds a field, if there is one."""
    key = table.first(*_keys(name, settings))
    if key is None and name in settings.columns:
        raise _no_column(table.path, name, table.header.values(), settings)
    return key


def read_questions_table(path: Path, settings: Settings) -> Table:
    """Read the table that has a video column and a question column."""

    def lacking(keys: set[str]) -> list[str]:
        return [name for name in _REQUIRED if keys.isdisjoint(_keys(name, settings))]

    try:
        table = read_table(path, lambda keys: not lacking(keys), sheet=settings.sheet)
    except NoHeaderError as error:
        name = (lacking(set(map(column_key, error.names))) or _REQUIRED)[0]
        raise _no_column(path, name, error.names, settings) from None
    except SheetChoiceError as error:
        raise UserError(
            f"{path}: {error}. Choose one with {how_to_set('sheet', 'NAME')}."
        ) from None
    if not len(table):
        raise UserError(f"{path} holds no questions.")
    return table


def _no_column(path: Path, name: str, found: Iterable[str], settings: Settings) -> UserError:
    names = [quoted(name) for name in found]
    shown = ", ".join(names[:15]) + ", ..." * (len(names) > 15)
    return UserError(
        f"{path} has no {quoted(settings.columns.get(name, name))} column "
        f"(found: {shown or 'nothing'}). Name the columns in a header row, or say which one "
        f"holds the {name} with {how_to_name_column(name)}."
    )

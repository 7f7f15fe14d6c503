"""Answers that a benchmark keeps in a second file."""

import warnings
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.catalog import layouts
from mmvqa.io.annotations.layouts import Join
from mmvqa.io.annotations.settings import how_to_set
from mmvqa.io.tables import read_table
from mmvqa.io.tables.table import NoHeaderError, Table, column_key
from mmvqa.io.tables.workbook import SheetChoiceError
from mmvqa.messages import quoted


def _joins() -> list[Join]:
    return [layout.join for layout in layouts() if layout.join]


def _sibling(path: Path, old: str, new: str) -> Path | None:
    if not f"_{path.stem}".endswith(f"_{old}"):
        return None
    other = path.with_stem(path.stem.removesuffix(old) + new)
    return other if other.is_file() else None


def questions_beside(answers: Path) -> Path | None:
    """Return the file of questions that a file of answers belongs to, by their names."""
    return next(filter(None, (_sibling(answers, j.answers, j.questions) for j in _joins())), None)


def answers_beside(questions: Path, join: Join | None = None) -> Path | None:
    joins = [join] if join else _joins()
    return next(filter(None, (_sibling(questions, j.questions, j.answers) for j in joins)), None)


def _read_answers(path: Path, join: Join) -> Table:
    wanted, nestings = {column_key(join.on), "answer"}, [join.nesting] if join.nesting else []
    try:
        return read_table(path, wanted.issubset, nestings=nestings)
    except (NoHeaderError, SheetChoiceError):
        raise UserError(
            f'{path} has no answers by "{join.on}". '
            f"Give the right file with {how_to_set('answer_file', 'FILE')}."
        ) from None


def with_answers(table: Table, path: Path, join: Join) -> Table:
    """Return the questions' table with the columns of the answers' file added."""
    answers, key = _read_answers(path, join), column_key(join.on)
    ids, places = table.ids(key), {}
    known = set(ids)
    for place, id_ in enumerate(answers.ids(key)):
        if id_ in places or id_ not in known:
            fault = "has a second answer" if id_ in places else f"is no question of {table.path}"
            raise answers.error(place, f"{quoted(id_)} {fault}. Give the two files of one split.")
        places[id_] = place
    kept = [row for row, id_ in enumerate(ids) if id_ in places]
    if len(kept) < len(ids):
        lack = f"{len(ids) - len(kept):,} of {len(ids):,} questions have no answer in {path}"
        if not (join.subset and kept):
            raise UserError(f"{table.path}: {lack}. Give the two files of one split.")
        warnings.warn(
            f"{lack}, and are left out. To predict them all, add --column answer=", stacklevel=2
        )
    (header, *rows), (names, *cells) = table.grid(), answers.grid()
    added = [place for place, name in enumerate(names) if not table.first(column_key(name))]
    return Table(
        table.path,
        dict(enumerate([*header, *(names[place] for place in added)])),
        [[*rows[row], *(cells[places[ids[row]]][place] for place in added)] for row in kept],
        [table.numbers[row] for row in kept],
        table.unit,
    )

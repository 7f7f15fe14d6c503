"""Tasks that look like questions with answers, but cannot be scored as such."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.tables.table import BadRowsError, Table, column_key

_MLVU_GENERATION = ("subPlot", "sub_scene", "summary")
_PERCEPTION_TASKS = (
    *("object_tracking", "point_tracking", "grounded_question"),
    *("action_localisation", "sound_localisation"),
)
_JUDGED = "which a language model has to judge"
_TIMED = "which scores when a model replies"


class UnsupportedError(UserError):
    """All of a file is of a task that is not supported."""


def refuse_unsupported_file(path: Path, keys: set[str]) -> None:
    """Give the reason why a file with these keys has no table of questions, if it is known."""
    if "metadata" in keys and (tasks := [t for t in _PERCEPTION_TASKS if column_key(t) in keys]):
        raise UnsupportedError(
            f"{path} holds the Perception Test's {', '.join(tasks)}, whose answers are tracks or "
            "segments. Only its multiple-choice questions are supported: mc_question_*.json."
        )


def refuse_unsupported_rows(table: Table, settings: Settings) -> None:
    """Stop at such rows, unless they are only to be asked, or the user calls it a plain table."""
    if settings.layout == "table" or settings.columns.get("answer") == "":
        return
    for task, flags in _suspects(table):
        if all(flags):
            raise UnsupportedError(
                f"{table.path} holds {task}. That is not supported. `mmvqa ask --table` can still "
                "put its questions to a model."
            )
        if rows := [row for row, flag in enumerate(flags) if flag]:
            raise BadRowsError(table, dict.fromkeys(rows, f"this is {task}. Delete the row."))


def _cells(table: Table, key: str) -> list[Any]:
    """Return a column, without counting it as read."""
    return table.written(table.name(key)) if table.first(key) else [""] * len(table)


def _suspects(table: Table) -> Iterator[tuple[str, list[bool]]]:
    """Yield each task that the table has the columns of, and which rows are of it."""
    keys = table.keys()
    if "duration" in keys and (key := table.first("questiontype", "tasktype")):
        rows = zip(_cells(table, key), _cells(table, "candidates"), strict=True)
        flags = [kind in _MLVU_GENERATION and options in ("", "[]") for kind, options in rows]
        if keys.isdisjoint(("options", "choices")) and ("candidates" in keys or all(flags)):
            yield f"a generation task of MLVU, {_JUDGED}", flags
    if "dim" in keys:
        flags = [text.endswith("Generated Caption:") for text in _cells(table, "question")]
        yield f"TempCompass's captioning, {_JUDGED}", flags
    if {"testinfo", "task"} <= keys:
        flags = [cell not in ("", "[]") for cell in _cells(table, "testinfo")]
        yield f"a forward task of OVO-Bench, {_TIMED}", flags
    if "groundtruthtimestamp" in keys:
        flags = list(map(bool, _cells(table, "groundtruthtimestamp")))
        yield f"StreamingBench's proactive output, {_TIMED}", flags

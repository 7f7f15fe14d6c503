"""Evidence spans, windows and durations, from a table's columns or from NExT-GQA's own file."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.columns import Columns
from mmvqa.io.annotations.settings import how_to_name_column
from mmvqa.io.annotations.times import (
    DecimalMarkError,
    Time,
    as_time,
    decimal_mark,
    to_seconds,
    to_span,
)
from mmvqa.io.json_text import read_json
from mmvqa.io.records import Record, Span
from mmvqa.io.tables.table import BadRowsError, Table, cell_text
from mmvqa.messages import quoted

_RANGE = re.compile(r"(-?[^-\u2013]+)[-\u2013](.+)")
_BRACKETED = re.compile(r"[\[(]([^\[\]()]+)[\])]")
# What R, pandas and people put where a question has no span.
NO_VALUE = {"", "[]", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "None"}
_WINDOW = ("window", "window_start", "window_end")
_ASKED_AT = ("asktime", "questiontime", "querytime", "realtime", "timestamp")
_LONGEST_VIDEO = 1e7


def read_windows(columns: Columns) -> list[Span | None]:
    """Read the part of its video that each question is about."""
    if name := _time_of_asking(columns):
        columns = replace(columns, settings=columns.settings.naming(window_end=name))
    rows = read_spans(columns, _WINDOW) or []
    if several := [row for row, spans in enumerate(rows) if spans and len(spans) > 1]:
        problem = "a question can have only one window. Join them."
        raise BadRowsError(columns.table, dict.fromkeys(several, problem))
    return [spans[0] if spans else None for spans in rows]


def read_durations(columns: Columns) -> list[float | None]:
    """Read the length of each question's video."""
    if not (key := columns.find("duration")):
        return []
    table, times = columns.table, list(map(as_time, columns.table.cells(key)))
    decimal = columns.settings.decimal or decimal_mark(times)

    def seconds(row: int, time: Time) -> float | None:
        try:
            duration = None if time in NO_VALUE else to_seconds(time, decimal)
        except DecimalMarkError as error:
            raise table.error(row, str(error)) from None
        except ValueError as error:
            raise table.bad_row(row, str(error)) from None
        if duration is not None and duration <= 0:
            raise table.bad_row(row, f"the video lasts {duration:g} s. Give its length.")
        return duration

    return table.each(seconds, times)


def _time_of_asking(columns: Columns) -> str | None:
    """Return the column that says when in its video each question is asked, if there is one."""
    table, named = columns.table, columns.settings.columns
    if "window" in named or "window_end" in named or any(map(columns.find, _WINDOW[::2])):
        return None
    for key in _ASKED_AT:
        if not table.first(key) or key in table.used:
            continue
        name = table.name(key)
        if 2 * sum(map(_is_moment, cells := list(filter(None, table.written(name))))) <= len(cells):
            continue
        if name.lower() != "timestamp":
            return name
        warnings.warn(  # Spelled so, it is as often the moment of the answer.
            f"{table.path}: {quoted(name)} is not read. If a question is asked at that time, and "
            f"may not see what follows, add {how_to_name_column('window_end', name)}.",
            stacklevel=2,
        )
    return None


def _is_moment(text: str) -> bool:
    """Tell a time in a video from a date, or from the seconds since 1970."""
    try:
        return 0 <= to_seconds(text, "point") < _LONGEST_VIDEO
    except ValueError:
        return False


def read_spans(
    columns: Columns, fields: tuple[str, str, str] = ("spans", "start", "end")
) -> list[tuple[Span, ...] | None] | None:
    """Read a column of spans, or a start column and an end column."""
    table, settings = columns.table, columns.settings
    key, start, end = map(columns.find, fields)
    if key:
        blank = columns.layout.blanks.get(fields[0])
        rows = table.each(
            lambda row, cell: [] if cell == blank else split_spans(table, row, cell),
            table.cells(key),
        )
    elif start and end:
        times = zip(map(as_time, table.cells(start)), map(as_time, table.cells(end)), strict=True)
        rows = [[] if NO_VALUE.issuperset(pair) else [pair] for pair in times]
    elif end and fields == _WINDOW:
        ends = map(as_time, table.cells(end))
        rows = [[] if time in NO_VALUE else [(0.0, time)] for time in ends]
    elif start or end:
        name = fields[2 if start else 1]
        raise UserError(
            f'{table.path} has half of each span: there is no "{name}" column. '
            f"Add one, or name it with {how_to_name_column(name)}."
        )
    else:
        return None
    decimal = settings.decimal or decimal_mark(t for row in rows for pair in row for t in pair)
    spans: list[tuple[Span, ...] | None] = []
    problems = {}
    for row, pairs in enumerate(rows):
        try:
            spans.append(tuple([to_span(pair, decimal) for pair in pairs]) or None)
        except DecimalMarkError as error:
            raise table.error(row, str(error)) from None
        except ValueError as error:
            problems[row] = str(error)
    if problems:
        raise BadRowsError(table, problems)
    return spans


def split_spans(table: Table, row: int, cell: Any) -> list[tuple[Time, Time]]:
    """Split ``[[1, 2], [5, 6]]``, ``[1, 2]`` or ``1-2; 5-6``, as lists or as text."""
    pairs: list[Any]
    if isinstance(cell, list | dict):
        nested = isinstance(cell, list) and all(isinstance(item, list | dict) for item in cell)
        pairs = [
            [item.get("start"), item.get("end")] if isinstance(item, dict) else item
            for item in (cell if nested else [cell])
        ]
    elif (text := cell_text(cell)) in NO_VALUE:
        pairs = []
    elif text[0] in "[(":
        pairs = [inner.split(",") for inner in _BRACKETED.findall(text)] or [()]
        if _BRACKETED.sub("", text).strip("[](), ;"):
            pairs = [()]
    else:
        matches = (_RANGE.fullmatch(part.strip()) for part in re.split("[;|]", text) if part)
        pairs = [match.groups() if match else () for match in matches]
    if any(len(pair) != 2 for pair in pairs):
        raise table.bad_row(
            row, f"cannot read the spans {quoted(cell)}. Write them as 1.5-4 or as 1.5-4; 9-12."
        )
    return [(as_time(start), as_time(end)) for start, end in pairs]


def spans_beside(questions: Path) -> Path | None:
    """Return NExT-GQA's file of spans for a split, which is known by its name."""
    spans = questions.with_name(f"gsub_{questions.stem}.json")
    return spans if spans.is_file() else None


def add_spans_file(records: list[Record], path: Path) -> None:
    """Give records the spans and durations in a file laid out like NExT-GQA's ``gsub_*.json``."""
    videos = read_json(path)
    by_id = {record.id: record for record in records}
    matched = False
    for video, entry in videos.items() if isinstance(videos, dict) else [("", videos)]:
        try:
            duration = (
                to_seconds(as_time(entry["duration"]), "point") if "duration" in entry else None
            )
            for qid, pairs in entry["location"].items():
                spans = tuple(
                    to_span((as_time(start), as_time(end)), "point") for start, end in pairs
                )
                if record := by_id.get(f"{video}_{qid}") or _own_id(by_id, video, qid):
                    record.spans, matched = spans or None, True
                    record.duration = duration or record.duration
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{path}, video {quoted(video)}: cannot read the true spans. Lay them out as "
                '{"VIDEO": {"duration": 30, "location": {"QID": [[START, END]]}}}, '
                "with each start before its end."
            ) from error
    if not matched:
        raise UserError(f"{path} has spans for none of the questions. Give the same split's file.")


def _own_id(by_id: dict[str, Record], video: str, qid: str) -> Record | None:
    record = by_id.get(qid)
    return record if record and record.video == video else None

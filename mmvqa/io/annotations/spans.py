"""Evidence spans and windows, from a table's columns or from NExT-GQA's own file."""

import re
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.columns import Columns
from mmvqa.io.annotations.settings import how_to_name_column
from mmvqa.io.annotations.times import Time, as_time, decimal_mark, to_seconds, to_span
from mmvqa.io.json_text import read_json
from mmvqa.io.records import Record, Span
from mmvqa.io.tables.table import Table, cell_text
from mmvqa.messages import quoted

_RANGE = re.compile(r"(-?[^-\u2013]+)[-\u2013](.+)")
_BRACKETED = re.compile(r"[\[(]([^\[\]()]+)[\])]")
# What R, pandas and people put where a question has no span.
_NO_VALUE = {"", "[]", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "None"}


def read_windows(columns: Columns) -> list[Span | None]:
    """Read the part of its video that each question is about."""
    rows = read_spans(columns, ("window", "window_start", "window_end")) or []
    for row, spans in enumerate(rows):
        if spans and len(spans) > 1:
            raise columns.table.error(row, "a question can have only one window. Join them.")
    return [spans[0] if spans else None for spans in rows]


def read_spans(
    columns: Columns, fields: tuple[str, str, str] = ("spans", "start", "end")
) -> list[tuple[Span, ...] | None] | None:
    """Read a column of spans, or a start column and an end column."""
    table, settings = columns.table, columns.settings
    key, start, end = map(columns.find, fields)
    if key:
        blank = columns.layout.blanks.get(fields[0])
        cells = enumerate(table.cells(key))
        rows = [[] if cell == blank else _pairs(table, row, cell) for row, cell in cells]
    elif start and end:
        times = zip(map(as_time, table.cells(start)), map(as_time, table.cells(end)), strict=True)
        rows = [[] if _NO_VALUE.issuperset(pair) else [pair] for pair in times]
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
    try:
        for pairs in rows:
            spans.append(tuple([to_span(pair, decimal) for pair in pairs]) or None)
    except ValueError as error:
        raise table.error(len(spans), str(error)) from None
    return spans


def _pairs(table: Table, row: int, cell: Any) -> list[tuple[Time, Time]]:
    """Split ``[[1, 2], [5, 6]]``, ``[1, 2]`` or ``1-2; 5-6``, as lists or as text."""
    pairs: list[Any]
    if isinstance(cell, list | dict):
        nested = isinstance(cell, list) and all(isinstance(item, list | dict) for item in cell)
        pairs = [
            [item.get("start"), item.get("end")] if isinstance(item, dict) else item
            for item in (cell if nested else [cell])
        ]
    elif (text := cell_text(cell)) in _NO_VALUE:
        pairs = []
    elif text[0] in "[(":
        pairs = [inner.split(",") for inner in _BRACKETED.findall(text)] or [()]
        if _BRACKETED.sub("", text).strip("[](), ;"):
            pairs = [()]
    else:
        matches = (_RANGE.fullmatch(part.strip()) for part in re.split("[;|]", text) if part)
        pairs = [match.groups() if match else () for match in matches]
    if any(len(pair) != 2 for pair in pairs):
        raise table.error(
            row, f"cannot read the spans {quoted(cell)}. Write them as 1.5-4 or as 1.5-4; 9-12."
        )
    return [(as_time(start), as_time(end)) for start, end in pairs]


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
                    record.spans, record.duration, matched = spans or None, duration, True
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

"""Evidence spans, from a table's columns or from NExT-GQA's own file."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.columns import find_column
from mmvqa.io.annotations.settings import Settings, how_to_name_column, how_to_set
from mmvqa.io.json_text import read_json
from mmvqa.io.records import Record, Span
from mmvqa.io.tables.table import Table, cell_text
from mmvqa.io.text import quoted

_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)")
_SECONDS = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"-?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_RANGE = re.compile(r"(-?[^-\u2013]+)[-\u2013](.+)")
_BRACKETED = re.compile(r"[\[(]([^\[\]()]+)[\])]")

# A time is a number, or the text of one.
_Time = float | str


def read_spans(table: Table, settings: Settings) -> list[tuple[Span, ...] | None] | None:
    """Read a column of spans, or a start column and an end column."""
    start, end = (find_column(table, name, settings) for name in ("start", "end"))
    if key := find_column(table, "spans", settings):
        rows = [_pairs(table, row, cell) for row, cell in enumerate(table.cells(key))]
    elif start and end:
        times = zip(map(_time, table.cells(start)), map(_time, table.cells(end)), strict=True)
        rows = [[pair] if pair != ("", "") else [] for pair in times]
    elif start or end:
        name = "end" if start else "start"
        raise UserError(
            f'{table.path} has half of each span: there is no "{name}" column. '
            f"Add one, or name it with {how_to_name_column(name)}."
        )
    else:
        return None
    decimal = settings.decimal or _decimal_mark(t for row in rows for pair in row for t in pair)
    spans: list[tuple[Span, ...] | None] = []
    try:
        for pairs in rows:
            spans.append(tuple([_span(pair, decimal) for pair in pairs]) or None)
    except ValueError as error:
        raise table.error(len(spans), str(error)) from None
    return spans


def _time(cell: Any) -> _Time:
    if type(cell) is float and math.isfinite(cell):
        return cell
    return str(cell) if isinstance(cell, list | dict) else cell_text(cell)


def _pairs(table: Table, row: int, cell: Any) -> list[tuple[_Time, _Time]]:
    """Split ``[[1, 2], [5, 6]]``, ``[1, 2]`` or ``1-2; 5-6``, as lists or as text."""
    pairs: list[Any]
    if isinstance(cell, list | dict):
        nested = isinstance(cell, list) and all(isinstance(item, list | dict) for item in cell)
        pairs = [
            [item.get("start"), item.get("end")] if isinstance(item, dict) else item
            for item in (cell if nested else [cell])
        ]
    elif (text := cell_text(cell)) in ("", "[]"):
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
    return [(_time(start), _time(end)) for start, end in pairs]


def _decimal_mark(times: Iterable[_Time]) -> str | None:
    """Return the decimal mark that the unambiguous times agree on."""
    marks = set()
    for time in times:
        if isinstance(time, str) and (place := max(time.rfind("."), time.rfind(","))) >= 0:
            mark = time[place]
            if mark not in marks and not _GROUPED[mark].fullmatch(time):
                marks.add(mark)
    return {".": "point", ",": "comma"}.get("".join(marks))


def _span(pair: tuple[_Time, _Time], decimal: str | None) -> Span:
    start, end = _seconds(pair[0], decimal), _seconds(pair[1], decimal)
    if end < start:
        raise ValueError(f"a span ends at {end:g} s, before its start at {start:g} s. Swap them.")
    return start, end


def _seconds(time: _Time, decimal: str | None) -> float:
    if isinstance(time, float):
        return time
    text = time.removesuffix("s").rstrip()
    if clock := ":" in text and _CLOCK.fullmatch(text):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    if "," in text and "." in text:
        text = text.replace("," if text.rfind(",") < text.rfind(".") else ".", "")
    elif "," in text and decimal != "comma" and _GROUPED[","].fullmatch(text):
        if decimal is None:
            raise ValueError(
                f"the comma in the time {quoted(time)} could mark decimals or thousands. "
                f"Say which mark is the decimal one with {how_to_set('decimal', 'point|comma')}."
            )
        text = text.replace(",", "")
    elif decimal == "comma" and _GROUPED["."].fullmatch(text):
        text = text.replace(".", "")
    try:
        value = float(text.replace(",", ".")) if _SECONDS.fullmatch(text) else math.nan
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(
            f"{quoted(time)} is not a time. Give a span both its start and its end, "
            "as seconds (75.5) or as minutes and seconds (1:15.5)."
        )
    return value


def add_spans_file(records: list[Record], path: Path) -> None:
    """Give records the spans and durations in a file laid out like NExT-GQA's ``gsub_*.json``."""
    videos = read_json(path)
    by_id = {record.id: record for record in records}
    matched = False
    for video, entry in videos.items() if isinstance(videos, dict) else [("", None)]:
        try:
            duration = _seconds(_time(entry["duration"]), "point") if "duration" in entry else None
            for qid, pairs in entry["location"].items():
                spans = tuple(_span((_time(start), _time(end)), "point") for start, end in pairs)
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

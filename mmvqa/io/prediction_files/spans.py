"""Predicted evidence spans, and ranked moments."""

import math
import shlex
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.options import parse_list
from mmvqa.io.annotations.spans import NO_VALUE, split_spans
from mmvqa.io.annotations.times import as_time, to_seconds
from mmvqa.io.prediction_files.matching import Row
from mmvqa.io.prediction_files.opening import PredictionFile
from mmvqa.io.prediction_files.span_columns import SpanColumns, names_of, possible_spans
from mmvqa.io.predictions import Moment
from mmvqa.io.tables.table import Table
from mmvqa.messages import printable, quoted

_HOW = "Write [START, END] in seconds, or several as [[START, END, SCORE], ...]."


def read_spans(file: PredictionFile, columns: SpanColumns, rows: Sequence[Row]) -> None:
    """Give each row's prediction its span, its moments and its clips' times, where it has them."""
    table = file.table
    is_annotations = not table.first("cliptimes") and {"question", "answer"} <= table.keys()
    if columns.is_plain and is_annotations and _are_true(table, columns.best, rows):
        _warn_unread(table, columns.best, "is taken for a copy of the true spans")
        return
    absent = [None] * len(rows)
    ranked = table.cells(columns.ranked) if columns.ranked else absent
    times = table.cells("cliptimes") if table.first("cliptimes") else absent
    cells = zip(rows, _cells(table, columns.best), ranked, times, strict=True)
    for number, (row, best, more, clips) in enumerate(cells):
        found, moments = row.prediction, _moments(table, number, best)
        listed = _moments(table, number, more)
        if first := moments or listed:
            found.span = first[0][:2]
        # One span without a score is no ranking, and an empty `span` is a missing one.
        is_ranking = _is_nested(best) or (moments == [] and columns.best[0] != "span")
        found.moments = moments if listed is None and is_ranking else listed
        if found.span or found.moments is not None:
            found.clip_times = [clip[:2] for clip in _moments(table, number, clips) or ()] or None
    _warn_of_oddities(table, rows)


def warn_of_unread_spans(file: PredictionFile, rows: Sequence[Row]) -> None:
    """Name the columns that may hold predicted spans, if there are true ones to score them by."""
    table = file.table
    if any(row.record and row.record.spans for row in rows):
        for keys in possible_spans(table.keys() - table.used):
            if not _are_true(table, keys, rows):
                _warn_unread(table, keys, "is not read")


def _warn_unread(table: Table, keys: Sequence[str], fate: str) -> None:
    names = names_of(table, keys)
    warnings.warn(
        f"{table.path}: {quoted(names)} {fate}. If it holds predicted spans, add "
        f"--span-column {shlex.quote(printable(names))}.",
        stacklevel=2,
    )


def _are_true(table: Table, keys: Sequence[str], rows: Sequence[Row]) -> bool:
    """Say whether some columns hold nothing but the questions' true spans or windows."""
    try:
        return all(
            moment[:2] in (*(row.record.spans or ()), row.record.window)
            for number, (row, cell) in enumerate(zip(rows, _cells(table, keys), strict=True))
            if row.record
            for moment in _moments(table, number, cell) or ()
        )
    except UserError:
        return False


def _warn_of_oddities(table: Table, rows: Sequence[Row]) -> None:
    ends = [row.prediction.span[1] for row in rows if row.prediction.span]
    records = filter(None, (row.record for row in rows))
    if ends and max(ends) <= 1 and all((record.duration or 0) > 2 for record in records):
        warnings.warn(
            f"every span in {table.path} ends within the first second. "
            "If they are fractions of the video, multiply them by its duration.",
            stacklevel=2,
        )
    rankings = (row.prediction.moments or () for row in rows)
    if unsorted := sum(any(a[2] < b[2] for a, b in pairwise(moments)) for moments in rankings):
        warnings.warn(
            f"{table.path}: the moments of {unsorted:,} rows are not in the order of their scores. "
            "As in QVHighlights' script, R1 takes the first, and mAP sorts the first ten.",
            stacklevel=2,
        )


def _is_blank(cell: Any) -> bool:
    return not isinstance(cell, list | dict) and as_time(cell) in NO_VALUE - {"[]"}


def _cells(table: Table, keys: Sequence[str]) -> list[Any]:
    """Return one column's cells, or a start's and an end's as pairs."""
    if len(keys) == 1:
        return table.cells(keys[0])
    pairs = zip(*map(table.cells, keys), strict=True)
    return [None if all(map(_is_blank, pair)) else list(pair) for pair in pairs]


def _is_nested(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.count("[") + cell.count("(") + cell.count("{") > 1 or ";" in cell or "|" in cell
    return isinstance(cell, list) and any(isinstance(item, list | tuple | dict) for item in cell)


def _moments(table: Table, row: int, cell: Any) -> list[Moment] | None:
    """Read a cell's spans in their order. Without scores, they all get the same."""
    if _is_blank(cell):
        return None
    if isinstance(cell, str):
        listed = parse_list(text := cell.strip())
        if listed is None and ("-" in text[1:] or _is_nested(text)):
            listed = split_spans(table, row, text)
        cell = text.strip("[]() ").split(",") if listed is None else listed
    items = cell if cell == [] or _is_nested(cell) else [cell]
    parts = [_parts(item) for item in items]
    if len({len(part) for part in parts}) > 1 and all(len(part) in (2, 3) for part in parts):
        raise table.error(row, "only some of the spans have a score. Give all one, or none.")
    if items is not cell and isinstance(cell, list) and len(cell) != 2:
        raise table.error(row, f"{quoted(cell)} is not a span. {_HOW}")
    return [_moment(table, row, item, part) for item, part in zip(items, parts, strict=True)]


def _parts(item: Any) -> Sequence[Any]:
    if isinstance(item, dict):
        return [item.get("start"), item.get("end"), *([item["score"]] if "score" in item else [])]
    return item if isinstance(item, list | tuple) else ()


def _seconds(cell: Any) -> float:
    time = as_time(cell)
    return to_seconds(time, "point") if isinstance(time, str) else time


def _moment(table: Table, row: int, item: Any, parts: Sequence[Any]) -> Moment:
    try:
        start, end = map(_seconds, parts[:2])
        (score,) = map(float, parts[2:] or [0])
    except (TypeError, ValueError, OverflowError):
        start = end = score = math.nan
    if not (math.isfinite(end - start) and math.isfinite(score)):
        raise table.error(row, f"{quoted(item)} is not a span. {_HOW}")
    if end < start:
        raise table.error(row, f"the span {quoted(item)} ends before it starts. Swap its times.")
    return start, end, score

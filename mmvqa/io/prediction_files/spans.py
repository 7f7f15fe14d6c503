"""Predicted evidence spans."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from mmvqa.io.annotations.options import parse_list
from mmvqa.io.prediction_files.matching import Row
from mmvqa.io.records import Span
from mmvqa.io.tables.table import Table
from mmvqa.messages import quoted


def read_spans(table: Table, rows: Sequence[Row]) -> None:
    """Give each row's prediction its span and its clips' times, where it has them."""
    if not table.first("span"):
        return
    times = table.cells("cliptimes") if table.first("cliptimes") else [None] * len(rows)
    for number, (row, cell, clips) in enumerate(zip(rows, table.cells("span"), times, strict=True)):
        if cell not in (None, "", []):
            row.prediction.span = _span(table, number, cell)
            if clips:
                listed = parse_list(clips) if isinstance(clips, str) else clips
                listed = listed if isinstance(listed, list) else [clips]
                row.prediction.clip_times = [_span(table, number, clip) for clip in listed]
    ends = [row.prediction.span[1] for row in rows if row.prediction.span]
    records = filter(None, (row.record for row in rows))
    if ends and max(ends) <= 1 and all((record.duration or 0) > 2 for record in records):
        warnings.warn(
            f"every span in {table.path} ends within the first second. "
            "If they are fractions of the video, multiply them by its duration.",
            stacklevel=2,
        )


def _span(table: Table, row: int, cell: Any) -> Span:
    times = cell.strip("[]() ").split(",") if isinstance(cell, str) else cell
    try:
        start, end = map(float, times)
    except (TypeError, ValueError, OverflowError):
        start = end = math.nan
    if not math.isfinite(end - start):
        raise table.error(row, f"{quoted(cell)} is not a span. Write [START, END] in seconds.")
    if end < start:
        raise table.error(row, f"the span {quoted(cell)} ends before it starts. Swap its times.")
    return start, end

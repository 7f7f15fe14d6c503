"""Times as people write them: ``75.5``, ``75,5`` or ``1:15.5``."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from mmvqa.io.annotations.settings import how_to_set
from mmvqa.io.records import Span
from mmvqa.io.tables.table import cell_text
from mmvqa.messages import quoted

# A number of seconds, or text that is still to be read.
Time = float | str

_PLAIN = re.compile(r"\d{1,9}(?:\.(?:\d\d?|\d{4,}))?")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:[.,]\d+)?)")
_SECONDS = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"-?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}\b)")


class DecimalMarkError(ValueError):
    """A time could be read in two ways."""


def as_time(cell: Any) -> Time:
    """Return a cell that holds a number as that number, and any other as text."""
    if type(cell) is str:
        return cell.strip()
    if type(cell) is float and math.isfinite(cell):
        return cell
    return str(cell) if isinstance(cell, list | dict) else cell_text(cell)


def decimal_mark(times: Iterable[Time]) -> str | None:
    """Return the decimal mark, ``point`` or ``comma``, that the unambiguous times agree on."""
    marks = set()
    for time in set(times):
        if isinstance(time, str) and (place := max(time.rfind("."), time.rfind(","))) >= 0:
            mark = time[place]
            if mark not in marks and not _GROUPED[mark].fullmatch(time):
                marks.add(mark)
    return {".": "point", ",": "comma"}.get("".join(marks))


def to_span(pair: tuple[Time, Time], decimal: str | None) -> Span:
    """Return a start and an end in seconds, or raise a ``ValueError`` that says what is wrong."""
    start, end = to_seconds(pair[0], decimal), to_seconds(pair[1], decimal)
    if end < start:
        raise ValueError(f"a span ends at {end:g} s, before its start at {start:g} s. Swap them.")
    return start, end


@lru_cache(maxsize=1 << 16)
def to_seconds(time: Time, decimal: str | None) -> float:
    """Return a time in seconds, or raise a ``ValueError`` that says what is wrong."""
    if isinstance(time, float) or _PLAIN.fullmatch(time):
        return float(time)
    if not time:
        raise ValueError("a span lacks its start or its end. Give both, or neither.")
    text = _GROUPING_SPACE.sub("", time.removesuffix("s").rstrip())
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    text = _without_thousands_marks(text, decimal).replace(",", ".")
    if not _SECONDS.fullmatch(text) or not math.isfinite(float(text)):
        raise ValueError(
            f"{quoted(time)} is not a time. Write seconds (75.5), or minutes and seconds (1:15.5)."
        )
    return float(text)


def _without_thousands_marks(text: str, decimal: str | None) -> str:
    if "," in text and "." in text:
        return text.replace("," if text.rfind(",") < text.rfind(".") else ".", "")
    mark = "." if decimal == "comma" else ","
    if not _GROUPED[mark].fullmatch(text):
        return text
    if decimal is None:
        raise DecimalMarkError(
            f"the comma in the time {quoted(text)} could mark decimals or thousands. "
            f"Say which mark is the decimal one with {how_to_set('decimal', 'point|comma')}."
        )
    return text.replace(mark, "")

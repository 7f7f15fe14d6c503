"""Tables in text: CSV, TSV and their kin."""

import csv
from pathlib import Path
from typing import Literal

from mmvqa.errors import UserError
from mmvqa.io.tables.table import MAX_TITLE_ROWS, HeaderTest, NoHeaderError, Table, column_key
from mmvqa.io.tables.writing import from_csv_cell
from mmvqa.io.text import MAX_ROW_CHARACTERS, TOO_LONG


class _QuotingError(UserError):
    pass


def delimited_table(text: str, path: Path, is_header: HeaderTest) -> Table:
    """Read the rows below the header. The separator is the one that reveals a header."""
    if "\0" in text:
        raise UserError(f"{path} is not text. Give a CSV, TSV, JSON, xlsx or Parquet file.")
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > MAX_ROW_CHARACTERS:
        raise UserError(f"{path}, line {lines.index(longest) + 1}: the line {TOO_LONG}")
    start, separator = _find_header(lines, is_header)
    try:
        return _read(lines, start, separator, csv.QUOTE_MINIMAL, path)
    except _QuotingError:
        if separator != "\t":
            raise
        # Many writers of TSV never quote, so their quotation marks are part of the text.
        return _read(lines, start, separator, csv.QUOTE_NONE, path)


def _first_row(lines: list[str], separator: str) -> list[str]:
    """Return the cells of the row that starts at the first line. A quoted one may span several."""
    ended = (line + "\n" for line in lines)
    try:
        return next(csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return next(csv.reader(lines[:1], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], is_header: HeaderTest) -> tuple[int, str]:
    seen: list[list[str]] = []
    for index in range(min(len(lines), MAX_TITLE_ROWS + 1)):
        for separator in "\t,;|":
            cells = _first_row(lines[index : index + MAX_TITLE_ROWS], separator)
            if is_header(set(map(column_key, cells))):
                return index, separator
            # For the error: the first line, or the first that splits like a header.
            if index == 0 or (len(cells) > 2 and max(map(len, seen)) <= 2):
                seen.append(cells)
    raise NoHeaderError(seen)


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Say whether each line of a row has a whole row's cells. In prose, a space follows a comma."""
    prose = "\0" if separator == "\t" else f"{separator} "
    counts = [line.count(separator) - line.count(prose) for line in lines if line.strip()]
    return width > 1 and len(counts) > 1 and set(counts) == {width - 1}


def _read(
    lines: list[str], start: int, separator: str, quoting: Literal[0, 3], path: Path
) -> Table:
    reader = csv.reader(
        (line + "\n" for line in lines[start:]),
        delimiter=separator,
        quoting=quoting,
        skipinitialspace=True,
        strict=True,
    )
    rows, numbers = [], []
    number = start + 1
    try:
        header = next(reader)
        width = max((place + 1 for place, name in enumerate(header) if name.strip()), default=0)
        number = start + reader.line_num + 1
        for row in reader:
            content = "".join(row)
            if len(content) > MAX_ROW_CHARACTERS:
                raise _QuotingError(f"{path}, line {number}: the row {TOO_LONG}")
            if len(row) > len(header) and "".join(row[width:]).strip():
                raise UserError(
                    f"{path}, line {number}: the row has {len(row)} cells and the header has "
                    f"{len(header)}. Put quotation marks around text that holds {separator!r}."
                )
            end = start + reader.line_num
            if end > number and _are_rows(lines[number - 1 : end], separator, len(header)):
                raise _QuotingError(
                    f"{path}, line {number}: a quotation mark joins the rows up to line {end} into "
                    'one. Put its cell in quotation marks, and double the one inside it ("").'
                )
            # Files that were joined end to end repeat their header.
            if content.strip() and row != header:
                rows.append(list(map(from_csv_cell, row)) if "'" in content else row)
                numbers.append(number)
            number = end + 1
    except csv.Error as error:
        raise _QuotingError(
            f"{path}, line {number}: a quoted cell does not end at its closing quotation mark. "
            'Put the whole cell in quotation marks, and double those inside it ("").'
        ) from error
    return Table(path, dict(enumerate(map(from_csv_cell, header))), rows, numbers, "line")

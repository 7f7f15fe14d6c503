"""Tables in Excel workbooks."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from mmvqa.errors import UserError
from mmvqa.io.tables.table import MAX_TITLE_ROWS, HeaderTest, NoHeaderError, Table, column_key
from mmvqa.messages import quoted

MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 50_000_000

_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


class SheetChoiceError(Exception):
    """The sheet to read is not settled. The message says why."""


def workbook_table(data: bytes, path: Path, is_header: HeaderTest, sheet: str | None) -> Table:
    """Read the sheet named ``sheet``, or else the only one that has a header."""
    try:
        _check_size(data, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            names = ", ".join(map(quoted, book.sheet_names))
            raise SheetChoiceError(f"there is no sheet {quoted(sheet)}, only {names}")
        chosen = book.sheet_names if sheet is None else [sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in chosen]
    except _DAMAGED as error:
        raise UserError(
            f"{path} is not a readable xlsx workbook. Save it again as xlsx or CSV."
        ) from error
    found, seen = [], []
    for candidate in sheets:
        top = candidate.to_python(skip_empty_area=False, nrows=MAX_TITLE_ROWS + 1)
        seen += [row for row in top if sum(cell != "" for cell in row) > 1][:1]
        starts = [i for i, row in enumerate(top) if is_header(set(map(column_key, row)))]
        if starts:
            found.append((candidate, starts[0]))
    if not found:
        raise NoHeaderError(seen)
    if len(found) > 1:
        names = ", ".join(quoted(candidate.name) for candidate, _ in found)
        raise SheetChoiceError(f"several sheets hold a table: {names}")
    return _table(*found[0], path)


def _check_size(data: bytes, path: Path) -> None:
    """Refuse a small file that would fill the memory: sheets are held as full grids."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to more than the limit of 1 GiB. Save it as CSV.")
        for name in archive.namelist():
            with archive.open(name) as member:
                last = _LAST_CELL.search(member.read(4096))
            if last is None:
                continue
            columns = sum((c - ord("@")) * 26**i for i, c in enumerate(reversed(last[1])))
            if columns * int(last[2]) > MAX_CELLS:
                raise UserError(
                    f"{path}: a sheet reaches cell {(last[1] + last[2]).decode()}, past the limit "
                    f"of {MAX_CELLS:,} cells. Delete the rows and columns beyond the table."
                )


def _table(sheet: CalamineSheet, start: int, path: Path) -> Table:
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards, such as a video beside its questions, belongs to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if start < top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    header = grid[start]
    numbers = [
        number
        for number, row in enumerate(grid[start + 1 :], start + 2)
        if row != header and any(str(cell).strip() for cell in row)
    ]
    rows = [grid[number - 1] for number in numbers]
    return Table(path, dict(enumerate(map(str, header))), rows, numbers, "row")

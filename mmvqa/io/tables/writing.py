"""Writing a table for a spreadsheet, in which text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mmvqa.io.files import atomic_write
from mmvqa.io.tables.table import cell_text

SUFFIXES = (".xlsx", ".csv", ".tsv", ".parquet")
# Text that looks escaped already is escaped too, so that it reads back as it was.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.,]*$))")


def _single(cell: Any) -> Any:
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, str):  # A JSON file or a file's name can hold what UTF-8 cannot.
        return cell.encode(errors="backslashreplace").decode()
    return None if cell != cell else cell


def as_csv_cell(cell: Any) -> Any:
    """Keep a spreadsheet from taking text for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_csv_cell(cell: str) -> str:
    """Undo ``as_csv_cell``."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _workbook(rows: Iterable[Sequence[Any]]) -> bytes:
    from xlsxwriter import Workbook

    options = {"in_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with Workbook(content := io.BytesIO(), options) as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "[h]:mm:ss"})
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                if isinstance(cell, str) and cell:
                    sheet.write_string(number, column, cell)
                else:
                    is_time = type(cell).__name__ in ("time", "timedelta")
                    sheet.write(number, column, cell, clock if is_time else None)
    return content.getvalue()


def _parquet(header: Sequence[Any], *rows: Sequence[Any]) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    columns = []
    for cells in zip(*rows, strict=True):
        filled = [None if cell == "" else cell for cell in cells]
        mixed = len({type(cell) for cell in filled if cell is not None}) > 1
        columns.append([cell_text(cell) for cell in filled] if mixed else filled)
    parquet.write_table(pa.table(columns, list(map(str, header))), content := io.BytesIO())
    return content.getvalue()


def write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write the header and the rows, in the format that the file's suffix names."""
    rows, suffix = ([*map(_single, row)] for row in rows), path.suffix.lower()
    if suffix == ".xlsx":
        content = _workbook(rows)
    elif suffix == ".parquet":
        content = _parquet(*rows)
    else:
        writer = csv.writer(text := io.StringIO(), delimiter="\t" if suffix == ".tsv" else ",")
        texts = ([c if isinstance(c, str) else cell_text(c) for c in row] for row in rows)
        writer.writerows(map(as_csv_cell, row) for row in texts)
        content = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.
    with atomic_write(path) as file:
        file.write(content)

"""Reading a table from CSV, TSV, JSON, JSON Lines, xlsx or Parquet, whatever the file is called."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.json_text import parse_json
from mmvqa.io.tables.delimited import delimited_table
from mmvqa.io.tables.nesting import Nesting
from mmvqa.io.tables.objects import object_table
from mmvqa.io.tables.parquet import parquet_rows
from mmvqa.io.tables.table import HeaderTest, NoHeaderError, Table
from mmvqa.io.tables.workbook import workbook_table
from mmvqa.io.text import decode, read_bytes

__all__: list[str] = []

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet")

# A title such as "[draft] questions" also starts with a bracket.
_JSON_START = re.compile(r"""\s*(\{|\[\s*([\[\]{"'/]|$))""")
_LATE_JSON = re.compile(r'^(?=[\s\[]{0,50}\{\s*")', re.MULTILINE)


def read_table(
    path: Path,
    is_header: HeaderTest,
    *,
    sheet: str | None = None,
    nestings: Sequence[Nesting] = (),
) -> Table:
    """Read the table whose header passes ``is_header``. ``nestings`` say where else rows may be.

    Raises:
        NoHeaderError: If there is no such header.
        SheetChoiceError: If a workbook has several such tables, or no sheet named ``sheet``.
    """
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        return workbook_table(data, path, is_header, sheet)
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return object_table(parquet_rows(path), path, is_header, nestings)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is an old or password-protected workbook. Save it as plain xlsx.")
    text = decode(data, path)
    del data
    if not text or text.isspace():
        raise UserError(f"{path} is empty.")
    if _JSON_START.match(text):
        return object_table(parse_json(text, path), path, is_header, nestings)
    try:
        return delimited_table(text, path, is_header)
    except NoHeaderError:
        if late := _LATE_JSON.search(text[:10_000]):
            line = text.count("\n", 0, late.end()) + 1
            raise UserError(
                f"{path}, line {line}: JSON starts here. Delete the text around it."
            ) from None
        raise


def tables_in(folder: Path) -> list[Path]:
    """Return the files at the top of a folder whose names are those of tables."""
    # "~$" marks the lock file of a workbook that Excel has open.
    files = (path for path in folder.glob("*") if not path.name.startswith((".", "~$")))
    return sorted(path for path in files if path.suffix.lower() in TABLE_SUFFIXES)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the cycle collector, which otherwise rescans a large table many times as it grows."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

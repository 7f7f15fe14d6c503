"""Reading a table from CSV, TSV, JSON, JSON Lines or xlsx, whatever the file is called."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.json_text import parse_json
from mmvqa.io.tables.delimited import delimited_table
from mmvqa.io.tables.objects import object_table
from mmvqa.io.tables.table import HeaderTest, NoHeaderError, Table
from mmvqa.io.tables.workbook import workbook_table
from mmvqa.io.text import decode, read_bytes

__all__: list[str] = []

# A title such as "[draft] questions" also starts with a bracket.
_JSON_START = re.compile(r"""\s*(\{|\[\s*([\[\]{"'/]|$))""")
_LATE_JSON = re.compile(r'^(?=[\s\[]{0,50}\{\s*")', re.MULTILINE)


def read_table(
    path: Path,
    is_header: HeaderTest,
    *,
    sheet: str | None = None,
    reshape: Callable[[Any], Any] = lambda document: document,
) -> Table:
    """Read the table whose header passes ``is_header``. ``reshape`` sees parsed JSON first.

    Raises:
        NoHeaderError: If there is no such header.
        SheetChoiceError: If a workbook has several such tables, or no sheet named ``sheet``.
    """
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        return workbook_table(data, path, is_header, sheet)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is an old or password-protected workbook. Save it as plain xlsx.")
    text = decode(data, path)
    del data
    if not text or text.isspace():
        raise UserError(f"{path} is empty.")
    if _JSON_START.match(text):
        return object_table(reshape(parse_json(text, path)), path, is_header)
    try:
        return delimited_table(text, path, is_header)
    except NoHeaderError:
        if late := _LATE_JSON.search(text[:10_000]):
            line = text.count("\n", 0, late.end()) + 1
            raise UserError(
                f"{path}, line {line}: JSON starts here. Delete the text around it."
            ) from None
        raise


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

"""Text from users' files."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from mmvqa.errors import UserError

MAX_ROW_CHARACTERS = 100_000
TOO_LONG = f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten it."

_ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]
# Damaged UTF-8 would pass for Windows-1252, in which these runs, such as "Ã©", mean nothing.
_UTF_8 = re.compile(
    rb"(?<![A-Z])[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x9f][\x80-\xbf]|\xef\xbb\xbf|\xf0\x9f"
    rb"|(?:[\xc2-\xef][\x80-\xbf]{1,2}){2}"
)


def read_bytes(path: Path) -> bytes:
    """Return a file's content."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def _misfit(text: str) -> tuple[bool, int, int]:
    """Rank the ways to read a file. The library's ranking is for prose, and misreads tables."""
    return "\0" in text[:4], -len(text.encode("ascii", "ignore")), len(text)


def decode(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and end every line with a line feed."""
    matches = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _misfit(str(match)), default=None)
    text = str(match)
    if (
        match is None
        or (text and text.encode("ascii", "ignore") == b"")
        or (match.encoding == "cp1252" and _UTF_8.search(data))
    ):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save the file as UTF-8."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "").rstrip("\x1a")

"""Text from users' files."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from mmvqa.errors import UserError

MAX_ROW_CHARACTERS = 100_000
TOO_LONG = f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten it."

_ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]
# Damaged Unicode would pass for Windows-1252. There its bytes make sense only as a word's last
# letter and closing punctuation, as in "groß“".
_DAMAGED = re.compile(
    rb"^\xff\xfe|^\xfe\xff|(?<![A-Z])[\xc2-\xc5][\x80-\xbf]|[\xc2-\xdf](?!END)[\x80-\xbf]"
    rb"|[\xe0-\xf4](?!END{2})[\x80-\xbf]{2}".replace(
        b"END", rb"[\x85\x92-\x94\x96\x97\xa0\xab\xbb]"
    )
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
    text, encoding = str(match), match.encoding if match else None
    # Almost any bytes are UTF-16 of some kind, but then no line or cell would end.
    by_accident = (
        match and "16" in match.encoding and not match.bom and not text.encode("ascii", "ignore")
    )
    if encoding is None or by_accident or (encoding == "cp1252" and _DAMAGED.search(data)):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save the file as UTF-8."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "").rstrip("\x1a")

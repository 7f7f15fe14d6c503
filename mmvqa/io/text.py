"""Text from users' files."""

import json
from pathlib import Path

from mmvqa.errors import UserError

MAX_ROW_CHARACTERS = 100_000
TOO_LONG = f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten it."


def read_bytes(path: Path) -> bytes:
    """Return a file's content."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def decode(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and end every line with a line feed."""
    encoding: str = json.detect_encoding(data)
    # A file with any valid UTF-8 beyond ASCII is damaged or in a third encoding.
    if encoding == "utf-8" and data.decode("utf-8", "ignore").isascii():
        encoding = "cp1252"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save the file as UTF-8."
        ) from error
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "").rstrip("\x1a")

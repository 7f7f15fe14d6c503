"""Text from users' files."""

import json
import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from mmvqa.errors import UserError

MAX_ROW_CHARACTERS = 100_000
TOO_LONG = f"is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten it."

# Damaged UTF-8 would pass for Windows-1252. There its bytes make sense only as a word's last
# letter and closing punctuation, as in "groß“".
_MARK = rb"[\x85\x92-\x94\x96\x97\xa0\xab\xbb]"
_DAMAGED = re.compile(
    rb"[\xc2-\xf4](?:(?<=[\xc2-\xc5])(?<![A-Z].)|(?<=[\xc2-\xdf])(?!%b)"
    rb"|(?<=[\xe0-\xf4])(?!%b{2})[\x80-\xbf])[\x80-\xbf]" % (_MARK, _MARK)
)


def read_bytes(path: Path) -> bytes:
    """Return a file's content."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error


def decode(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and end every line with a line feed."""
    # The library ranks encodings by how well they read as prose, which misjudges short tables. So
    # it gets only those that the first bytes allow, and valid Unicode wins.
    unicode = json.detect_encoding(data).removesuffix("-sig")
    allowed = [unicode, "cp1252"] if unicode == "utf-8" else [unicode]
    matches = from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or (match.encoding == "cp1252" and _DAMAGED.search(data)):
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save the file as UTF-8."
        )
    text = str(match)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\ufeff", "").rstrip("\x1a")

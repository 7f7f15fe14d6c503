"""Users' text in a picture. It is drawn as it is written, and never runs off the edge."""

import shutil
import subprocess
from bisect import bisect_right
from functools import lru_cache
from pathlib import Path

import matplotlib as mpl
from matplotlib import font_manager
from PIL import ImageFont

from mmvqa.messages import printable

_DEFAULT_FONT = str(Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@lru_cache(256)
def _font_with(characters: str) -> str:
    """Ask fontconfig for an installed font that has these characters."""
    if not shutil.which("fc-match"):
        return _DEFAULT_FONT
    pattern = "sans:scalable=true:charset=" + " ".join(f"{ord(c):x}" for c in characters)
    found = subprocess.run(
        ["fc-match", "--format=%{file}", pattern], capture_output=True, text=True
    )
    return found.stdout or _DEFAULT_FONT


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """Return DejaVu Sans or, for a script that it lacks, the installed font that fits best."""
    default = font_manager.get_font(_DEFAULT_FONT)
    fits = all(default.get_char_index(ord(character)) for character in text)
    try:
        return ImageFont.truetype(
            _DEFAULT_FONT if fits else _font_with("".join(sorted(set(text)))), size
        )
    except OSError:  # A font of bitmaps has a few sizes only.
        return ImageFont.truetype(_DEFAULT_FONT, size)


def one_line(text: str, limit: int = 600) -> str:
    """Return the text with single spaces between its words, and control characters spelled out."""
    return printable(" ".join(text.split()), limit)


def wrap(line: str, font: ImageFont.FreeTypeFont, width: int, most: int) -> list[str]:
    """Break a line into at most ``most`` that fit the width. An ellipsis marks a cut."""
    lines: list[str] = []
    while font.getlength(line) > width:
        ends = range(2, len(line))
        fitting = 1 + bisect_right(
            ends, float(width), key=lambda end: font.getlength(line[:end] + "…")
        )
        if len(lines) == most - 1:
            return [*lines, line[:fitting] + "…"]
        cut = line.rfind(" ", fitting // 2, fitting + 1) + 1 or fitting
        lines.append(line[:cut].rstrip())
        line = line[cut:]
    return [*lines, line]

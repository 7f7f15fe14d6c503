"""Users' text in a picture. It is drawn as it is written, and never runs off the edge."""

from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from PIL import ImageFont

from mmvqa.messages import printable

_DEFAULT_FONT = str(Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@cache
def _installed_fonts() -> list[str]:
    return sorted(font_manager.findSystemFonts())


@cache
def _characters(font: str) -> np.ndarray:
    try:
        return np.fromiter(font_manager.get_font(font).get_charmap(), np.uint32)
    except (OSError, RuntimeError):
        return np.zeros(0, np.uint32)


def _lacks(font: str, text: str) -> int:
    return int(np.isin(list(map(ord, text)), _characters(font), invert=True).sum())


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """Return DejaVu Sans or, for a script that it lacks, the installed font that fits best."""
    best = _DEFAULT_FONT
    if _lacks(best, text):
        best = min([best, *_installed_fonts()], key=lambda font: _lacks(font, text))
    try:
        return ImageFont.truetype(best, size)
    except OSError:  # A font of bitmaps has a few sizes only.
        return ImageFont.truetype(_DEFAULT_FONT, size)


def one_line(text: str, limit: int = 600) -> str:
    """Return the text with single spaces between its words, and control characters spelled out."""
    return printable(" ".join(text.split()), limit)


def wrap(line: str, font: ImageFont.FreeTypeFont, width: int, most: int) -> list[str]:
    """Break a line into at most ``most`` that fit the width. An ellipsis marks a cut."""
    lines: list[str] = []
    while font.getlength(line) > width:
        fitting, too_many = 1, len(line)
        while too_many - fitting > 1:
            middle = (fitting + too_many) // 2
            if font.getlength(line[:middle] + "…") <= width:
                fitting = middle
            else:
                too_many = middle
        if len(lines) == most - 1:
            return [*lines, line[:fitting] + "…"]
        cut = line.rfind(" ", fitting // 2, fitting + 1) + 1 or fitting
        lines.append(line[:cut].rstrip())
        line = line[cut:]
    return [*lines, line]

"""Showing users' text in messages."""

import unicodedata
from collections.abc import Iterable

# Persian words and emoji are spelled with these.
_JOINERS = "\u200c\u200d"


def _is_text(character: str) -> bool:
    """Python counts no space as printable but ASCII's."""
    return (
        character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"
    )


def printable(text: object, limit: int = 200) -> str:
    """Return text that a terminal only displays: control characters are spelled out."""
    whole = str(text)
    shown = "".join(c if _is_text(c) else ascii(c)[1:-1] for c in whole[:limit])
    return shown + "..." * (len(whole) > limit)


def quoted(value: object) -> str:
    """Return a user's value as messages show it."""
    return f'"{printable(value, 60)}"'


def listing(entries: Iterable[object], limit: int = 20) -> str:
    """Return an indented list, one entry to a line, that counts those past ``limit``."""
    items = list(entries)
    lines = [f"  {item}" for item in items[:limit]]
    if len(items) > limit:
        lines.append(f"  ... and {len(items) - limit} more")
    return "\n".join(lines)


def clock(seconds: float) -> str:
    """Return a time as a player shows it, with any tenths: 0:04, 1:20.5 or 1:02:03."""
    whole, tenths = divmod(round(max(seconds, 0) * 10), 10)
    hours, minutes = divmod(whole // 60, 60)
    text = f"{hours}:{minutes:02d}" if hours else str(minutes)
    return f"{text}:{whole % 60:02d}" + f".{tenths}" * bool(tenths)


def clock_span(start: float, end: float) -> str:
    return f"{clock(start)} to {clock(end)}"

"""Showing users' text in messages."""

from collections.abc import Iterable


def printable(text: object, limit: int = 200) -> str:
    """Return text that a terminal only displays: control characters are spelled out."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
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

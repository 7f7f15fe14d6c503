"""Parsing JSON and JSON Lines within the stated limits."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.text import MAX_ROW_CHARACTERS, TOO_LONG, decode, read_bytes
from mmvqa.messages import quoted

MAX_NESTING = 16
_TOO_DEEP = f"lists and objects nest deeper than the limit of {MAX_NESTING} levels. Flatten them."


@dataclass(slots=True)
class JsonLines:
    """The values of a JSON Lines file, and the line that each is on."""

    values: list[Any]
    lines: list[int]


class _RepeatedKeyError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise _RepeatedKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def read_json(path: Path) -> Any:
    """Return a file's one JSON value, or ``JsonLines``."""
    return parse_json(decode(read_bytes(path), path), path)


def parse_json(text: str, path: Path) -> Any:
    """Return the text's one JSON value, or ``JsonLines`` if more values follow the first."""
    value, end = _parse(text, len(text) - len(text.lstrip()), path, None)
    if not text[end:].strip():
        if not _is_flat(value, text) and _too_deep(value):
            items = value if isinstance(value, list) else []
            number = next((n for n, item in enumerate(items, 1) if _too_deep([item])), None)
            raise UserError(f"{path}{f', item {number}' if number else ''}: {_TOO_DEEP}")
        return value
    if "\n" in text[:end].strip():
        line = text.count("\n", 0, len(text) - len(text[end:].lstrip())) + 1
        raise UserError(
            f"{path}, line {line}: more text follows the JSON value. "
            "Put the items in one list, or write each on a single line."
        )
    return _parse_lines(text, path)


def _parse_lines(text: str, path: Path) -> JsonLines:
    result = JsonLines([], [])
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line:
            continue
        if len(line) > MAX_ROW_CHARACTERS:
            raise UserError(f"{path}, line {number}: the line {TOO_LONG}")
        value, end = _parse(line, 0, path, number)
        if line[end:] not in ("", ","):
            raise UserError(f"{path}, line {number}: write one JSON object to a line.")
        if line.count("[") + line.count("{") > MAX_NESTING and _too_deep(value):
            raise UserError(f"{path}, line {number}: {_TOO_DEEP}")
        result.values.append(value)
        result.lines.append(number)
    return result


def _parse(text: str, start: int, path: Path, line: int | None) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        line = line or error.lineno
        problem = f"invalid JSON at column {error.colno} ({error.msg}). Fix the syntax there."
    except _RepeatedKeyError as error:
        problem = f"the key {quoted(error)} appears twice in one object. Keep one."
    except RecursionError:
        problem = _TOO_DEEP
    except ValueError:
        problem = "a number has too many digits. Put it in quotes."
    raise UserError(f"{path}{f', line {line}' if line else ''}: {problem}")


def _is_flat(value: Any, text: str) -> bool:
    """Say whether a list and its objects account for all the brackets, as in most tables."""
    objects = list(map(type, value)).count(dict) if isinstance(value, list) else 0
    return text.count("[") + text.count("{") == objects + 1


def _too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is list or type(child) is dict
        ]
        if not level:
            return False
    return True

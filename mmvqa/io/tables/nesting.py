"""Rows that a JSON file keeps inside other lists and objects."""

from collections.abc import Iterator, Sequence
from typing import Any

Row = dict[str, Any]

Nesting = Sequence[str]
"""The steps from the top of a document down to its rows.

``"*"`` enters each item of a list. ``"{name}"`` enters each value of an object, whose key becomes
the column ``name``. ``"=name"``, as the last step, takes a single value as that column, and
``"=name|other"`` also a list as the column ``other``. ``"<turns>"`` makes a row of each exchange of
a conversation. Any other step enters that key: the single values beside it become columns, and
so does ``in <key>``.
"""

_PLACEHOLDERS = ("<video>", "<image>")


class _OtherShapeError(Exception):
    pass


def _expect(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise _OtherShapeError
    return value


def _exchanges(turns: list[Any]) -> list[Row]:
    rows: list[Row] = []
    for turn in turns:
        speaker = _expect(turn, dict).get("from", turn.get("role"))
        text = _expect(turn.get("value", turn.get("content")), str)
        if speaker in ("human", "user"):
            for placeholder in _PLACEHOLDERS:
                text = text.replace(placeholder, "")
            rows.append({"question": text})
        elif speaker in ("gpt", "assistant") and rows and "answer" not in rows[-1]:
            rows[-1]["answer"] = text
        elif speaker != "system":
            raise _OtherShapeError
    return rows


def _descend(value: Any, steps: Nesting, above: Row) -> Iterator[Row]:
    if not steps:
        yield above | _expect(value, dict)
        return
    step, rest = steps[0], steps[1:]
    if step == "*":
        for item in _expect(value, list):
            yield from _descend(item, rest, above)
    elif step == "<turns>":
        yield from (above | row for row in _exchanges(_expect(value, list)))
    elif step.startswith("{"):
        for key, item in _expect(value, dict).items():
            yield from _descend(item, rest, above | {step[1:-1]: key})
    elif step.startswith("="):
        single, _, listed = step[1:].partition("|")
        is_list = isinstance(value, list)
        if isinstance(value, dict) or (is_list and (not listed or dict in map(type, value))):
            raise _OtherShapeError
        yield above | {listed if is_list else single: value}
    elif _expect(value, dict).get(step) is not None:  # A video may have no questions of a kind.
        beside = {key: cell for key, cell in value.items() if not isinstance(cell, list | dict)}
        yield from _descend(value[step], rest, above | beside | {f"in {step}": True})


def unnest(document: Any, nesting: Nesting) -> list[tuple[int, Row]]:
    """Return each row and the place of its top-level item, or nothing if the shape is another."""
    if nesting[0] == "*":  # A JSON Lines file of one line is a single object.
        items, steps = document if isinstance(document, list) else [document], nesting[1:]
        if not (items and isinstance(items[0], dict) and steps[0] in items[0]):
            return []
    elif isinstance(document, dict):
        items, steps = [{key: value} for key, value in document.items()], nesting
    else:
        return []
    try:
        return [(n, row) for n, item in enumerate(items) for row in _descend(item, steps, {})]
    except _OtherShapeError:
        return []

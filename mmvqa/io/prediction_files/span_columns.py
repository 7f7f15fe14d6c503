"""Which columns of a file of predictions hold its spans."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mmvqa.errors import UserError
from mmvqa.io.tables.table import Table, column_key
from mmvqa.messages import quoted

# These see a column's key. That of a start stands for it and the matching end.
_SPAN = r"(?:span|window|moment|segment|timestamp|interval|start(?:time)?)"
_PREDICTED = re.compile(rf"pred(?:icted|iction)?(?:relevant|evidence|temporal|time)?{_SPAN}s?")
_ASKED = re.compile(r"evidencestart(\d*)")
# Columns with such names are as often a copy of the true spans, or the part that was shown.
_POSSIBLE = re.compile(rf".*(?:{_SPAN}|evidence|grounding).*")
_OTHERS = re.compile(r"(?:gt|true|gold|groundtruth|target).*|window(?:start|end)?")
_PLAIN = ("span", "moments")


@dataclass(frozen=True)
class SpanColumns:
    """The keys of the columns with the predicted spans.

    Attributes:
        best: One column, whose cells are a span or several, or those of a start and an end.
        ranked: A further column, of all the moments.
        is_named: Whether the user named them.
    """

    best: Sequence[str]
    ranked: str | None = None
    is_named: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether they are found by a dump's names, which annotations may have too."""
        return not self.is_named and self.best[0] in _PLAIN


def _groups(keys: Iterable[str], pattern: re.Pattern[str]) -> list[tuple[str, ...]]:
    """Return the keys that fit. A start comes with its end, or not at all."""
    keys = sorted(keys)
    ends = {key.replace("start", "end"): key for key in keys if "start" in key}
    single = [(key,) for key in keys if "start" not in key and key not in ends]
    pairs = [(start, end) for end, start in ends.items() if end in keys]
    return [group for group in (*single, *pairs) if pattern.fullmatch(group[0])]


def possible_spans(keys: Iterable[str]) -> list[tuple[str, ...]]:
    """Return the columns, or pairs of them, whose names do not say whose spans they hold."""
    return [group for group in _groups(keys, _POSSIBLE) if not _OTHERS.fullmatch(group[0])]


def _alone(keys: set[str], content: set[str]) -> list[tuple[str, ...]]:
    """Return such columns if the file has only ids besides, and so is no annotation file."""
    groups = possible_spans(content) if content < keys else []
    return [group for group in groups if content - {"score", "confidence"} == {*group}]


def holds_spans(keys: set[str], content: set[str], named: str | None) -> bool:
    """Say whether a row is the header of spans. ``content`` is its keys but for the ids."""
    if named and (column_key(named) in keys or keys >= set(map(column_key, named.split(",")))):
        return True
    found = _groups(keys, _PREDICTED) or _groups(keys, _ASKED) or _alone(keys, content)
    return len(keys) > 1 and (bool(found) or not keys.isdisjoint(_PLAIN))


def numbers_of(table: Table) -> list[str]:
    """Return the number that ends the names of each set of columns from ``ask``, or ``""``."""
    return [start.removeprefix("evidencestart") for start, _ in _groups(table.keys(), _ASKED)]


def names_of(table: Table, keys: Sequence[str]) -> str:
    """Return columns as ``--span-column`` takes them."""
    return ",".join(map(table.name, keys))


def _named(table: Table, named: str) -> list[str]:
    keys = [table.key_of(named)]
    if keys == [None] and named.count(",") == 1:
        keys = [table.key_of(name.strip()) for name in named.split(",")]
    return [] if None in keys else list(filter(None, keys))


def find_spans(
    table: Table, content: set[str], answer: str | None, named: str | None
) -> SpanColumns | None:
    """Return the spans that go with the column ``answer``, if there are any."""
    if named and (chosen := _named(table, named)):
        return SpanColumns(chosen, is_named=True)
    numbers, column = numbers_of(table), column_key(table.name(answer)) if answer else ""
    if answer:  # Those of another run of `ask` are another model's.
        same_run = [n for n in numbers if column in (f"prediction{n}", f"reply{n}")]
        numbers = same_run or [n for n in numbers if not table.first(f"prediction{n}")]
    groups: Sequence[tuple[str, ...]] = [(f"evidencestart{n}", f"evidenceend{n}") for n in numbers]
    if len(groups) == 1:
        # Columns before the added ones are the annotations' own.
        order, ranked = list(map(column_key, table.header.values())), f"moments{numbers[0]}"
        is_added = ranked in order[order.index(groups[0][0]) :]
        return SpanColumns(groups[0], ranked if is_added else None)
    groups = groups or _groups(content - {column}, _PREDICTED)
    if len(groups) > 1:
        names = " or ".join(quoted(names_of(table, group)) for group in groups)
        raise UserError(
            f"{table.path}: the predicted spans could be in {names}. "
            "Say which with --span-column NAME."
        )
    if not groups and (key := table.first(*_PLAIN)):
        return SpanColumns([key], table.first("moments"))
    groups = groups or _alone(table.keys(), content)
    return SpanColumns(groups[0]) if groups else None

"""A file's rows, read a column at a time."""

import datetime
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from mmvqa.errors import UserError
from mmvqa.io.text import MAX_ROW_CHARACTERS, TOO_LONG
from mmvqa.messages import quoted

MAX_TITLE_ROWS = 50

T = TypeVar("T")

# Says whether a row with these column keys is the header.
HeaderTest = Callable[[set[str]], bool]

_NOT_IN_KEY = re.compile(r"[(\[](?:s|secs?|seconds)[)\]]|[\W_]")
_WHOLE = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,\s]\d{3})+)(?:[.,]00?)?")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?E\+(\d{1,3})", re.IGNORECASE)


def column_key(name: object) -> str:
    """Return the form in which column names are compared: ``Video ID`` is ``videoid``."""
    return _NOT_IN_KEY.sub("", str(name).casefold())


def cell_text(cell: Any) -> str:
    """Return a cell as text without outer spaces. Whole numbers have no decimals."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, int):  # a bool too
        return str(cell).lower()
    if cell is None or cell != cell:  # pandas writes an empty cell as NaN
        return ""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else f"{cell:.15g}"
    if isinstance(cell, datetime.timedelta):
        return cell_text(cell.total_seconds())
    if isinstance(cell, list | dict):
        raise TypeError("not a single value")
    return str(cell)


def _cell(row: Any, place: Any) -> Any:
    if isinstance(place, int):
        return row[place] if place < len(row) else None
    return row.get(place)


@dataclass
class Table:
    """Rows of cells under named columns.

    Attributes:
        path: The file, for messages.
        header: Each column's name as written, by its position in a row or its key in an object.
        rows: Lists or objects of cells.
        numbers: Where each row is in the file, counted from 1.
        unit: What ``numbers`` count: lines, rows or items.
        used: The keys of the columns that have been read.
        positions: Each row's index before some were left out, if any were.
    """

    path: Path
    header: dict[Any, str]
    rows: Sequence[Any]
    numbers: Sequence[int]
    unit: str
    used: set[str] = field(default_factory=set)
    positions: Sequence[int] | None = None

    def __post_init__(self) -> None:
        self._places: dict[str, list[Any]] = {}
        self._ids: dict[str, list[str]] = {}
        for place, name in self.header.items():
            if key := column_key(name):
                self._places.setdefault(key, []).append(place)

    def __len__(self) -> int:
        return len(self.rows)

    def keys(self) -> set[str]:
        """Return the columns' keys."""
        return set(self._places)

    def first(self, *keys: str) -> str | None:
        """Return the first of ``keys`` that is a column."""
        return next((key for key in keys if key in self._places), None)

    def key_of(self, name: str) -> str | None:
        """Return the key of the column with this name, if there is one.

        Of ``video_id`` and ``videoID``, the one that is spelled as asked gets a key of its own.
        """
        if (exact_key := f"={name}") in self._places:
            return exact_key
        places = self._places.get(key := column_key(name), [])
        exact = [place for place in places if self.header[place].strip() == name]
        if 0 < len(exact) < len(places):
            self._ids.pop(key, None)
            others = [place for place in places if place not in exact]
            self._places |= {exact_key: exact, key: others}
            return exact_key
        return key if places else None

    def spellings(self, key: str) -> list[str]:
        """Return the different names of the columns that have this key."""
        return list(dict.fromkeys(self.header[place].strip() for place in self._places[key]))

    def name(self, key: str) -> str:
        """Return a column's name as the file spells it."""
        return self.header[self._places[key][0]].strip()

    def unused(self) -> list[str]:
        """Return the names of the columns that nothing has read."""
        return [self.name(key) for key in self._places if key not in self.used]

    def is_blank(self, key: str) -> bool:
        """Say whether a column has no filled cell."""
        return all(
            _cell(row, place) in (None, "", []) for place in self._places[key] for row in self.rows
        )

    def where(self, row: int) -> str:
        """Return the place of ``rows[row]`` in the file, such as ``line 7``."""
        return f"{self.unit} {self.numbers[row]}"

    def error(self, row: int, problem: str) -> UserError:
        """Return an error that names the file and the row."""
        return UserError(f"{self.path}, {self.where(row)}: {problem}")

    def bad_row(self, row: int, problem: str) -> "BadRowsError":
        """Return the same for a fault of this row alone, which leaves the others readable."""
        return BadRowsError(self, {row: problem})

    def each(self, read: Callable[[int, Any], T], cells: Iterable[Any]) -> list[T]:
        """Return ``read(row, cell)`` for every row, or raise one error for all the bad ones."""
        values, problems = [], dict[int, str]()
        for row, cell in enumerate(cells):
            try:
                values.append(read(row, cell))
            except BadRowsError as error:
                problems |= error.problems
        if problems:
            raise BadRowsError(self, problems)
        return values

    def without(self, dropped: Container[int]) -> "Table":
        """Return the other rows, without the keys that only the dropped ones had."""
        kept = [row for row in range(len(self)) if row not in dropped]
        rows, header = [self.rows[row] for row in kept], self.header
        if rows and isinstance(rows[0], dict):
            keys = set().union(*rows)
            header = {key: name for key, name in header.items() if key in keys}
        positions = [self.positions[row] for row in kept] if self.positions else kept
        numbers = [self.numbers[row] for row in kept]
        return Table(self.path, header, rows, numbers, self.unit, positions=positions)

    def cells(self, key: str) -> list[Any]:
        """Return a column's cells as the file has them. A cell that a row lacks is ``None``."""
        self.used.add(key)
        cells, *twins = (self._cells_at(place) for place in self._places[key])
        for twin in twins:
            for row, cell in enumerate(twin):
                if cells[row] in (None, ""):
                    cells[row] = cell
                elif cell not in (None, "", cells[row]):
                    name = " and ".join(map(quoted, self.spellings(key)))
                    raise self.error(row, f"two columns named {name} disagree. Rename one.")
        return cells

    def written(self, name: str) -> list[str]:
        """Return the first column of exactly this name as text, without counting it as read."""
        place = next(place for place, title in self.header.items() if title.strip() == name)
        return [str(c) if type(c) in (list, dict) else cell_text(c) for c in self._cells_at(place)]

    def grid(self) -> list[Sequence[Any]]:
        """Return the header and then each row, all of one length, as the file has them."""
        return [list(self.header.values()), *zip(*map(self._cells_at, self.header), strict=True)]

    def texts(self, key: str, cells: list[Any] | None = None) -> list[str]:
        """Return a column, or ``cells`` in its place, as text. An empty cell is ``""``."""
        cells = self.cells(key) if cells is None else cells
        try:
            texts = list(map(str.strip, cells))
        except TypeError:
            texts = self._mixed_texts(key, cells)
        if len(longest := max(texts, key=len, default="")) > MAX_ROW_CHARACTERS:
            raise self.error(texts.index(longest), f"{quoted(self.name(key))} {TOO_LONG}")
        return texts

    def _mixed_texts(self, key: str, cells: list[Any]) -> list[str]:
        try:
            return list(map(str if set(map(type, cells)) == {int} else cell_text, cells))
        except TypeError:
            rows = (row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
            problem = f"{quoted(self.name(key))} holds a list or an object. Give a single value."
            raise BadRowsError(self, dict.fromkeys(rows, problem)) from None

    def filled(self, key: str, texts: list[str]) -> list[str]:
        """Return ``texts``, a column in which no cell may be empty."""
        if not all(texts):
            problem = f"{quoted(self.name(key))} is empty. Fill it in, or delete the row."
            raise BadRowsError(self, {row: problem for row, text in enumerate(texts) if not text})
        return texts

    def ids(self, key: str) -> list[str]:
        """Return a column of names. If all are whole numbers, they lose their formatting."""
        self.used.add(key)
        if key not in self._ids:
            self._ids[key] = self._read_ids(key)
        return self._ids[key]

    def _read_ids(self, key: str) -> list[str]:
        texts = self.filled(key, self.texts(key))
        joined = "".join(texts)
        if joined.isalnum():
            return texts
        if "+" in joined:
            texts = [self._unrounded(key, row, text) for row, text in enumerate(texts)]
        plain = []
        for text in texts:
            if not (match := _WHOLE.fullmatch(text)):
                return texts
            plain.append("".join(match[1].replace(",", " ").split()))
        return plain

    def _unrounded(self, key: str, row: int, text: str) -> str:
        if not (match := _SCIENTIFIC.fullmatch(text)):
            return text
        first, rest, exponent = match.groups("")
        if len(rest) != int(exponent):
            raise self.error(
                row,
                f"{quoted(self.name(key))} is {quoted(text)}: a spreadsheet has rounded it. "
                "Format the column as text and enter the values again.",
            )
        return first + rest

    def _cells_at(self, place: Any) -> list[Any]:
        with suppress(LookupError):
            return list(map(itemgetter(place), self.rows))
        return [_cell(row, place) for row in self.rows]


class BadRowsError(UserError):
    """Some rows cannot be read. ``problems`` has each one's, and the message is the first."""

    def __init__(self, table: Table, problems: Mapping[int, str]) -> None:
        super().__init__(*table.error(*next(iter(problems.items()))).args)
        self.table, self.problems = table, problems

    def __reduce__(self) -> tuple[Any, ...]:
        return UserError, self.args


class NoHeaderError(Exception):
    """No row passes the header test. ``names`` are the cells of the likeliest row."""

    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        filled = ([text for cell in row if (text := cell_text(cell))] for row in rows)
        self.names: list[str] = max(filled, key=len, default=[])

"""Rows that cannot be read: all are listed at once, or left out and counted."""

import warnings
from collections.abc import Callable, Iterable
from itertools import groupby
from types import TracebackType
from typing import Self, TypeVar

from mmvqa.errors import UserError
from mmvqa.io.tables.table import BadRowsError, Table
from mmvqa.messages import listing

T = TypeVar("T")

_FLAG = "--skip-bad-rows (in a config, ann_options=dict(skip_bad_rows=True))"
_MOST_RUNS, _MOST_PROBLEMS = 100, 50


def _runs(numbers: Iterable[int]) -> str:
    """Write 2, 5, 6, 7 as "2, 5-7"."""
    groups = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    texts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ", ".join(texts[:_MOST_RUNS]) + ", ..." * (len(texts) > _MOST_RUNS)


class BadRows:
    """Collects a table's bad rows while it is read, and at the end refuses or warns of them.

    Attributes:
        count: How many there are.
    """

    def __init__(self, table: Table, skip: bool) -> None:
        self._path, self._unit, self._total = table.path, table.unit, len(table)
        self._skip, self.count = skip, 0
        self._numbers: dict[str, list[int]] = {}

    def around(self, table: Table, read: Callable[[Table], T]) -> T:
        """Return what ``read`` makes of the rows that it can read."""
        while True:
            try:
                return read(table)
            except BadRowsError as error:
                for row, problem in error.problems.items():
                    self._numbers.setdefault(problem, []).append(table.numbers[row])
                self.count += len(error.problems)
                if not len(table := table.without(error.problems)):
                    self._skip = False
                    raise

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self.count or not isinstance(error, UserError | None):
            return
        if not self._skip:
            raise UserError(self._refusal()) from None
        if error is None:
            places = self._places([number for found in self._numbers.values() for number in found])
            warnings.warn(
                f"{self._path}: {self.count:,} of {self._total:,} rows cannot be read, and are "
                f"left out of every figure: {places}.",
                stacklevel=2,
            )

    def _places(self, numbers: list[int]) -> str:
        return f"{self._unit}{'s' * (len(set(numbers)) > 1)} {_runs(numbers)}"

    def _lines(self) -> list[str]:
        ordered = sorted(self._numbers.items(), key=lambda item: item[1][0])
        return [f"{self._places(numbers)}: {problem}" for problem, numbers in ordered]

    def _refusal(self) -> str:
        lines, them = self._lines(), "them" if self.count > 1 else "it"
        advice = f" To leave {them} out, add {_FLAG}." * (self.count < self._total)
        if self.count == 1:
            return f"{self._path}, {lines[0]}{advice}"
        return (
            f"{self._path}: {self.count:,} of {self._total:,} rows cannot be read.{advice}\n"
            + listing(lines, _MOST_PROBLEMS)
        )

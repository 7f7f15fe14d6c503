"""The settings that settle what a file leaves open."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.catalog import layout_names
from mmvqa.io.annotations.layouts import ANSWER_FORMS, USUAL_COLUMNS
from mmvqa.messages import printable

DECIMAL_MARKS = ("point", "comma")


@dataclass(frozen=True)
class Settings:
    """How to read a file.

    Attributes:
        answer_as: How a multiple-choice answer names its option: by its ``text``, by ``letter``,
            or by a number that counts ``from0`` or ``from1``.
        answer_file: The file with the answers, for a layout that keeps them apart.
        columns: The file's own name for each field whose column is not recognised, or ``""`` for
            a field that it lacks. Options and answers may have several, separated by commas.
        decimal: Whether times have a decimal ``point`` or ``comma``.
        layout: The name of a layout, in place of the one that is recognised.
        sheet: The sheet to read from a workbook.
        skip_bad_rows: Whether to leave out the rows that cannot be read, and warn of them.
    """

    answer_as: str | None = None
    answer_file: str | Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    layout: str | None = None
    sheet: str | None = None
    skip_bad_rows: bool = False

    def naming(self, **columns: str) -> "Settings":
        """Return the settings with a column for some more fields."""
        return replace(self, columns={**self.columns, **columns})

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Settings":
        """Return the settings in ``given``, in which ``None`` means unset."""
        for name in given:
            _check("An annotation setting", name, tuple(f.name for f in fields(cls)))
        settings = cls(**{name: value for name, value in given.items() if value is not None})
        if not isinstance(settings.columns, Mapping):
            raise UserError('The setting columns must be a dict, such as dict(video="clip").')
        for name in settings.columns:
            _check("A field in the setting columns", name, tuple(USUAL_COLUMNS))
        _check("The setting answer_as", settings.answer_as, ANSWER_FORMS)
        _check("The setting layout", settings.layout, layout_names())
        _check("The setting decimal", settings.decimal, DECIMAL_MARKS)
        if not isinstance(settings.skip_bad_rows, bool):
            raise UserError("The setting skip_bad_rows must be True or False.")
        return settings


def _check(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise UserError(f"{what} must be one of {', '.join(choices)}, not {value!r}.")


def how_to_set(name: str, value: str) -> str:
    """Return a setting as it is written on the command line and in a config."""
    flag = f"--{name.replace('_', '-')} {value}"
    return f'{flag} (in a config, ann_options=dict({name}="{value}"))'


def how_to_name_column(name: str, column: str = "NAME") -> str:
    """Return the setting that says which column holds a field."""
    column = printable(column)
    flag = shlex.quote(f"{name}={column}")
    return f'--column {flag} (in a config, ann_options=dict(columns=dict({name}="{column}")))'

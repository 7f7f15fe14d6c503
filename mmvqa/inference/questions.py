"""What a user asks, checked and turned into records."""

import math
import os
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

from mmvqa.errors import UserError
from mmvqa.inference.text_notes import BLIND_TO_ORDER, asks_blindly_of_order
from mmvqa.io.records import Record, Span
from mmvqa.io.text import MAX_ROW_CHARACTERS, TOO_LONG
from mmvqa.messages import listing, printable, quoted
from mmvqa.models.pretrained.reader import Reader, check_question

Video = str | int | os.PathLike[str]
Options = Sequence[str] | Sequence[Sequence[str]]


def checked_text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise UserError(f"{what} must be text, not {type(value).__name__}.")
    if not value.strip():
        raise UserError(f"{what} is empty.")
    if len(value) > MAX_ROW_CHARACTERS:
        raise UserError(f"{what} {TOO_LONG}")
    try:
        value.encode()
    except UnicodeEncodeError:  # Python keeps a command line's stray bytes as lone surrogates.
        raise UserError(f"{what}, {quoted(value)}, is not UTF-8 text.") from None
    return value.strip()


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _options(
    given: Any, of: str, multiple_choice: bool | None, from_file: bool
) -> tuple[str, ...] | None:
    if given is not None and not _is_list(given):
        raise UserError(f"The options{of} must be a list of texts.")
    if multiple_choice is None and not given:
        return None
    if multiple_choice is False:
        if given:
            raise UserError("This model answers from its own vocabulary. Leave out the options.")
        return None
    if from_file and any(given or ()):
        return tuple(given)
    if len(given or ()) < 2:
        why = "This model is multiple-choice. " * bool(multiple_choice)
        raise UserError(f"{why}Give two or more options{of}.")
    return tuple(checked_text(option, f"Option {n}{of}") for n, option in enumerate(given, 1))


def _window(given: Any) -> Span | None:
    if given is None:
        return None
    if not (_is_list(given) and len(given) == 2 and all(isinstance(t, Real) for t in given)):
        raise UserError("A window must be two numbers: its start and its end, in seconds.")
    if not -math.inf < given[0] <= given[1] < math.inf:
        raise UserError(f"A window cannot run from {given[0]:g} to {given[1]:g} s.")
    return float(given[0]), float(given[1])


def check_questions(reader: Reader | None, records: Sequence[Record]) -> None:
    """Refuse, before any is answered, all the questions that a model cannot read."""
    faults = []
    for record in records:
        try:
            check_question(reader, record)
        except UserError as error:
            faults.append(f"{printable(record.id)}: {error}")
    if faults:
        raise UserError(f"The model cannot read these questions:\n{listing(faults)}")
    if count := sum(asks_blindly_of_order(reader, record) for record in records):
        warnings.warn(f"{count:,} questions are about order. {BLIND_TO_ORDER}", stacklevel=2)


def as_records(
    video: Video | Sequence[Video],
    question: str | Sequence[str],
    options: Options | None,
    multiple_choice: bool | None,
    window: Span | None = None,
    from_file: bool = False,
) -> list[Record]:
    """Pair the videos, questions and options. One of a kind goes with each of the others.

    A record's id is its place in the result, counted from 0. Options ``from_file`` are taken as
    testing takes them: there may be only one, and some may be empty.
    """
    given: dict[str, Any] = {"videos": video, "questions": question, "lists of options": options}
    lists = {name: value for name, value in given.items() if _is_list(value)}
    if "lists of options" in lists and not any(map(_is_list, options or ())):
        del lists["lists of options"]
    lengths = {len(value) for value in lists.values()} or {1}
    if len(lengths) > 1:
        counts = " and ".join(f"{len(value)} {name}" for name, value in lists.items())
        raise UserError(f"Cannot pair {counts}. Give lists of one length, or a single value.")
    count, records = lengths.pop(), []
    for row in range(count):
        name, text, choices = (lists[k][row] if k in lists else v for k, v in given.items())
        if not isinstance(name, str | int | os.PathLike):
            raise UserError(f"A video must be a path or an id, not {type(name).__name__}.")
        what, of = "The question", ""
        if count > 1:
            what, of = f"Question {row + 1}", f" of question {row + 1}"
        records.append(
            Record(
                id=str(row),
                video=os.fspath(name) if isinstance(name, os.PathLike) else str(name),
                question=checked_text(text, what),
                options=_options(choices, of, multiple_choice, from_file),
                window=_window(window),
            )
        )
    return records

"""From a table to records."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.answers import read_answers, resolve_choices
from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.joins import answers_beside, questions_beside, with_answers
from mmvqa.io.annotations.options import read_options
from mmvqa.io.annotations.recognition import (
    NoQuestionsError,
    Recognised,
    read_questions_table,
    recognise,
)
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.annotations.spans import add_spans_file, read_spans, read_windows
from mmvqa.io.records import Record, normalize_answer
from mmvqa.io.tables import collector_paused
from mmvqa.io.tables.table import Table
from mmvqa.messages import listing, quoted

_LETTER = re.compile(r"\(?[A-Fa-f][.)]?")


@dataclass
class AnnotationFile:
    """A file's records, and what was learnt while reading them.

    Attributes:
        path: The file.
        records: Its questions, in the file's order.
        layout: The name of the recognised layout.
        unused_columns: The columns that no field came from.
        duplicate_ids: For each id that several rows have, a line that names it and the rows.
        has_ids: Whether the ids are the file's own. Otherwise they follow the order of its rows.
        benchmark: The benchmark that the layout belongs to.
    """

    path: Path
    records: list[Record]
    layout: str
    unused_columns: list[str]
    duplicate_ids: list[str]
    has_ids: bool
    benchmark: Benchmark

    def checked(self) -> "AnnotationFile":
        """Return the file, unless it repeats an id."""
        if self.duplicate_ids:
            raise UserError(self.duplicates_message())
        return self

    def duplicates_message(self) -> str:
        """Return the error for ``duplicate_ids``."""
        return (
            f"{self.path} has duplicate ids. Give each question its own, or delete the id "
            f"column:\n{listing(self.duplicate_ids)}"
        )


def read_annotations(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> list[Record]:
    """Read the questions of a benchmark's file or of your own table.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, xlsx or Parquet file. Its content tells its layout.
        spans: A file of evidence spans, such as NExT-GQA's ``gsub_val.json``.
        **settings: ``answer_as``, ``answer_file``, ``columns``, ``decimal``, ``layout`` and
            ``sheet``, for a file that is ambiguous without them. Its error names the one it needs.

    Raises:
        UserError: If a row cannot be read, or two rows have the same id.
    """
    return read_annotation_file(path, spans=spans, **settings).checked().records


def read_annotation_file(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> AnnotationFile:
    """Like ``read_annotations``, but report repeated ids instead of refusing them."""
    return read_with_table(path, spans=spans, **settings)[0]


def read_with_table(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> tuple[AnnotationFile, Table]:
    """Also return the table, which has a row for each record."""
    with collector_paused():
        found = _open(Path(path), Settings.checked(settings))
        table, layout = found.columns.table, found.columns.layout
        records, has_ids = _records(found)
        if spans is not None:
            add_spans_file(records, Path(spans))
        duplicates = _duplicate_ids(table, records)
        read = table.path, records, layout.name, table.unused(), duplicates, has_ids
        file = AnnotationFile(*read, Benchmark(layout.name))
        return file, table


def files_read(path: Path, settings: Mapping[str, Any]) -> list[Path]:
    """Return an annotation file, and the others that reading it may take."""
    named = settings.get("spans"), settings.get("answer_file")
    files = path, *named, questions_beside(path), answers_beside(path)
    return [Path(file) for file in files if file]


def _open(path: Path, settings: Settings) -> Recognised:
    """Read the table, with the answers of a second file if its layout keeps them there."""
    answers = Path(settings.answer_file) if settings.answer_file else None
    try:
        table = read_questions_table(path, settings)
    except NoQuestionsError:
        if (questions := questions_beside(path)) is None:
            raise
        table, answers = read_questions_table(questions, settings), path
    found = recognise(table, settings)
    join = found.columns.layout.join
    if answers is not None and (join is None or table.first("answer")):
        raise UserError(f"{table.path} takes no answers from a second file, such as {answers}.")
    if not join or found.columns.is_absent("answer") or table.first("answer"):
        return found
    answers = answers or answers_beside(path, join)
    return recognise(with_answers(table, answers, join), settings) if answers else found


def _types(found: Recognised) -> list[str | None]:
    """Return each row's type. Those that differ only in case get their commonest spelling."""
    columns, table = found.columns, found.columns.table
    types = table.texts(key) if (key := columns.find("type")) else [""] * len(table)
    names = {} if "type" in columns.settings.columns else dict(columns.layout.types)
    if (usual := found.groups.get("type")) and "type" not in columns.settings.columns:
        types = [kind or other.lower() for kind, other in zip(types, usual, strict=True)]
    if not any(types) and "" not in names:
        return [None] * len(table)
    counts, spellings = Counter(types), dict[str, str]()
    for kind in sorted(counts, key=lambda kind: (-counts[kind], kind)):
        names.setdefault(kind, spellings.setdefault(normalize_answer(kind), kind))
    return [names[kind] or None for kind in types]


def _records(found: Recognised) -> tuple[list[Record], bool]:
    """Return the records, and whether the file gave them their ids."""
    columns, table = found.columns, found.columns.table
    columns.refuse_two_videos()
    video, question, id_ = map(columns.find, ("video", "question", "id"))
    assert video and question  # the header has both
    questions = table.filled(question, table.texts(question))
    videos = table.ids(video)
    videos = found.groups.get("video", videos)
    ids = table.ids(id_) if id_ and not table.is_blank(id_) else None
    if ids and columns.layout.ids_within_video:
        ids = [f"{video}_{id_}" for video, id_ in zip(videos, ids, strict=True)]
    types, answers = _types(found), read_answers(columns)
    spans, windows = read_spans(columns), read_windows(columns)
    options = read_options(columns, questions, answers)
    records = [
        Record(id_, video, question, answer or None, choices or None, None, kind, evidence)
        for id_, video, question, answer, choices, kind, evidence in zip(
            ids or _numbered(videos),
            videos,
            questions,
            answers,
            options.rows if options else repeat(None),
            types,
            spans or repeat(None),
            strict=False,
        )
    ]
    for record, window in zip(records, windows, strict=False):
        record.window = window
    if options:
        for row in options.numbered:
            records[row].numbered_options = True
        for row, index in options.chosen.items():
            records[row].answer, records[row].answer_index = options.rows[row][index], index
        resolve_choices(columns, records, options.counts_from_zero)
    unanswered = [row for row, record in enumerate(records) if record.answer is None]
    if len(unanswered) == len(records):
        columns.refuse_leftovers("answer")
    elif unanswered:
        raise table.error(
            unanswered[0],
            f"the answer is empty ({len(unanswered):,} of {len(records):,} are). "
            "Fill it in, or move the questions without answers to a file of their own.",
        )
    if options is None or options.in_columns:
        columns.refuse_leftovers("options")
    if options is None and not columns.is_absent("options") and _are_letters(answers):
        warnings.warn(
            f"Every answer in {table.path} is a letter, but no options were found, so its "
            "questions are read as open ones. Give the options a column.",
            stacklevel=2,
        )
    return records, ids is not None


def _are_letters(answers: list[str]) -> bool:
    return len(answers) > 1 and all(map(_LETTER.fullmatch, answers))


def _numbered(videos: list[str]) -> list[str]:
    """Make ids that survive edits to other videos' rows: ``{video}_0``, ``{video}_1``, ..."""
    seen: dict[str, int] = {}
    ids = []
    for video in videos:
        number = seen[video] = seen.get(video, -1) + 1
        ids.append(f"{video}_{number}")
    return ids


def _duplicate_ids(table: Table, records: list[Record]) -> list[str]:
    if len({record.id for record in records}) == len(records):
        return []
    counts = Counter(record.id for record in records)
    places: dict[str, list[int]] = {id_: [] for id_, count in counts.items() if count > 1}
    for number, record in zip(table.numbers, records, strict=True):
        if record.id in places:
            places[record.id].append(number)
    return [
        f"{quoted(id_)} in {table.unit}s {', '.join(map(str, numbers[:5]))}"
        + ", ..." * (len(numbers) > 5)
        for id_, numbers in places.items()
    ]

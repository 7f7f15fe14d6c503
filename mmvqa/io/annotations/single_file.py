"""From one file's table to records."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.answers import read_answers, resolve_choices
from mmvqa.io.annotations.bad_rows import BadRows
from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.catalog import owners
from mmvqa.io.annotations.columns import Columns
from mmvqa.io.annotations.joins import answers_beside, questions_beside, with_answers
from mmvqa.io.annotations.options import Options, read_options
from mmvqa.io.annotations.recognition import (
    NoQuestionsError,
    Recognised,
    read_questions_table,
    recognise,
)
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.annotations.spans import read_durations, read_spans, read_windows
from mmvqa.io.annotations.tasks import add_tasks
from mmvqa.io.annotations.times import as_time, to_seconds
from mmvqa.io.annotations.unsupported import refuse_unsupported_rows
from mmvqa.io.records import Record, normalize_answer
from mmvqa.io.tables.table import BadRowsError, Table, column_key
from mmvqa.messages import listing, quoted

_LETTER = re.compile(r"\(?[A-Fa-f][.)]?")
# These count only in a file with no usual answer column, and nothing else that looks like one.
_RARE_ANSWER_KEYS = ("gt", "ans")


@dataclass
class AnnotationFile:
    """The records of a file, or of a folder of task files, and what was learnt from reading it.

    Attributes:
        path: The file or the folder.
        records: Its questions, in the file's order.
        layout: The name of the recognised layout.
        unused_columns: The columns that no field came from.
        duplicate_ids: For each id that several rows have, a line that names it and the rows.
        has_ids: Whether the ids are the file's own. Otherwise they follow the order of its rows.
        benchmark: The benchmark that the layout belongs to.
        left_out: The number of bad rows that were left out.
        missing_tasks: The benchmark's tasks that it lacks, unless it is one task's file.
    """

    path: Path
    records: list[Record]
    layout: str
    unused_columns: list[str]
    duplicate_ids: list[str]
    has_ids: bool
    benchmark: Benchmark
    left_out: int = 0
    missing_tasks: list[str] = field(default_factory=list)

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


@dataclass
class ReadFile:
    """A file, its table, which has a row for each record, and the benchmarks that it may be of."""

    file: AnnotationFile
    table: Table
    owners: list[Benchmark]


def read_file(path: Path, given: Settings) -> ReadFile:
    """Read a file, with the answers of a second one if its layout keeps them there."""
    answers = Path(given.answer_file) if given.answer_file else None
    try:
        table, settings = read_questions_table(path, given)
    except NoQuestionsError:
        if (questions := questions_beside(path)) is None:
            raise
        (table, settings), answers = read_questions_table(questions, given), path

    def read(table: Table) -> ReadFile:
        again = found if table is found.columns.table else recognise(table, settings)
        return _read_rows(again, given)

    with BadRows(table, settings.skip_bad_rows) as bad:
        found = _joined(bad.around(table, partial(_recognised, settings)), answers)
        result = bad.around(found.columns.table, read)
    result.file.left_out = bad.count
    return result


def _recognised(settings: Settings, table: Table) -> Recognised:
    refuse_unsupported_rows(table, settings)
    return recognise(table, settings)


def _joined(found: Recognised, answers: Path | None) -> Recognised:
    table, join = found.columns.table, found.columns.layout.join
    if answers is not None and (join is None or table.first("answer")):
        raise UserError(f"{table.path} takes no answers from a second file, such as {answers}.")
    if not join or found.columns.is_absent("answer") or table.first("answer"):
        return found
    if answers := answers or answers_beside(table.path, join):
        return recognise(with_answers(table, answers, join), found.columns.settings)
    return found


def _read_rows(found: Recognised, given: Settings) -> ReadFile:
    columns, table = found.columns, found.columns.table
    records, has_ids, options = _records(found)
    if records[0].answer is None:
        names = columns.lookalikes("answer")
        if len(names) == 1 and column_key(names[0]) in _RARE_ANSWER_KEYS:
            return _read_rows(recognise(table, columns.settings.naming(answer=names[0])), given)
        columns.refuse_leftovers("answer")
    _check_options(columns, records, options)
    if idx := _idx(table, given):
        # Beside the usual names, it is only an alias: stored predictions have the ids made here.
        is_id = not has_ids and columns.settings.columns != given.columns
        for record, text in zip(records, idx, strict=True):
            record.id, record.aliases = text if is_id else record.id, {"idx": text}
        has_ids |= is_id
        table.used |= {"idx"} if is_id else set()
    for record, place in zip(records, table.positions or (), strict=False):
        record.aliases = {**(record.aliases or {}), "place": str(place)}
    _add_subtitles(columns, records)
    candidates = owners(columns.layout, given.layout)
    benchmark = add_tasks(found, records, candidates)
    read = table.path, records, columns.layout.name, table.unused(), _duplicate_ids(table, records)
    return ReadFile(AnnotationFile(*read, has_ids, benchmark), table, candidates)


def _idx(table: Table, given: Settings) -> list[str]:
    """Return the column ``idx``, if it is not read yet and tells every row from the others."""
    if not table.first("idx") or "idx" in table.used or "id" in given.columns:
        return []
    texts = table.written(table.name("idx"))
    return texts if all(texts) and len(set(texts)) == len(texts) else []


def _add_subtitles(columns: Columns, records: list[Record]) -> None:
    table = columns.table
    if not (key := columns.find("subtitle_file")):
        return
    for record, name in zip(records, table.texts(key), strict=True):
        record.subtitle_file = name or None

    def seconds(row: int, cell: object) -> float:
        try:
            return to_seconds(as_time(cell) or 0.0, columns.settings.decimal)
        except ValueError as error:
            raise table.bad_row(row, str(error)) from None

    if key := columns.find("subtitle_offset"):
        for record, offset in zip(records, table.each(seconds, table.cells(key)), strict=True):
            record.subtitle_offset = offset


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


def _records(found: Recognised) -> tuple[list[Record], bool, Options | None]:
    """Return the records, whether the file gave them their ids, and their options as read."""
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
    records = list(
        map(
            Record,
            ids or _numbered(videos),
            videos,
            questions,
            [answer or None for answer in answers],
            [choices or None for choices in options.rows] if options else repeat(None),
            repeat(None),
            types,
            spans or repeat(None),
        )
    )
    for record, window in zip(records, windows, strict=False):
        record.window = window
    for record, duration in zip(records, read_durations(columns), strict=False):
        record.duration = duration
    if options:
        for row in options.numbered:
            records[row].numbered_options = True
        for row, index in options.chosen.items():
            records[row].answer, records[row].answer_index = options.rows[row][index], index
        resolve_choices(columns, records, options.counts_from_zero)
    unanswered = [row for row, record in enumerate(records) if record.answer is None]
    if 0 < len(unanswered) < len(records):
        problem = (
            "the answer is empty. Fill it in, or move the questions without answers to a file of "
            "their own."
        )
        raise BadRowsError(table, dict.fromkeys(unanswered, problem))
    return records, ids is not None, options


def _check_options(columns: Columns, records: list[Record], options: Options | None) -> None:
    if options is None or options.in_columns:
        columns.refuse_leftovers("options")
    if options is None and not columns.is_absent("options") and _are_letters(records):
        warnings.warn(
            f"Every answer in {columns.table.path} is a letter, but no options were found, so its "
            "questions are read as open ones. Give the options a column.",
            stacklevel=2,
        )


def _are_letters(records: list[Record]) -> bool:
    return len(records) > 1 and all(_LETTER.fullmatch(record.answer or "") for record in records)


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

"""From a table to records."""

from collections import Counter
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.answers import read_answers, resolve_choices
from mmvqa.io.annotations.benchmarks import Labels, apply_conventions
from mmvqa.io.annotations.columns import find_column, read_questions_table
from mmvqa.io.annotations.options import read_options
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.annotations.spans import add_spans_file, read_spans
from mmvqa.io.records import Record
from mmvqa.io.tables import collector_paused
from mmvqa.io.tables.table import Table
from mmvqa.messages import listing, quoted


@dataclass
class AnnotationFile:
    """A file's records, and what was learnt while reading them.

    Attributes:
        path: The file.
        records: Its questions, in the file's order.
        layout: The name of the recognised layout.
        unused_columns: The columns that no field came from.
        duplicate_ids: For each id that several rows have, a line that names it and the rows.
    """

    path: Path
    records: list[Record]
    layout: str
    unused_columns: list[str]
    duplicate_ids: list[str]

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
        path: A CSV, TSV, JSON, JSON Lines or xlsx file. Its layout is told from its content.
        spans: A file of evidence spans, such as NExT-GQA's ``gsub_val.json``.
        **settings: ``answer_as``, ``columns``, ``decimal`` and ``sheet``, for a file that is
            ambiguous without them. The error for such a file names the one it needs.

    Raises:
        UserError: If a row cannot be read, or two rows have the same id.
    """
    file = read_annotation_file(path, spans=spans, **settings)
    if file.duplicate_ids:
        raise UserError(file.duplicates_message())
    return file.records


def read_annotation_file(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> AnnotationFile:
    """Like ``read_annotations``, but report repeated ids instead of refusing them."""
    return read_with_table(path, spans=spans, **settings)[0]


def read_with_table(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> tuple[AnnotationFile, Table]:
    """Also return the table, which has a row for each record."""
    checked = Settings.checked(settings)
    with collector_paused():
        table = read_questions_table(Path(path), checked)
        records, layout = _records(table, checked)
        if spans is not None:
            add_spans_file(records, Path(spans))
        duplicates = _duplicate_ids(table, records)
        return AnnotationFile(table.path, records, layout, table.unused(), duplicates), table


def _records(table: Table, settings: Settings) -> tuple[list[Record], str]:
    video, question, id_, kind = (
        find_column(table, name, settings) for name in ("video", "question", "id", "type")
    )
    assert video and question  # the header has both
    questions = table.filled(question, table.texts(question))
    plain = Labels(
        ids=table.ids(id_) if id_ and any(c not in (None, "") for c in table.cells(id_)) else None,
        videos=table.ids(video),
        types=table.texts(kind) if kind else [""] * len(table),
    )
    labels = apply_conventions(table, plain, questions)
    answers = read_answers(table, settings)
    spans = read_spans(table, settings)
    options = read_options(table, settings)
    records = [
        Record(id_, video, question, answer or None, choices or None, None, kind or None, evidence)
        for id_, video, question, answer, choices, kind, evidence in zip(
            labels.ids or _numbered(labels.videos),
            labels.videos,
            questions,
            answers,
            options.rows if options else repeat(None),
            plain.types if "type" in settings.columns else labels.types,
            spans or repeat(None),
            strict=False,
        )
    ]
    if options:
        from_zero = labels.counts_from_zero or options.counts_from_zero
        resolve_choices(table, records, settings.answer_as, from_zero)
    unanswered = [row for row, record in enumerate(records) if record.answer is None]
    if 0 < len(unanswered) < len(records):
        raise table.error(
            unanswered[0],
            f"the answer is empty ({len(unanswered):,} of {len(records):,} are). "
            "Fill it in, or move the questions without answers to a file of their own.",
        )
    return records, labels.layout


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

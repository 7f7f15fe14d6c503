"""Reading an annotation file, or a folder of task files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.folder import read_folder, task_files
from mmvqa.io.annotations.joins import answers_beside, questions_beside
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.annotations.single_file import AnnotationFile as AnnotationFile
from mmvqa.io.annotations.single_file import read_file
from mmvqa.io.annotations.spans import add_spans_file, spans_beside
from mmvqa.io.annotations.tasks import warn_of_other_tasks
from mmvqa.io.records import Record
from mmvqa.io.tables import collector_paused
from mmvqa.io.tables.table import Table


def read_annotations(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> list[Record]:
    """Read the questions of a benchmark or of your own table.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, xlsx or Parquet file, whose content tells its layout,
            or a folder with a file for each of a benchmark's tasks.
        spans: A file of evidence spans, such as NExT-GQA's ``gsub_val.json``. Beside
            ``val.csv``, that one is found by itself.
        **settings: ``answer_as``, ``answer_file``, ``columns``, ``decimal``, ``layout``, ``sheet``
            and ``skip_bad_rows``, for a file that needs them. Its error names the one it needs.

    Raises:
        UserError: If a row cannot be read, or two rows have the same id.
    """
    return read_annotation_file(path, spans=spans, **settings).checked().records


def read_annotation_file(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> AnnotationFile:
    """Like ``read_annotations``, but report repeated ids instead of refusing them."""
    if not Path(path).is_dir():
        return read_with_table(path, spans=spans, **settings)[0]
    with collector_paused():
        return _completed(read_folder(Path(path), Settings.checked(settings)), spans)


def read_with_table(
    path: str | Path, *, spans: str | Path | None = None, **settings: Any
) -> tuple[AnnotationFile, Table]:
    """Also return the table, which has a row for each record."""
    if Path(path).is_dir():
        raise UserError(f"{path} is a folder. Give one table.")
    with collector_paused():
        found = read_file(Path(path), given := Settings.checked(settings))
        has_spans = "spans" in given.columns or any(record.spans for record in found.file.records)
        if spans is None and found.file.layout == "nextqa" and not has_spans:
            spans = spans_beside(Path(path))
        return _completed(found.file, spans), found.table


def _completed(file: AnnotationFile, spans: str | Path | None) -> AnnotationFile:
    if spans is not None:
        add_spans_file(file.records, Path(spans))
    if file.benchmark.average == "tasks" and not file.path.is_dir():
        tasks = {record.task for record in file.records if record.task}
        if len(tasks) > 1:
            file.missing_tasks = warn_of_other_tasks(file.benchmark, tasks, file.path)
    return file


def files_read(path: Path, settings: Mapping[str, Any]) -> list[Path]:
    """Return an annotation file or a folder's files, and the others that reading may take."""
    named = settings.get("spans"), settings.get("answer_file")
    beside = questions_beside, answers_beside, spans_beside
    own = task_files(path) if path.is_dir() else (path, *(find(path) for find in beside))
    return [Path(file) for file in (*own, *named) if file]

"""A table of questions in, and the same table with its answers out."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import files_read, read_with_table
from mmvqa.io.files import make_folder, refuse_overwriting
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import (
    Prediction,
    dump_row,
    quoted_lines,
    readable,
    reads_whole_video,
    write_dump,
)
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.io.tables.table import column_key
from mmvqa.io.tables.writing import SUFFIXES, write_table
from mmvqa.io.video_finder import VideoFinder, find_mapping
from mmvqa.progress import progress

if TYPE_CHECKING:
    from mmvqa.inference.inferencer import VideoQAInferencer
    from mmvqa.inference.store import AnswerStore

_COLUMNS = ("prediction", "confidence", "evidence_start", "evidence_end", "note")
_DECLINING = {"mmvqa.CheckPremise", "mmvqa.DeclineBelow"}
_ROWS_AT_ONCE = 32
# The output is written again whenever that costs under this share of the time.
_WRITING_SHARE = 0.05


def _unused(
    names: Sequence[str], header: Sequence[str], form: Callable[[str], str] = str
) -> list[str]:
    """Return the names, all with the first number that the table's own columns leave free."""
    taken = set(map(form, header))
    tries = ([name + f"_{number}" * (number > 1) for name in names] for number in count(1))
    return next(found for found in tries if taken.isdisjoint(map(form, found)))


def check_output(out: Path) -> None:
    if out.suffix.lower() not in (*SUFFIXES, ".jsonl"):
        raise UserError(f"--out must end in {', '.join(SUFFIXES)} or .jsonl, and {out} does not.")
    if out.is_dir():
        raise UserError(f"{out} is a folder. Choose another --out.")


def _as_asked(ask: "VideoQAInferencer", video: str, rows: Sequence[Record]) -> list[Record]:
    """Return the rows of one video and window as questions, if the model can read them."""
    from mmvqa.inference.questions import as_records
    from mmvqa.models.pretrained.reader import check_question

    questions, options = [row.question for row in rows], [row.options or () for row in rows]
    kind, window = ask.loaded.takes_options, rows[0].window
    asked = as_records(video, questions, options, kind, window, from_file=True)
    for new, row in zip(asked, rows, strict=True):
        check_question(ask.loaded.reader, new)
        new.subtitle_file, new.subtitle_offset = row.subtitle_file, row.subtitle_offset
    return asked


class TableJob:
    """Reads the table at once, so that a mistake in it does not wait for a model to load.

    Args:
        table: Any annotation file.
        videos: The folder to find its videos in, or None if they are ids of features.
        out: An xlsx, CSV, TSV, Parquet or JSON Lines file.
        settings: For the annotation reader.

    Attributes:
        found: The prediction of each row that is done. A failed one has an ``error``.
        is_written: Whether ``out`` holds them.
    """

    def __init__(
        self, table: Path, videos: Path | None, out: Path, settings: Mapping[str, Any]
    ) -> None:
        check_output(out)
        columns = {"answer": "", **settings.get("columns", {})}  # Known answers play no part.
        file, self.table = read_with_table(table, **{**settings, "columns": columns})
        self.records, self.out = file.checked().records, out
        self.journal = out.with_name(f"{out.name}.partial")
        refuse_overwriting([out, self.journal], files_read(table, settings), "--out")
        make_folder(out.parent, "Choose another --out.")
        self.finder = None
        if videos is not None:
            self.finder = VideoFinder(videos, find_mapping(table.parent, videos, videos.parent))
        self.found: dict[int, Prediction] = {}
        self.is_written, self._more_columns = False, list[str]()

    @property
    def errors(self) -> list[str]:
        return [answer.error for answer in self.found.values() if answer.error]

    @property
    def has_answers(self) -> bool:
        return any(answer.prediction or not answer.error for answer in self.found.values())

    @property
    def _may_improve(self) -> bool:
        """Whether a row that was put to the model has no answer, which a rerun may bring."""
        failed = (
            answer for answer in self.found.values() if answer.error and not answer.prediction
        )
        return any(answer.reply is not None for answer in failed)

    def _keep_earlier_output(self) -> None:
        earlier = self.out.with_stem(f"{self.out.stem}.previous")
        if not earlier.exists():
            self.out.rename(earlier)
            warnings.warn(
                f"Some rows failed, so the earlier output is kept as {earlier}.", stacklevel=2
            )

    def _fail(self, rows: Sequence[int], error: UserError) -> None:
        reply = "" if str(error).startswith(REQUEST_FAILED) else None  # The server has stopped.
        for row in rows:
            self.found[row] = Prediction(self.records[row].id, reply=reply, error=str(error))

    def _find(self, video: str) -> str:
        if self.finder is None:
            return video
        if (path := self.finder.find(video)) is None:
            raise UserError(f"The video {video} is not in {self.finder.root}.")
        return str(path)

    def _check(self, ask: "VideoQAInferencer") -> dict[int, str]:
        """Return the video of each row that can be asked, and say at once which cannot."""
        videos = {}
        for row, record in enumerate(self.records):
            try:
                _as_asked(ask, video := self._find(record.video), [record])
                videos[row] = video
            except UserError as error:
                self._fail([row], error)
        if self.found and videos:
            row = min(self.found)
            warnings.warn(
                f"{len(self.found):,} of {len(self.records):,} rows cannot be asked. The first is "
                f"{self.records[row].id}: {self.found[row].error}",
                stacklevel=2,
            )
        return videos

    def _batches(self, videos: Mapping[int, str]) -> Iterator[list[int]]:
        footage: dict[object, list[int]] = {}
        for row, video in videos.items():
            footage.setdefault((video, self.records[row].window), []).append(row)
        for rows in footage.values():
            yield from (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))

    def _ask(self, ask: "VideoQAInferencer", video: str, rows: Sequence[int]) -> None:
        try:
            asked = _as_asked(ask, video, [self.records[row] for row in rows])
            answers = ask._answer(asked, len(rows))
        except UserError as error:
            if len(rows) == 1 or (self.finder and video in str(error)):
                self._fail(rows, error)
            else:  # One question is at fault.
                for row in rows:
                    self._ask(ask, video, [row])
        else:
            pairs = zip(rows, answers["predictions"], strict=True)
            self.found |= {row: Prediction(**fields) for row, fields in pairs}

    def _answer(
        self, ask: "VideoQAInferencer", store: "AnswerStore", video: str, rows: Sequence[int]
    ) -> None:
        """Answer one video's rows, from the store where it has them."""
        records, file = {row: self.records[row] for row in rows}, video if self.finder else None
        try:
            footage = store.footage_in(file, replace(records[rows[0]], spans=None))
        except UserError as error:
            return self._fail(rows, error)
        keys = {row: store.key(record, footage) for row, record in records.items()}
        self._old.migrate(video, {keys[row]: record for row, record in records.items()})
        for row, record in records.items():
            if stored := store.get(keys[row], record):
                self.found[row] = stored
        if lacking := [row for row in rows if row not in self.found]:
            self._ask(ask, video, lacking)
            store.add((keys[row], self.found[row]) for row in lacking)

    def run(self, ask: "VideoQAInferencer") -> None:
        """Answer every row that a stopped run of the same model has not.

        An earlier output stays until this run is complete. Otherwise it is written as it grows.
        """
        from mmvqa.config.toolboxes import full_name
        from mmvqa.inference.old_partial import OldAnswers
        from mmvqa.inference.store import AnswerStore

        refuse_overwriting([self.out, self.journal], ask.loaded.files, "--out")
        declines = not _DECLINING.isdisjoint(map(full_name, ask.loaded.repairs))
        self._more_columns = ["reply", "error"] * bool(ask.loaded.reader) + ["declined"] * declines
        videos, store = self._check(ask), AnswerStore(Journal(self.journal), ask.loaded)
        self._old, is_new, due = OldAnswers(store), not self.out.exists(), 0.0
        try:
            with progress("Answering", len(self.records)) as show:
                for rows in self._batches(videos):
                    self._answer(ask, store, videos[rows[0]], rows)
                    if is_new and (start := time.monotonic()) > due and self.has_answers:
                        self.write()
                        due = start + (time.monotonic() - start) / _WRITING_SHARE
                    show(len(self.found))
        finally:
            # An earlier output is also worth more than a file of errors.
            if self.has_answers and (is_new or len(self.found) == len(self.records)):
                if not is_new and self._may_improve:
                    self._keep_earlier_output()
                self.write()
        is_paid = any(isinstance(entry, str) for entry in store.journal.entries.values())
        retry = any(answer.error and answer.reply is not None for answer in self.found.values())
        if not (retry or (is_paid and self.errors)):  # Or else a rerun asks for those rows alone.
            self.journal.unlink(missing_ok=True)

    def _prediction(self, row: int) -> Prediction:
        return replace(self.found.get(row) or Prediction(""), id=self.records[row].id)

    def _cells(self, row: int) -> list[Any]:
        prediction = readable(self._prediction(row))
        note = (prediction.note or "") if row in self.found else "Not answered yet."
        if reads_whole_video(prediction):
            note = note or "No moment stands out."
        note = " ".join([note, *quoted_lines(prediction.quotes)]).strip()
        start, end = (round(time, 2) for time in prediction.span) if prediction.span else ("", "")
        confidence = "" if prediction.confidence is None else round(prediction.confidence, 4)
        cells = [
            prediction.prediction,
            confidence,
            start,
            end,
            prediction.error or prediction.declined or note,
        ]
        return [*cells, *(getattr(prediction, name) for name in self._more_columns)]

    def write(self) -> None:
        if self.out.suffix.lower() == ".jsonl":
            rows = sorted(self.found)
            write_dump(self.out, [dump_row(self._prediction(n), self.records[n]) for n in rows])
        else:
            header, *lines = self.table.grid()
            # "Error" and "error" would be read as one column.
            added = _unused(_COLUMNS, header) + _unused(self._more_columns, header, column_key)
            grid = ([*cells, *self._cells(row)] for row, cells in enumerate(lines))
            write_table(self.out, [[*header, *added], *grid])
        self.is_written = True

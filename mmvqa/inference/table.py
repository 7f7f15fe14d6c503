"""A table of questions in, and the same table with its answers out."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import files_read, read_with_table
from mmvqa.io.cache.store import digest
from mmvqa.io.files import file_stamp, make_folder, refuse_overwriting
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction, dump_row, reads_whole_video, write_dump
from mmvqa.io.tables.writing import SUFFIXES, write_table
from mmvqa.io.video_finder import VideoFinder, find_mapping
from mmvqa.progress import progress

if TYPE_CHECKING:
    from mmvqa.inference.inferencer import VideoQAInferencer
    from mmvqa.inference.served import ServedInferencer

    Ask = VideoQAInferencer | ServedInferencer

_COLUMNS = ("prediction", "confidence", "evidence_start", "evidence_end", "note")
_ROWS_AT_ONCE = 32
# The output is written again whenever that costs under this share of the time.
_WRITING_SHARE = 0.05


class TableJob:
    """Reads the table at once, so that a mistake in it does not wait for a model to load.

    Args:
        table: Any annotation file.
        videos: The folder to find its videos in, or None if they are ids of features.
        out: An xlsx, CSV, TSV, Parquet or JSON Lines file.
        settings: For the annotation reader.

    Attributes:
        answers: The fields of each answered row's prediction.
        errors: Why each failed row has none.
    """

    def __init__(
        self, table: Path, videos: Path | None, out: Path, settings: Mapping[str, Any]
    ) -> None:
        if out.suffix.lower() not in (*SUFFIXES, ".jsonl"):
            raise UserError(
                f"--out must end in {', '.join(SUFFIXES)} or .jsonl, and {out} does not."
            )
        columns = {"answer": "", **settings.get("columns", {})}  # Known answers play no part.
        file, self.table = read_with_table(table, **{**settings, "columns": columns})
        self.records, self.out = file.checked().records, out
        self.journal = out.with_name(f"{out.name}.partial")
        if out.is_dir():
            raise UserError(f"{out} is a folder. Choose another --out.")
        refuse_overwriting([out, self.journal], files_read(table, settings), "--out")
        make_folder(out.parent, "Choose another --out.")
        self.finder = None
        if videos is not None:
            self.finder = VideoFinder(videos, find_mapping(table.parent, videos, videos.parent))
        self.answers: dict[int, dict[str, Any]] = {}
        self.errors: dict[int, str] = {}

    def _batches(self) -> Iterator[list[int]]:
        footage: dict[object, list[int]] = {}
        for row, record in enumerate(self.records):
            footage.setdefault((record.video, record.window), []).append(row)
        for rows in footage.values():
            yield from (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))

    def _find(self, video: str) -> str:
        if self.finder is None:
            return video
        if (path := self.finder.find(video)) is None:
            raise UserError(f"The video {video} is not in {self.finder.root}.")
        return str(path)

    def _ask(self, ask: "Ask", video: str, rows: Sequence[int]) -> None:
        records = [self.records[row] for row in rows]
        options: Any = [record.options or [] for record in records]
        try:
            questions, window = [record.question for record in records], records[0].window
            found = ask(video, questions, options, window=window, batch_size=len(rows))
            self.answers.update(zip(rows, found["predictions"], strict=True))
        except UserError as error:
            if len(rows) == 1 or (self.finder and video in str(error)):
                self.errors |= dict.fromkeys(rows, str(error))
            else:  # One question is at fault.
                for row in rows:
                    self._ask(ask, video, [row])

    def _answer(
        self, ask: "Ask", rows: Sequence[int], model: str, earlier: dict[str, Any]
    ) -> dict[str, Any]:
        """Answer one video's rows, and return the new answers by all that they depend on."""
        try:
            video = self._find(self.records[rows[0]].video)
        except UserError as error:
            self.errors |= dict.fromkeys(rows, str(error))
            return {}
        source = model, video, file_stamp(Path(video)), self.records[rows[0]].window
        asked = {row: (self.records[row].question, self.records[row].options) for row in rows}
        keys = {row: digest([source, asked[row]]) for row in rows}
        self.answers |= {row: earlier[key] for row, key in keys.items() if key in earlier}
        if rows := [row for row in rows if row not in self.answers]:
            self._ask(ask, video, rows)
        return {keys[row]: self.answers[row] for row in rows if row in self.answers}

    def run(self, ask: "Ask") -> None:
        """Answer every row that a stopped run of the same model has not."""
        refuse_overwriting([self.out, self.journal], ask.loaded.files, "--out")
        name, config = ask.loaded.name, ask.loaded.config
        files = [file_stamp(Path(file)) for file in (name, *ask.loaded.feature_files)]
        model, journal, due = digest([config, files]), Journal(self.journal), 0.0
        try:
            with progress("Answering", len(self.records)) as show:
                for rows in self._batches():
                    journal.add(self._answer(ask, rows, model, journal.entries))
                    if self.answers and (start := time.monotonic()) > due:
                        self.write()
                        due = start + (time.monotonic() - start) / _WRITING_SHARE
                    show(len(self.answers) + len(self.errors))
        finally:
            if self.answers:  # An earlier output is worth more than a file of errors.
                self.write()
        if not (self.errors and self.answers and ask.loaded.model is None):
            self.journal.unlink()  # Otherwise a server is to be asked again, for those rows alone.

    def _prediction(self, row: int) -> Prediction:
        own: dict[str, Any] = {"id": self.records[row].id}
        return Prediction(**self.answers.get(row, {}) | own)

    def _cells(self, row: int) -> list[Any]:
        prediction = self._prediction(row)
        note = self.errors.get(row, "" if row in self.answers else "Not answered yet.")
        if reads_whole_video(prediction):
            note = "No moment stands out."
        start, end = (round(time, 2) for time in prediction.span) if prediction.span else ("", "")
        confidence = "" if prediction.confidence is None else round(prediction.confidence, 4)
        return [prediction.prediction, confidence, start, end, note]

    def write(self) -> None:
        if self.out.suffix.lower() == ".jsonl":
            dumped = [
                dump_row(self._prediction(row), self.records[row])
                | ({"error": self.errors[row]} if row in self.errors else {})
                for row in sorted(self.answers | self.errors)
            ]
            write_dump(self.out, dumped)
            return
        header, *rows = self.table.grid()
        ends = ("" if number == 1 else f"_{number}" for number in count(1))
        end = next(end for end in ends if not {name + end for name in _COLUMNS} & set(header))
        added = [*header, *(name + end for name in _COLUMNS)]
        write_table(self.out, [added, *([*cells, *self._cells(n)] for n, cells in enumerate(rows))])

"""Reading predictions: our own dumps, and other tools' files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mmvqa.io.prediction_files.answers import read_answers
from mmvqa.io.prediction_files.matching import match_rows
from mmvqa.io.prediction_files.opening import PredictionSettings, open_predictions
from mmvqa.io.prediction_files.spans import read_spans
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.tables import collector_paused
from mmvqa.messages import quoted

__all__: list[str] = []


def read_predictions(
    paths: Iterable[str | Path],
    records: Sequence[Record],
    has_ids: bool = True,
    settings: PredictionSettings | None = None,
) -> dict[str, Prediction]:
    """Read the fields that scores and audits depend on, by question id.

    Args:
        paths: The files. One may hold a question's answer and another its span.
        records: The questions, in their file's order.
        has_ids: Whether their ids are their file's own, which do not change when it is sorted.
        settings: For a file that is ambiguous without them.
    """
    merged: dict[str, Prediction] = {}
    with collector_paused():
        for path in paths:
            file = open_predictions(Path(path), settings or PredictionSettings())
            rows = match_rows(file, records, has_ids)
            read_answers(file, rows)
            read_spans(file.table, rows)
            for number, row in enumerate(rows):
                earlier = merged.setdefault(row.prediction.id, row.prediction)
                if earlier is not row.prediction and not _merge(earlier, row.prediction):
                    problem = f"this is a second prediction for {quoted(earlier.id)}. Keep one."
                    raise file.table.error(number, problem)
    return merged


def _merge(earlier: Prediction, later: Prediction) -> bool:
    """Complete ``earlier`` with ``later``, unless both have an answer or both have a span."""
    is_answered = earlier.has_answer and not earlier.error
    if is_answered and later.has_answer and not later.error:
        return False
    if not is_answered and (later.has_answer or later.error):  # A second try replaces a failure.
        earlier.prediction, earlier.prediction_index = later.prediction, later.prediction_index
        earlier.reply, earlier.error = later.reply, later.error
        earlier.confidence, earlier.declined = later.confidence, later.declined
    if later.span is not None:
        if earlier.span is not None:
            return False
        earlier.span, earlier.clip_times = later.span, later.clip_times
    return True

"""Reading predictions: our own dumps, and other tools' files."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.prediction_files.answers import read_answers
from mmvqa.io.prediction_files.matching import Row, match_rows
from mmvqa.io.prediction_files.opening import PredictionFile, PredictionSettings, open_predictions
from mmvqa.io.prediction_files.spans import read_spans, warn_of_unread_spans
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
    settings = settings or PredictionSettings()
    with collector_paused():
        files = [open_predictions(Path(path), settings) for path in paths]
        matched = [(file, match_rows(file, records, has_ids)) for file in files]
        for file, rows in matched:
            read_answers(file, rows)
        _read_all_spans(matched, settings.span_column)
        for file, rows in matched:
            for number, row in enumerate(rows):
                earlier = merged.setdefault(row.prediction.id, row.prediction)
                if earlier is not row.prediction and not _merge(earlier, row.prediction):
                    problem = f"this is a second prediction for {quoted(earlier.id)}. Keep one."
                    raise file.table.error(number, problem)
    return merged


def _read_all_spans(matched: Sequence[tuple[PredictionFile, list[Row]]], named: str | None) -> None:
    """A file of spans alone goes before the spans that another has beside its answers."""
    with_spans = [(file, file.spans, rows) for file, rows in matched if file.spans]
    if named and not any(spans.is_named for _, spans, _ in with_spans):
        table = matched[0][0].table
        found = ", ".join(map(quoted, list(table.header.values())[:15]))
        raise UserError(f"{table.path} has no {quoted(named)} column (found: {found}).")
    alone = [f for f, _, rows in with_spans if not any(r.prediction.has_answer for r in rows)]
    for file, spans, rows in with_spans:
        if alone and file not in alone and not (spans.is_named or spans.is_plain):
            warnings.warn(
                f"The spans of {alone[0].table.path} are scored, and not those of "
                f"{file.table.path}.",
                stacklevel=2,
            )
        else:
            read_spans(file, spans, rows)
    if not with_spans:
        for file, rows in matched:
            warn_of_unread_spans(file, rows)


def _merge(earlier: Prediction, later: Prediction) -> bool:
    """Complete ``earlier`` with ``later``, unless both have an answer or both have a span."""
    is_answered = earlier.has_answer and not earlier.error
    if is_answered and later.has_answer and not later.error:
        return False
    is_retry = earlier.error and (later.has_answer or later.error)
    if not is_answered and (later.has_answer or later.error):  # A second try replaces a failure.
        earlier.prediction, earlier.prediction_index = later.prediction, later.prediction_index
        earlier.reply, earlier.error = later.reply, later.error
        earlier.confidence, earlier.declined = later.confidence, later.declined
    if later.span is not None or later.moments is not None:
        if (earlier.span is not None or earlier.moments is not None) and not is_retry:
            return False
        earlier.span, earlier.moments = later.span, later.moments
        earlier.clip_times = later.clip_times
    return True

"""A file of predictions, as a model that has already answered."""

from dataclasses import replace
from pathlib import Path

from mmvqa.audit.data.splits import AuditData
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.changes import OF_THE_VIDEO
from mmvqa.errors import UserError
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.prediction_files.opening import PredictionSettings
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.replies.labels import by_text

Log = dict[str, Prediction]


def read_log(path: Path, data: AuditData, settings: PredictionSettings | None) -> Log:
    """Read it against all the questions, before any is left out: rows may be matched by place."""
    found = read_predictions([path], data.audited.records, data.has_ids, settings)
    if not any(answer.has_answer for answer in found.values()):
        raise UserError(f"{path} holds no answers. To score spans alone, use `mmvqa score`.")
    return found


def _with_option_text(record: Record, answer: Prediction) -> Prediction:
    index, options = answer.prediction_index, record.options or ()
    if index is not None and 0 <= index < len(options):
        return replace(answer, prediction=options[index])
    # A reply that is no option gets the mark that a function's would.
    is_other = options and answer.prediction and by_text(answer.prediction, options) is None
    return replace(answer, prediction_index=-1) if is_other else answer


def logged_answers(name: str, log: Log, data: AuditData) -> Answers:
    records = data.audited.records
    found = [_with_option_text(r, log.get(r.id) or Prediction(r.id)) for r in records]
    if missing := sum(not (answer.has_answer or answer.error) for answer in found):
        data.notes.append(
            f"{name} has no prediction for {missing:,} of the {len(records):,} questions. Those "
            "count as wrong."
        )
    probes = [*OF_THE_VIDEO, "evidence"] + ["rotated_options"] * any(r.options for r in records)
    return Answers(records, found, skipped=dict.fromkeys(probes, "a file cannot be asked again"))

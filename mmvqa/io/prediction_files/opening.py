"""Where a file of predictions keeps its rows, and which column is which."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.catalog import nestings
from mmvqa.io.annotations.layouts import USUAL_COLUMNS
from mmvqa.io.annotations.recognition import RARE_COLUMNS
from mmvqa.io.prediction_files.span_columns import SpanColumns, find_spans, holds_spans, numbers_of
from mmvqa.io.tables import read_table
from mmvqa.io.tables.nesting import Nesting
from mmvqa.io.tables.table import NoHeaderError, Table, column_key
from mmvqa.io.tables.workbook import SheetChoiceError
from mmvqa.messages import quoted

# A file with one of these is a dump, lmms-eval's log or TempCompass's, whatever else it has.
_DECLARED = ("prediction", "filteredresps", "videollmprediction")
_OTHER_NAMES = (
    *("pred", "predanswer", "predictedanswer", "predicted", "modelprediction", "modelanswer"),
    *("response", "modelresponse", "output", "modeloutput", "reply"),
)
_ID_KEYS = ("id", "questionid", "qid", "quid", "uid")
QUESTION_COLUMNS = (*USUAL_COLUMNS["question"], "q")
_PLACE_KEYS = ("docid", "index")
_FORMATS = (
    'Give "id" and "prediction" in each row, {"ID": ANSWER} or {"ID": [START, END]}, or name the '
    "columns with --id-column NAME and --prediction-column NAME or --span-column NAME."
)


@dataclass(frozen=True)
class PredictionSettings:
    """The columns that are not recognised, and how a prediction names its option."""

    id_column: str | None = None
    prediction_column: str | None = None
    prediction_as: str | None = None
    span_column: str | None = None


@dataclass(frozen=True)
class PredictionFile:
    """A table, and the keys of its columns.

    Attributes:
        answer: The predicted answer's.
        id: The question's id.
        place: The question's place in its annotation file, counted from 0.
        is_parsed: Whether mmvqa wrote the predictions, which are then answers and not raw replies.
        reply: The raw reply's, beside such an answer.
        error: That of the reason why mmvqa has no answer.
        declined: That of the reason why the model declines the question.
        confidence: That of the answer's probability.
        spans: Those of the predicted spans.
    """

    table: Table
    settings: PredictionSettings
    answer: str | None
    id: str | None
    place: str | None
    is_parsed: bool = False
    reply: str | None = None
    error: str | None = None
    declined: str | None = None
    confidence: str | None = None
    spans: SpanColumns | None = None


def _content(keys: set[str]) -> set[str]:
    """Return the keys that do more than say which question a row is about."""
    return keys - {*_ID_KEYS, "idx", "video", "vid", "answerid"}


def _is_answers_alone(keys: set[str]) -> bool:
    """Say whether ``answer`` is a prediction: the file is too bare to be an annotation file."""
    return _content(keys) == {"answer"}


def _is_header(keys: set[str], settings: PredictionSettings) -> bool:
    if settings.prediction_column:
        return column_key(settings.prediction_column) in keys
    if holds_spans(keys, _content(keys), settings.span_column):
        return True
    known = (*_DECLARED, *_OTHER_NAMES, "predictionindex")
    return not keys.isdisjoint(known) or _is_answers_alone(keys) or {"prompt", "text"} <= keys


def _answer_key(table: Table, settings: PredictionSettings) -> str | None:
    if settings.prediction_column:
        return table.key_of(settings.prediction_column)
    free = table.keys() - set(map(column_key, (settings.span_column or "").split(",")))
    # `ask` numbers its columns where the table has some of their names, as its own output has.
    asked = dict.fromkeys(f"prediction{number}" for number in ["", *numbers_of(table)])
    keys = [key for key in asked if key in free] or [key for key in _DECLARED if key in free][:1]
    if not (keys or table.first("predictionindex")):
        keys = [key for key in _OTHER_NAMES if key in free]
    elif not keys:
        return None
    if len(keys) > 1:
        names = " or ".join(quoted(table.name(key)) for key in keys)
        raise UserError(
            f"{table.path}: the prediction could be in {names}. "
            "Say which with --prediction-column NAME."
        )
    if not keys and _is_answers_alone(table.keys()):
        return "answer"
    return keys[0] if keys else table.first("prompt") and table.first("text")  # LLaVA's scripts


def _with_our_columns(file: PredictionFile) -> PredictionFile:
    """Recognise a dump, or a table from ``ask``, whose columns may end in a number."""
    table = file.table
    name = column_key(table.name(file.answer)) if file.answer else ""
    is_dump = {"predictionindex", "cliptimes"} <= table.keys()
    number = name.removeprefix("prediction") if name.startswith("prediction") else ""
    declined, confidence = table.first(f"declined{number}"), table.first(f"confidence{number}")
    file = replace(file, declined=declined, confidence=confidence)
    if name == "reply" and table.first("prediction"):  # The user asks for a second reading.
        return replace(file, error=table.first("error"))
    if not name.startswith("prediction"):
        return file
    if table.first(f"evidencestart{number}"):
        # `ask` puts its own after its note. The table may have had others of those names.
        keys = " ".join(map(column_key, table.header.values()))
        after = r"(?: (reply\d*) (error\d*)\b)?(?: (declined\d*)\b)?"
        added = re.search(rf".*\bnote{re.escape(number)}\b{after}", keys)
        reply, error, declined = added.groups() if added else (None, None, None)
        return replace(file, is_parsed=True, reply=reply, error=error, declined=declined)
    reply, error = table.first(f"reply{number}"), table.first(f"error{number}")
    return replace(file, is_parsed=True, reply=reply, error=error) if reply or is_dump else file


def _nestings() -> list[Nesting]:
    by_video = ["{video}", "*"], ["{video}", "{id}", "=prediction"]
    return [["{id}", "=prediction|span"], *nestings(), *by_video]


def open_predictions(path: Path, settings: PredictionSettings) -> PredictionFile:
    try:
        table = read_table(path, lambda keys: _is_header(keys, settings), nestings=_nestings())
    except NoHeaderError:
        raise UserError(f"{path} holds no predictions. {_FORMATS}") from None
    except SheetChoiceError as error:
        raise UserError(f"{path}: {error}. Keep one.") from None
    id_ = table.key_of(settings.id_column) if settings.id_column else table.first(*_ID_KEYS)
    place = None if id_ or settings.id_column else table.first(*_PLACE_KEYS)
    questions = map(column_key, (*QUESTION_COLUMNS, *RARE_COLUMNS["question"]))
    by_text = not settings.id_column and table.first(*questions)
    has_idx = not settings.id_column and table.first("idx")
    if not (len(table) and (id_ or place or by_text or has_idx)):
        raise UserError(f"{path} holds no predictions with ids. {_FORMATS}")
    answer = _answer_key(table, settings)
    spans = find_spans(table, _content(table.keys()), answer, settings.span_column)
    return _with_our_columns(PredictionFile(table, settings, answer, id_, place, spans=spans))

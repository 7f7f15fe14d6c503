"""Telling the user what a model cannot read of a question."""

import unicodedata
from typing import Any

from mmvqa.evidence.queries import parse_query
from mmvqa.io.records import Record
from mmvqa.messages import quoted
from mmvqa.models.encoders.lost_text import LostText, lost_by
from mmvqa.models.preprocessor import option_texts
from mmvqa.models.pretrained.reader import Reader, reader_of

_WORDS_SHOWN = 8
BLIND_TO_ORDER = (
    "This model cannot see the order of its frames. Trust the evidence more than its answer."
)


def asks_blindly_of_order(reader: Reader | None, record: Record) -> bool:
    if reader is None or reader.sees_order:
        return False
    return parse_query(record.question, (0, 1)).is_about_order


def _lost_text(model: Any, record: Record) -> LostText:
    if (reader := reader_of(model)) is not None:
        tokenizer = getattr(getattr(reader, "tokenizer", None), "backend_tokenizer", None)
        if tokenizer is None:
            return LostText()
        texts = record.question, *(record.options or ())
        return sum((lost_by(tokenizer, text) for text in texts), LostText())
    if (encoder := getattr(model, "text_encoder", None)) is None:
        return LostText()
    return sum(
        map(encoder.unread, option_texts(record) if record.options else [record.question]),
        LostText(),
    )


def _meaningful(texts: tuple[str, ...]) -> list[str]:
    """Leave out repeats, and mere punctuation: many datasets have no question mark."""
    return [t for t in dict.fromkeys(texts) if any(unicodedata.category(c)[0] != "P" for c in t)]


def text_notes(model: Any, record: Record) -> list[str]:
    """Return a sentence each on the words that the model does not know, cuts off or cannot obey."""
    lost, notes = _lost_text(model, record), []
    asked = quoted(record.question) + " and its options" * bool(record.options)
    if words := _meaningful(lost.unknown):
        listed = ", ".join(map(quoted, words[:_WORDS_SHOWN]))
        if len(words) > _WORDS_SHOWN:
            listed += f" and {len(words) - _WORDS_SHOWN} more"
        notes.append(
            f"The model does not know {listed} in {asked}, so its answer and its confidence may "
            "mean little."
        )
    if ends := _meaningful(lost.cut):
        notes.append(f"The model reads only the start of {asked}, and not {quoted(ends[0])}.")
    if asks_blindly_of_order(reader_of(model), record):
        notes.append(BLIND_TO_ORDER)
    return notes

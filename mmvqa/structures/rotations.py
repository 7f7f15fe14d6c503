"""A question with its options in another order, for the audit's probe and for the repair alike."""

import re
from dataclasses import replace

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.structures.answerer import ModelInput

MAX_ROTATED = 10
"""A question with more options is not asked in each rotation."""

# It speaks of all the others, so it is true wherever they stand, but it must stay where it is.
_OF_THE_OTHERS = re.compile(
    r"\b(?:all|none) of the above\b"
    r"|\A\W*(?:all|none|both|neither|either|any|each)(?: of)? (?:the )?"
    r"(?:above|below|these|them|preceding|(?:other )?(?:options|choices|answers))\b(?! the)"
    r"|\A\W*(?:all|both|neither)(?: are (?:correct|right|true|wrong|false))?\W*\Z",
    re.IGNORECASE,
)
# It names others by their places, so none may move.
_OF_SOME = re.compile(
    r"(?<![\w'-])\(?[A-J]\)?(?:,| and| or| nor| &) \(?[A-J]\)?(?![\w'-])"
    r"|\b(?i:options?|choices?) \(?[A-J1-9]\b"
    r"|\A(?i:both|neither) \(?[a-j]\)? (?:and|nor) \(?[a-j]\b"
    r"|\b(?i:the (?:first|last) (?:two|three)(?: options|\W*\Z)|(?:same as|see) (?:the )?above)"
)


def movable(record: Record) -> list[int]:
    """Return the places of the options that may move."""
    options = record.options or ()
    if len(options) > MAX_ROTATED or any(map(_OF_SOME.search, options)):
        return []
    return [place for place, text in enumerate(options) if not _OF_THE_OTHERS.search(text)]


def rotations(record: Record) -> range:
    """Return each number of places that a question's options are rotated by, other than 0."""
    return range(1, len(movable(record)))


def order(record: Record, steps: int) -> list[int]:
    """Return the option at each place, once the first ``steps`` that may move are at the end."""
    free = movable(record) if steps else []
    moved = dict(zip(free, free[steps:] + free[:steps], strict=True))
    return [moved.get(place, place) for place in range(len(record.options or ()))]


def rotated(asked: ModelInput, steps: int) -> ModelInput:
    if not steps:
        return asked
    sample, record = asked.sample.clone(), asked.sample.record
    moved = tuple((record.options or ())[option] for option in order(record, steps))
    sample.record = replace(record, options=moved, answer_index=None, right_indices=None)
    return replace(asked, sample=sample)


def unrotated(prediction: Prediction, record: Record, steps: int) -> Prediction:
    """Return the answer to a rotated question, by the options' original places."""
    index = prediction.prediction_index
    if index is not None and index >= 0:
        index = order(record, steps)[index]
    return replace(prediction, prediction_index=index)

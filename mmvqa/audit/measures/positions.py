"""Whether a model chooses an option for its place in the list."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

import numpy as np

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.statistics import ALPHA, MARGIN, is_large, negated
from mmvqa.audit.probing.answers import Answers
from mmvqa.evaluation.intervals import Estimate
from mmvqa.evaluation.scoring import is_right
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.replies.labels import by_text
from mmvqa.structures.rotations import MAX_ROTATED, order


@dataclass(frozen=True)
class Place:
    """One place in the list of options, over the replies that name an option.

    Attributes:
        chosen: How often the model chooses it.
        right: How often the right option stands there.
        chance: How often a random choice falls there.
        excess: ``chosen`` less the larger of the two, with a 99% interval for all places at once.
        shortfall: The smaller of the two less ``chosen``, likewise.
    """

    chosen: Estimate
    right: float
    chance: float
    excess: Estimate
    shortfall: Estimate


@dataclass(frozen=True)
class Positions:
    """How a model uses each place.

    Attributes:
        verdict: ``"biased"`` if it chooses one significantly and much too often or too seldom,
            ``"even"`` if the intervals rule both out, and otherwise ``"unclear"``.
        favourite: The letter of the place with the largest excess.
        avoided: That of the one with the largest shortfall, if that alone makes it biased.
        rotated: Whether the figures are over every rotation of the options.
    """

    verdict: Literal["biased", "even", "unclear"]
    favourite: str
    rotated: bool
    places: dict[str, Place]
    avoided: str | None = None


@dataclass(frozen=True)
class Circular:
    """How often every rotation is answered right, and that less the plain accuracy."""

    accuracy: Estimate
    change: Estimate


def chosen_place(record: Record, prediction: Prediction | None) -> int | None:
    if prediction is None or not record.options:
        return None
    if (index := prediction.prediction_index) is None:
        return by_text(prediction.prediction or "", record.options)
    return index if index >= 0 else None


def positions(answers: Answers, questions: Questions) -> Positions | None:
    """Return None if no reply names one of several options.

    A model that knows some answers and guesses the rest chooses a place at a rate between ``right``
    and ``chance``. So only a rate above both, or below both, is a bias.
    """
    records, bootstrap = questions.records, questions.bootstrap
    most = max(len(record.options or ()) for record in records)
    shares = np.zeros((3, len(records), most))  # Chosen, right and by chance.
    replies = np.zeros(len(records))
    for row, record in enumerate(records):
        count = len(record.options or ())
        turned = answers.rotations[row] if answers.rotations else ()
        for steps, prediction in enumerate((answers.predictions[row], *turned)):
            if count > 1 and (place := chosen_place(record, prediction)) is not None:
                rights = np.array(record.right_indices or [record.answer_index or 0])
                shown_at = np.argsort(order(record, steps))
                shares[0, row, shown_at[place]] += 1
                shares[1, row, shown_at[rights]] += 1 / len(rights)
                shares[2, row, :count] += 1 / count
                replies[row] += 1
    if not (among := replies > 0).any():
        return None
    shares /= replies.clip(min=1)[:, None]
    places, letters = {}, ascii_uppercase[: min(most, MAX_ROTATED)]
    for letter, (chosen, right, chance) in zip(letters, shares.transpose(2, 0, 1), strict=False):
        (fewest, usual), level = sorted((chance, right), key=np.sum), 1 - ALPHA / len(letters)
        # Rotations put the right option at each place equally often, whatever the video.
        least = -float(usual[among].mean()) if answers.rotations else -1.0
        places[letter] = Place(
            chosen=bootstrap.rate(chosen, among),
            right=100 * float(right[among].mean()),
            chance=100 * float(chance[among].mean()),
            excess=bootstrap.difference(chosen, usual, among, level, least),
            shortfall=negated(bootstrap.difference(chosen, fewest, among, level, least)),
        )
    favourite = max(places, key=lambda letter: places[letter].excess.value)
    rarest, avoided = max(places, key=lambda letter: places[letter].shortfall.value), None
    verdict: Literal["biased", "even", "unclear"] = "unclear"
    if is_large(places[favourite].excess):
        verdict = "biased"
    elif is_large(places[rarest].shortfall):
        verdict, avoided = "biased", rarest
    elif all(max(p.excess.high, p.shortfall.high) < MARGIN for p in places.values()):
        verdict = "even"
    return Positions(verdict, favourite, bool(answers.rotations), places, avoided)


def always_right(answers: Answers, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
    """Say which questions are right in every rotation, and which were asked in all of them."""
    turned = answers.rotations or [[] for _ in questions.records]
    pairs = zip(questions.records, turned, strict=True)
    right = np.array([all(is_right(record, reply) for reply in found) for record, found in pairs])
    asked = np.array([bool(found) and None not in found for found in turned])
    return right & questions.right(answers.predictions), asked


def circular(answers: Answers, questions: Questions) -> Circular | None:
    """Return MMBench's circular accuracy (Liu et al., 2023), if the options were rotated."""
    right, asked = always_right(answers, questions)
    if not asked.any():
        return None
    plain, bootstrap = questions.right(answers.predictions), questions.bootstrap
    return Circular(bootstrap.rate(right, asked), bootstrap.difference(right, plain, asked))

"""Repairs of a confidence, and declining by it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from scipy.special import expit, logit

from mmvqa.io.predictions import Prediction, RankedAnswer
from mmvqa.io.records import Record
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.models.repairs.base import Repair, finite
from mmvqa.registry import MODELS
from mmvqa.structures.answerer import Answerer

_NEAREST = 1e-6


def kind_of(record: Record, answer: Prediction) -> str:
    """Return the kind of an answer. Each kind's confidences are on a scale of their own."""
    if record.options:
        return "choice"
    return "yes_no" if answer.prediction in YES_NO else "open"


def log_odds(confidence: float) -> float:
    return float(logit(min(max(confidence, _NEAREST), 1 - _NEAREST)))


@MODELS.register_module()
class Calibrate(Repair):
    """Turns a confidence into the chance of being right, by Platt's scaling. No answer changes.

    Args:
        model: One that gives a confidence.
        fits: The slope and the intercept on the log-odds, for any of the kinds ``"choice"``,
            ``"yes_no"`` and ``"open"``.
    """

    def __init__(self, model: Answerer, fits: Mapping[str, Sequence[float]]) -> None:
        super().__init__(model)
        self.fits = {kind: (finite(a), finite(b)) for kind, (a, b) in dict(fits).items()}

    def repaired(self, record: Record, answer: Prediction) -> Prediction:
        if answer.confidence is None or not (fit := self.fits.get(kind_of(record, answer))):
            return answer
        chance = float(expit(fit[0] * log_odds(answer.confidence) + fit[1]))
        # The others share the rest as they did, but none overtakes the answer.
        scale = (1 - chance) / max(1 - answer.confidence, _NEAREST)
        top = [
            RankedAnswer(
                answer=ranked["answer"],
                confidence=min(scale * ranked["confidence"], chance) if place else chance,
            )
            for place, ranked in enumerate(answer.top or ())
        ]
        return replace(answer, confidence=chance, top=top or None)


@MODELS.register_module()
class DeclineBelow(Repair):
    """Declines an answer whose confidence is too low, or that has none.

    Args:
        model: One that gives a confidence.
        confidence: The least that is accepted, from 0 to 1.
    """

    def __init__(self, model: Answerer, confidence: float) -> None:
        super().__init__(model)
        self.confidence = finite(confidence)

    def repaired(self, record: Record, answer: Prediction) -> Prediction:
        if answer.declined or (answer.confidence or 0) >= self.confidence:
            return answer
        reason = (
            f"The model is not sure enough: its confidence is {answer.confidence or 0:.1%}, and "
            f"{self.confidence:.1%} is needed."
        )
        return replace(answer, declined=reason)

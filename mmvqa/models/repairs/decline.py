"""Declining a question about what is not in the video."""

from collections.abc import Sequence
from dataclasses import replace

from mmvqa.io.predictions import Prediction, chosen_clips
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.messages import quoted
from mmvqa.models.repairs.base import Repair, finite
from mmvqa.models.repairs.options import log_shares
from mmvqa.models.repairs.premises import premise_of
from mmvqa.registry import MODELS
from mmvqa.structures.answerer import Answerer, ModelInput

_VOTES = {"yes": 5.0, "no": -5.0}
_MOST_THINGS = 2
_ABSENT = "This does not seem to be in the video"


def _for_yes(answer: Prediction) -> float | None:
    """Return the log-odds of "yes". A model with no probabilities is taken to be sure."""
    if (found := log_shares(YES_NO, answer)) is not None:
        return float(found[0] - found[1])
    return None if answer.error else _VOTES.get(answer.prediction or "")


def _checks(record: Record, answer: Prediction) -> list[str]:
    """Ask for the event with the model's answer in it and without, or else for its things."""
    answered = premise_of(record.question, answer.prediction or "")
    if answered.is_denied and not record.options:
        return []
    if (bare := premise_of(record.question, "something")).event and answered.event:
        event = bare.event if answered.is_denied else answered.event
        return [f"is there {event}?", f"is this a picture of {bare.event}?"]
    return [f"is there {thing}?" for thing in answered.things[:_MOST_THINGS]]


@MODELS.register_module()
class CheckPremise(Repair):
    """Asks the model whether what a question takes for granted is there, and declines if not.

    Args:
        model: One that answers open questions with "yes" or "no".
        threshold: The least mean log-odds of "yes" that is accepted.
    """

    def __init__(self, model: Answerer, threshold: float = -0.5) -> None:
        super().__init__(model)
        self.threshold = finite(threshold)

    def _check(self, asked: ModelInput, answer: Prediction, text: str) -> ModelInput:
        """Return a further question about the clips that the answer came from."""
        sample, record = asked.sample.clone(), asked.sample.record
        sample.record = Record(record.id, record.video, text, window=record.window)
        return ModelInput(sample, asked.clips, asked.keep or chosen_clips(answer))

    def _judged(
        self, record: Record, answer: Prediction, replies: dict[str, Prediction]
    ) -> Prediction:
        for reply in replies.values():
            if (reply.error or "").startswith(REQUEST_FAILED):
                return Prediction(answer.id, reply="", error=reply.error)
        if not record.options and premise_of(record.question, answer.prediction or "").is_denied:
            return replace(
                answer, declined=f"{_ABSENT}: the model says {quoted(answer.prediction)}."
            )
        odds = {text: found for text, r in replies.items() if (found := _for_yes(r)) is not None}
        if not odds or sum(odds.values()) / len(odds) >= self.threshold:
            return answer
        weakest = quoted(min(odds, key=odds.__getitem__))
        return replace(answer, declined=f"{_ABSENT}: the model says no to {weakest}")

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        answers = list(self.model.answer(inputs))
        wanted = [
            (row, text)
            for row, (asked, answer) in enumerate(zip(inputs, answers, strict=True))
            if answer.has_answer
            for text in _checks(asked.sample.record, answer)
        ]
        checks = [self._check(inputs[row], answers[row], text) for row, text in wanted]
        # The other repairs were not fitted to such questions as these.
        replies: list[dict[str, Prediction]] = [{} for _ in inputs]
        for (row, text), reply in zip(
            wanted, self.unrepaired.answer(checks) if checks else (), strict=True
        ):
            replies[row][text] = reply
        return list(map(self._judged, (asked.sample.record for asked in inputs), answers, replies))

"""Declining a question about what is not in the video."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from mmvqa.evidence.premises import premise_of
from mmvqa.io.predictions import Prediction, chosen_clips
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.messages import quoted
from mmvqa.models.repairs.base import Repair, finite
from mmvqa.models.repairs.options import log_shares
from mmvqa.registry import MODELS
from mmvqa.structures.answerer import Answerer, ModelInput

# Models differ in how readily they say yes. These show how one speaks of the same frames where the
# answer is surely no, and surely yes.
_SURELY_NO = "is there a penguin juggling?", "is this a picture of a submarine in a desert?"
_SURELY_YES = "is there something?", "is this a picture of something?"
_MOST_THINGS = 2
_ABSENT = "This does not seem to be in the video"

_Replies = dict[str, Prediction]


def _checks(record: Record, answer: Prediction) -> list[str] | None:
    """Ask for the event, with the model's answer in it and without, and for the things it names.

    Return None if the answer itself denies the premise.
    """
    answered = premise_of(record.question, answer.prediction or "")
    if answered.is_denied and not record.options:
        return None
    checks = [f"is there {thing}?" for thing in answered.things[:_MOST_THINGS]]
    if answered.event and (bare := premise_of(record.question, "something").event):
        checks += [f"is there {answered.event}?", f"is this a picture of {bare}?"]
    return checks


def _log_odds(reply: Prediction) -> float | None:
    found = log_shares(YES_NO, reply)
    return None if found is None else float(found[0] - found[1])


def _belief(reply: Prediction, controls: _Replies) -> float | None:
    """Return where a reply stands between a sure no, at 0, and a sure yes, at 1."""
    if (odds := _log_odds(reply)) is None:
        return None if reply.error else {"yes": 1.0, "no": 0.0}.get(reply.prediction or "")
    low, high = (
        fmean(_log_odds(controls[text]) or 0 for text in texts)
        for texts in (_SURELY_NO, _SURELY_YES)
    )
    return (odds - low) / max(high - low, 1)


@MODELS.register_module()
class CheckPremise(Repair):
    """Asks the model whether what a question takes for granted is there, and declines if not.

    Args:
        model: One that answers open questions with "yes" or "no".
        threshold: The least that the checks must reach on average, where the model's log-odds of
            "yes" count as 0 for what is surely absent and as 1 for what is surely there.
    """

    def __init__(self, model: Answerer, threshold: float = 0.44) -> None:
        super().__init__(model)
        self.threshold = finite(threshold)

    def _ask(self, shown: Sequence[ModelInput], texts: Sequence[Sequence[str]]) -> list[_Replies]:
        """Put some questions about each input's clips, once for all that have the same clips."""
        keys, wanted, video = [], {}, 0
        for row, (asked, questions) in enumerate(zip(shown, texts, strict=True)):
            video += not (row and asked.clips.equal(shown[row - 1].clips))
            keys.append(key := (video, str(asked.keep)))
            record = asked.sample.record
            for text in (text for text in questions if (key, text) not in wanted):
                sample = asked.sample.clone()
                sample.record = Record(record.id, record.video, text, window=record.window)
                wanted[key, text] = replace(asked, sample=sample)
        # The other repairs were not fitted to such questions as these.
        answers = self.unrepaired.answer(list(wanted.values())) if wanted else []
        found = dict(zip(wanted, answers, strict=True))
        pairs = zip(keys, texts, strict=True)
        return [{text: found[key, text] for text in questions} for key, questions in pairs]

    def _judged(
        self, answer: Prediction, checks: list[str] | None, replies: _Replies, controls: _Replies
    ) -> Prediction:
        if checks is None:
            return replace(
                answer, declined=f"{_ABSENT}: the model says {quoted(answer.prediction)}."
            )
        for reply in (*replies.values(), *controls.values()):
            if (reply.error or "").startswith(REQUEST_FAILED):
                return Prediction(answer.id, reply="", error=reply.error)
        found = [(_belief(replies[text], controls), text) for text in checks]
        beliefs = [(belief, text) for belief, text in found if belief is not None]
        if not beliefs or fmean(belief for belief, _ in beliefs) >= self.threshold:
            return answer
        weakest = quoted(min(beliefs, key=lambda pair: pair[0])[1])
        return replace(answer, declined=f"{_ABSENT}: the model says no to {weakest}")

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        answers = self.model.answer(inputs)
        pairs = list(zip(inputs, answers, strict=True))
        checks = [_checks(asked.sample.record, a) if a.has_answer else [] for asked, a in pairs]
        # The checks are about the clips that the answer came from.
        shown = [replace(asked, keep=asked.keep or chosen_clips(a)) for asked, a in pairs]
        replies = self._ask(shown, [texts or [] for texts in checks])
        has_odds = [any(_log_odds(r) is not None for r in found.values()) for found in replies]
        controls = self._ask(shown, [(_SURELY_NO + _SURELY_YES) * needed for needed in has_odds])
        return list(map(self._judged, answers, checks, replies, controls))

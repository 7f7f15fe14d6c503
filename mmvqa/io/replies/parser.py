"""What a reply answers, or why it answers nothing."""

from collections.abc import Callable, Sequence

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, clean_answer, normalize_answer
from mmvqa.io.replies.choices import by_letter, by_text, named_option
from mmvqa.io.replies.reasoning import without_reasoning

_CUT_OFF = "The model ran out of tokens before it finished. Raise --max-new-tokens."


def failure(reply: str, ending: str = "stop") -> str | None:
    """Return why a reply is no whole answer, if it is none.

    Args:
        reply: As the model gave it.
        ending: ``"stop"`` if the model finished. ``"length"`` if it ran out of tokens, maybe while
            still reasoning, and ``"truncated"`` if that is known to have been within its answer.
            Or any other of the reasons that servers give, such as ``"content_filter"``.
    """
    if ending in ("length", "truncated"):
        return _CUT_OFF
    if ending == "content_filter":
        return "A content filter stopped the reply."
    return None if without_reasoning(reply).strip() else "The reply is empty."


def _repeats(options: Sequence[str], index: int) -> bool:
    return [*map(normalize_answer, options)].count(normalize_answer(options[index])) > 1


def read_reply(
    record: Record,
    reply: str,
    ending: str = "stop",
    *,
    lettered: bool = False,
    spelling: Callable[[str], str] = clean_answer,
) -> Prediction:
    """Return a prediction with its ``reply``, and its answer or ``error``.

    One that names no option has the index -1. An empty reply has the answer "", and a truncated one
    what it says so far. Any other failed reply has none. The record's answer is never looked at.

    Args:
        record: The question.
        reply: As the model gave it.
        ending: As for ``failure``.
        lettered: Whether the model was asked for a letter. That decides where options are letters.
        spelling: Gives an open answer its final form.
    """
    prediction = Prediction(record.id, reply=reply, error=failure(reply, ending))
    if prediction.error and ending not in ("stop", "truncated"):
        return prediction
    text, options = without_reasoning(reply).strip(), record.options
    if not options:
        prediction.prediction = spelling(text)
        return prediction
    index = by_letter(text, options) if lettered else None
    if index is None:
        index = named_option(text, options)
        if index is None:
            index = -1
        elif by_text(text, options) == index and _repeats(options, index):
            text, index = options[index], None  # A text is right wherever that text stands.
    prediction.prediction = options[index] if index is not None and index >= 0 else text
    prediction.prediction_index = index
    return prediction

"""What a reply answers, or why it answers nothing."""

from collections.abc import Callable, Sequence

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, clean_answer, normalize_answer
from mmvqa.io.replies.choices import named_option
from mmvqa.io.replies.labels import by_letter, by_text
from mmvqa.io.replies.reasoning import closing_mark, without_reasoning
from mmvqa.io.replies.wrappers import bold_ending, stated_answer, unwrapped, without_markup
from mmvqa.io.replies.yes_no import YES_NO, may_be_yes_or_no, yes_or_no

_CUT_OFF = "The model ran out of tokens before it finished. Raise --max-new-tokens."
_FILTERED = "A content filter stopped the reply."
_EMPTY = "The reply is empty."
REQUEST_FAILED = "A request failed:"
FAILURES = (_CUT_OFF, _FILTERED, _EMPTY, REQUEST_FAILED)
"""How the error of a question starts that was asked, and got no whole answer."""

# Each kind of server has its words for these.
_OUT_OF_TOKENS = ("length", "truncated", "max_tokens", "max_output_tokens", "model_length")
_FILTERS = ("content_filter", "safety", "recitation", "blocklist", "prohibited_content", "refusal")


def bad_ending(ending: str) -> str | None:
    """Return why a reply that ended so is no whole answer, whatever it says."""
    if ending.lower() in _FILTERS:
        return _FILTERED
    return _CUT_OFF if ending.lower() in _OUT_OF_TOKENS else None


def failure(reply: str, ending: str = "stop") -> str | None:
    """Return why a reply is no whole answer, if it is none.

    Args:
        reply: As the model gave it.
        ending: ``"stop"`` if the model finished. ``"length"`` if it ran out of tokens, maybe while
            still reasoning, and ``"truncated"`` if that is known to have been within its answer.
            Or any other of the reasons that servers give, such as ``"content_filter"``.
    """
    if reason := bad_ending(ending):
        return reason
    if closing_mark(reply):
        return _CUT_OFF
    return None if without_markup(without_reasoning(reply)) else _EMPTY


def answer_text(reply: str) -> str:
    """Return a reply without its reasoning and its wrappers."""
    return unwrapped(without_reasoning(reply))


def shown_answer(prediction: Prediction) -> str:
    """Return what to show a person: the option that was chosen, or else the model's own words."""
    index = prediction.prediction_index
    if prediction.reply and (index is None or index < 0):
        text = answer_text(prediction.reply)
        if {yes_or_no(text), prediction.prediction} != set(YES_NO):  # A repair may have turned it.
            return text
    return prediction.prediction or ""


def _open_answer(question: str, text: str, reply: str) -> str:
    stated = stated_answer(text)
    if stated == text and (bold := bold_ending(without_reasoning(reply))) and bold in text:
        stated = bold
    if not may_be_yes_or_no(question):
        return stated
    return yes_or_no(stated, question) or yes_or_no(text, question) or stated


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
    if prediction.error not in (None, _EMPTY) and ending != "truncated":
        return prediction
    text, options = answer_text(reply), record.options
    if not options:
        prediction.prediction = spelling(_open_answer(record.question, text, reply))
        return prediction
    index = by_letter(text, options) if lettered else None
    if index is None:
        index = named_option(reply, options, record.numbered_options)
        if index is None:
            index = -1
        elif by_text(text, options) == index and _repeats(options, index):
            text, index = options[index], None  # A text is right wherever that text stands.
    prediction.prediction = options[index] if index is not None and index >= 0 else text
    prediction.prediction_index = index
    return prediction

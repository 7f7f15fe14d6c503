"""Which option a free-text reply names. A reply that names none, or two, is never guessed at."""

import re
from collections.abc import Sequence

from mmvqa.io.replies.labels import by_letter, by_text, plain_text, with_plain_labels
from mmvqa.io.replies.mentions import mentioned
from mmvqa.io.replies.reasoning import after_second_thoughts, without_reasoning
from mmvqa.io.replies.verdicts import closing, leading, preferred, stated
from mmvqa.io.replies.wrappers import stated_answer, unwrapped, without_markup
from mmvqa.io.replies.yes_no import yes_or_no

_NUMBER = re.compile(r"\(?([1-9])(?:[.):](?:\s(.*))?)?", re.DOTALL)
_MARKS = str.maketrans("\u2019\u201c\u201d✔✓☑✗✘", '\'""✅✅✅❌❌', "\ufe0f\r")
_FINAL = re.compile(r"\bfinal (?:answer|choice)\b", re.IGNORECASE)
_TAKEN_BACK = re.compile(r"\W*(?:no\b[,.!]|that(?:'s| is) (?:wrong|incorrect|not))", re.IGNORECASE)


def _chosen(text: str, options: Sequence[str]) -> set[int]:
    """Return the options that a text chooses outright."""
    last = closing(text, options)
    if named := stated(text, options):
        return named | last
    if len(first := leading(text, options)) == 1:
        return first | last
    return last or preferred(text, options) or first  # It may list the options, and then choose.


def _chosen_in_the_end(text: str, options: Sequence[str]) -> set[int]:
    """Return what a text chooses, where a final answer or a correction replaces what came first."""
    finals = [final.start() for final in _FINAL.finditer(text)]
    if finals and (named := stated(text[finals[-1] :], options)):
        return named
    named = _chosen(text, options)
    if not (later := after_second_thoughts(text)):
        return named
    if corrected := _chosen(later, options):
        return corrected
    if _TAKEN_BACK.match(later):
        return {len(options)}  # No option, and nothing that was said before counts.
    return named and named | mentioned(later, options)


def _named(text: str, options: Sequence[str], numbered: bool) -> set[int]:
    for whole in (by_text, by_letter):
        if (place := whole(text, options)) is not None:
            return {place}
    if numbered and (number := _NUMBER.fullmatch(stated_answer(text))):
        rest = number[2] or ""
        # With other words after it, the number may start a list of steps.
        if not rest or by_text(rest.partition("\n")[0], options) is not None:
            text = f"Option {number[1]}: {rest}"
    text = with_plain_labels(text, options, numbered)
    named, plain = _chosen_in_the_end(text, options), list(map(plain_text, options))
    if not named and {"yes", "no"} <= set(plain) and (said := yes_or_no(text)):
        return {plain.index(said)}
    return named or mentioned(text, options)


def named_option(reply: str, options: Sequence[str], numbered: bool = False) -> int | None:
    """Return the option that a reply names, counted from 0.

    The first of these that names any decides: the whole reply; a final answer or a correction; a
    statement such as "the answer is B"; a letter at the start or the end; a preference such as
    "(B) fits better"; a letter or an option's text anywhere, if it is not denied. What is in answer
    tags or a box is read before the rest.

    Args:
        reply: As the model gave it.
        options: Their texts, without labels.
        numbered: Whether they were shown with numbers from 1, so that a number alone names one.
    """
    reply = without_reasoning(reply).strip()
    if (place := by_text(reply, options)) is not None:
        return place
    reply, options = reply.translate(_MARKS), [option.translate(_MARKS) for option in options]
    named = _named(inner := unwrapped(reply), options, numbered)
    if not named and (whole := without_markup(reply)) != inner:
        named = stated(whole, options) or leading(whole, options)
    return place if len(named) == 1 and (place := named.pop()) < len(options) else None

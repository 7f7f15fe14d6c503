"""The English words by which a question names a part of its video, with no look at the video."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from mmvqa.io.records import Span, canonical_answer

# How far a stated time reaches to either side, in seconds.
_AROUND = 2.0
MOST_CHARACTERS = 2000
"""Words of time are looked for in this much of a question."""
_VIDEO = r"(?:the |this )?(?:video clip|video|clip|recording|footage|film|movie)\b"
# "The end of the rope" and "the man in the middle waves" are about places.
_OF_THE_VIDEO = rf"(?: of {_VIDEO}|\b(?! of\b))"
_ENDS_A_CLAUSE = r"(?= *(?:$|[,.?!;]|(?:after|before|when|while|as|and then)\b))"
_NO_PLACE = "".join(
    rf"(?<!\b{word} )" for word in ("is", "are", "was", "one", "standing", "sitting", "located")
)
_AT = r"\b(?:at|in|on|near|nearing|towards?|around|during|by) the (?:very )?"
_PARTS = {
    rf"{_AT}(?:beginning|start|opening)(?: part)?{_OF_THE_VIDEO}": (0.0, 0.3),
    rf"\bat first{_ENDS_A_CLAUSE}|\binitially\b": (0.0, 0.3),
    rf"{_AT}middle(?: part)? of {_VIDEO}|\b(?:half|mid)-?way through(?: {_VIDEO}|{_ENDS_A_CLAUSE})"
    rf"|{_NO_PLACE}{_AT}middle(?: part)?{_ENDS_A_CLAUSE}": (0.3, 0.7),
    rf"{_AT}(?:end|ending)(?: part)?{_OF_THE_VIDEO}": (0.7, 1.0),
    rf"\bafter the middle(?: part)?(?: of {_VIDEO}|{_ENDS_A_CLAUSE})": (0.5, 1.0),
    rf"{_AT}first half{_OF_THE_VIDEO}": (0.0, 0.5),
    rf"{_AT}(?:second|last|latter) half{_OF_THE_VIDEO}": (0.5, 1.0),
    rf"\bthe (?:beginning|start) of {_VIDEO}": (0.0, 0.3),
    rf"\bthe middle of {_VIDEO}": (0.3, 0.7),
    rf"\bthe end(?:ing)? of {_VIDEO}": (0.7, 1.0),
}

_NUMBER = r"\d{1,6}(?:\.\d{1,6})?"
_UNIT = r"(?:hours?|minutes?|mins?|seconds?|secs?)\b"
# A time of day is not a time in the video.
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,6})?(?![\d:])(?! ?(?:[ap]\.?m\b|o'clock))"
_AMOUNT = rf"{_NUMBER}(?:[ -]?{_UNIT}| ?s\b)"
_TIME = rf"(?:{_CLOCK}|{_AMOUNT}(?: (?:and )?{_NUMBER} ?sec(?:ond)?s?\b)?)"
_IN_THE_VIDEO = rf"(?: mark)?(?: (?:of|in|into) {_VIDEO})?"
_RANGE = re.compile(
    rf"\b(?:(?:from|between|at|in|during) )?({_TIME}|(?<![\d:.]){_NUMBER})"
    rf"(?: (?:to|and|until) | ?[-\u2013] ?)({_TIME}){_IN_THE_VIDEO}",
    re.IGNORECASE,
)
_POINT = re.compile(
    rf"\b(at|around|near|before|until|after|from) (?:about |around |the |time )?({_TIME})"
    rf"{_IN_THE_VIDEO}(?! (?:of|per|a|an)\b)(?: on(?:wards?)?{_ENDS_A_CLAUSE})?"
    rf"|\b({_TIME}) into {_VIDEO}",
    re.IGNORECASE,
)
_EDGE = re.compile(
    rf"\b(?:(?:in|during|within|for|over) )?the (first|opening|last|final) (?:([\w.-]+) )?"
    rf"({_UNIT}){_OF_THE_VIDEO}",
    re.IGNORECASE,
)
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


class Named(NamedTuple):
    """A part of a video.

    Attributes:
        words: Where those that name it stand in the question.
        is_vague: Whether they leave its length open, as "near the end" does.
    """

    span: Span
    words: slice
    is_vague: bool = False


def _seconds(text: str, unit: str = "s") -> float:
    if ":" in text:
        return sum(float(part) * 60**place for place, part in enumerate(text.split(":")[::-1]))
    amounts = re.findall(rf"({_NUMBER})[ -]?([hms]?)", text.lower())
    return sum(float(number) * _SECONDS_IN[letter or unit] for number, letter in amounts)


def _stated(question: str) -> Iterator[Named]:
    """Yield the times that a question gives in figures. They are on the video's own clock."""
    for found in _RANGE.finditer(question):
        unit = re.search("[hms]|$", found[2].lower())
        start, end = _seconds(found[1], (unit and unit[0]) or "s"), _seconds(found[2])
        if start < end and (found[0][0].isalpha() or ":" in found[1]):
            yield Named((start, end), slice(*found.span()))
    for found in _POINT.finditer(question):
        time, word = _seconds(found[2] or found[3]), (found[1] or "at").lower()
        span = time - _AROUND, time + _AROUND
        if word in ("before", "until", "after", "from"):
            span = (time, math.inf) if word in ("after", "from") else (-math.inf, time)
        yield Named(span, slice(*found.span()))


def _relative(question: str, whole: Span) -> Iterator[Named]:
    """Yield the parts that a question names by where they lie in the whole."""
    first, last = whole
    for found in _EDGE.finditer(question):
        count = canonical_answer(found[2] or "few" * found[3].endswith("s") or "1")
        if re.fullmatch(_NUMBER, count := count.replace("few", "5")):
            length = _seconds(count, found[3][0].lower())
            is_first = found[1].lower() in ("first", "opening")
            span = (first, first + length) if is_first else (last - length, last)
            yield Named(span, slice(*found.span()))
    for pattern, (start, end) in _PARTS.items():
        for found in re.finditer(pattern, question, re.IGNORECASE):
            span = first + start * (last - first), first + end * (last - first)
            yield Named(span, slice(*found.span()), end - start < 0.5)


def named_parts(question: str, whole: Span) -> list[Named]:
    """Return each part that a question names, in its order. One may lie outside the ``whole``."""
    question, parts = question[:MOST_CHARACTERS], list[Named]()
    for part in (*_stated(question), *_relative(question, whole)):
        if not any(
            part.words.start < o.words.stop and o.words.start < part.words.stop for o in parts
        ):
            parts.append(part)
    return sorted(parts, key=lambda part: part.words.start)


def within(span: Span, whole: Span) -> Span | None:
    start, end = max(span[0], whole[0]), min(span[1], whole[1])
    return (start, end) if start < end else None


def named_span(question: str, whole: Span) -> Span | None:
    """Return the first part of the ``whole`` that a question names, if it names any."""
    spans = (within(part.span, whole) for part in named_parts(question, whole))
    return next(filter(None, spans), None)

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
_FLAGS = re.IGNORECASE | re.ASCII
VIDEO = r"(?:the |this )?(?:video clip|video|clip|recording|footage|film|movie)\b"
# "The end of the rope" and "the end zone" are places.
_PLACES = "of|zone|table|line|point|gate|block|position|button|ceremony|screen|wall|row|seat"
_OF_THE_VIDEO = rf"(?: of {VIDEO}|\b(?! (?:{_PLACES})s?\b))"
_ENDS_A_CLAUSE = r"(?= *(?:$|[,.?!;]|(?:after|before|when|while|as|and then)\b))"
_AT = r"\b(?:at|in|on|near|nearing|towards?|around|during) the (?:very )?"
# "By the end of the video" and "from the start of the video" are about all of it.
_THE = "".join(rf"(?<!\b{word} )" for word in ("by", "to", "until", "till", "from", "since"))
_THE += r"\bthe "
_BEGINNING, _MIDDLE, _END = (0.0, 0.3), (0.3, 0.7), (0.7, 1.0)
_BARE_MIDDLE = rf"{_AT}middle(?: part)?{_ENDS_A_CLAUSE}"
_PARTS = {
    rf"{_AT}(?:beginning|start)(?: part)?{_OF_THE_VIDEO}": _BEGINNING,
    rf"\bat first{_ENDS_A_CLAUSE}|\binitially\b": _BEGINNING,
    rf"{_AT}middle(?: part)? of {VIDEO}": _MIDDLE,
    rf"\b(?:half|mid)-?way through(?: {VIDEO}|{_ENDS_A_CLAUSE})": _MIDDLE,
    _BARE_MIDDLE: _MIDDLE,
    rf"{_AT}(?:end|ending)(?: part)?{_OF_THE_VIDEO}": _END,
    rf"\bafter the middle(?: part)?(?: of {VIDEO}|{_ENDS_A_CLAUSE})": (0.5, 1.0),
    rf"{_AT}first half{_OF_THE_VIDEO}": (0.0, 0.5),
    rf"{_AT}(?:second|last|latter) half{_OF_THE_VIDEO}": (0.5, 1.0),
    rf"{_THE}(?:beginning|start|opening) of {VIDEO}": _BEGINNING,
    rf"{_THE}middle of {VIDEO}": _MIDDLE,
    rf"{_THE}end(?:ing)? of {VIDEO}": _END,
    rf"(?:\bin )?{_THE}(?:first|opening) (?:frame|scene|shot){_OF_THE_VIDEO}": (0.0, 0.1),
    rf"(?:\bin )?{_THE}(?:last|final|closing) (?:frame|scene|shot){_OF_THE_VIDEO}": (0.9, 1.0),
    rf"(?<=\bdoes ){VIDEO} (?:begin|start)\b": _BEGINNING,
    r"(?<=\bdescribe )the (?:beginning|start)\W*$": _BEGINNING,
    rf"(?<=\bdoes ){VIDEO} (?:end|finish)\b|(?<=\bdescribe )the end(?:ing)?\W*$": _END,
}
# "In the middle" is a time only in a sentence that asks what is done, or that starts with it.
_OF_A_DEED = re.compile(r"^\W*$|\b(?:why|how (?!many)|do|does|did|happens?|happened)\b", _FLAGS)
# "Is it done after 20 minutes?" is about a length of time.
_OF_A_LENGTH = re.compile(r"(?:is|are|was|were|does|do|did|will|can|should|how long)\b", _FLAGS)

_WORDS = "one|two|three|four|five|six|seven|eight|nine|ten|fifteen|twenty|thirty|forty|fifty"
_NUMBER = rf"(?:\d{{1,6}}(?:\.\d{{1,6}})?|(?:{_WORDS})\b)"
_UNIT = r"(?:hours?|minutes?|mins?|seconds?|secs?)\b"
# A time of day is not a time in the video, and nor are "the 80s".
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,6})?(?![\d:])(?! ?(?:[ap]\.?m\b|o'clock))"
_AMOUNT = rf"(?:{_NUMBER}[ -]?{_UNIT}|(?<!the ){_NUMBER} ?s\b)"
_TIME = rf"(?:{_CLOCK}|{_AMOUNT}(?:,? (?:and )?{_AMOUNT}){{0,2}}(?: \d\d?{_ENDS_A_CLAUSE})?)"
_IN_THE_VIDEO = rf"( mark)?( (?:of|in|into) {VIDEO})?"
_RANGE = re.compile(
    rf"\b(?:(?:from|between|at|in|during) )?({_TIME}|(?<![\d:.]){_NUMBER})"
    rf"(?: (?:to|and|until) | ?[-\u2013] ?)({_TIME}){_IN_THE_VIDEO}",
    _FLAGS,
)
_POINT = re.compile(
    rf"\b(at|around|near|before|until|after|from) (?:about |around |the |time )?({_TIME})"
    rf"{_IN_THE_VIDEO}(?! (?:of|per|a|an)\b)(?: on(?:wards?)?{_ENDS_A_CLAUSE})?",
    _FLAGS,
)
_INTO = re.compile(
    rf"\b({_TIME}) (?:into {VIDEO}|in{_ENDS_A_CLAUSE})|\bat (minute|second) ({_NUMBER})", _FLAGS
)
_EDGE = re.compile(
    rf"\b(?:(?:in|during|within|for|over) )?the (first|opening|last|final) "
    rf"(?:({_AMOUNT})|(few )?({_UNIT})){_OF_THE_VIDEO}",
    _FLAGS,
)
_SECONDS_IN, _A_FEW = {"h": 3600, "m": 60, "s": 1}, 5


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
    """``unit`` is that of a bare number. After another amount, a bare one is the next smaller."""
    if ":" in text:
        return sum(float(part) * 60**place for place, part in enumerate(text.split(":")[::-1]))
    total = 0.0
    for number, letter in re.findall(rf"({_NUMBER})[ -]?([hms]?)", text.lower()):
        total += float(canonical_answer(number)) * _SECONDS_IN[unit := letter or unit]
        unit = "m" if unit == "h" else "s"
    return total


def _stated(question: str) -> Iterator[Named]:
    """Yield the times that a question gives in figures. They are on the video's own clock."""
    for found in _RANGE.finditer(question):
        units = re.findall(rf"{_NUMBER}[ -]?([hms])", found[2].lower())
        start, end = _seconds(found[1], [*units, "s"][0]), _seconds(found[2])
        if start < end and (found.start() < found.start(1) or ":" in found[1]):
            yield Named((start, end), slice(*found.span()))
    for found in _POINT.finditer(question):
        time, word = _seconds(found[2]), found[1].lower()
        span = time - _AROUND, time + _AROUND
        if word in ("before", "until", "after", "from"):
            span = (time, math.inf) if word in ("after", "from") else (-math.inf, time)
            if _OF_A_LENGTH.match(question) and not (":" in found[2] or found[3] or found[4]):
                continue
        yield Named(span, slice(*found.span()))
    for found in _INTO.finditer(question):
        time = _seconds(found[1] or f"{found[3]} {found[2]}")
        yield Named((time - _AROUND, time + _AROUND), slice(*found.span()))


def _relative(question: str, whole: Span) -> Iterator[Named]:
    """Yield the parts that a question names by where they lie in the whole."""
    first, last = whole
    for found in _EDGE.finditer(question):
        length = _seconds(found[2] or f"{_A_FEW if found[4][-1] in 'sS' else 1} {found[4]}")
        is_first = found[1].lower() in ("first", "opening")
        span = (first, first + length) if is_first else (last - length, last)
        yield Named(span, slice(*found.span()))
    for pattern, (start, end) in _PARTS.items():
        for found in re.finditer(pattern, question, _FLAGS):
            sentence = re.split("[.?!]", question[: found.start()])[-1]
            if pattern != _BARE_MIDDLE or _OF_A_DEED.search(sentence):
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
    parts.sort(key=lambda part: part.words.start)
    if len(parts) == 2 and all(math.inf in map(abs, part.span) for part in parts):
        both = within(parts[0].span, parts[1].span)  # As in "after 1:20 and before 1:40".
        return [part._replace(span=both or part.span) for part in parts]
    return parts


def within(span: Span, whole: Span) -> Span | None:
    start, end = max(span[0], whole[0]), min(span[1], whole[1])
    return (start, end) if start < end else None


def named_span(question: str, whole: Span) -> Span | None:
    """Return the first part of the ``whole`` that a question names, if it names any."""
    spans = (within(part.span, whole) for part in named_parts(question, whole))
    return next(filter(None, spans), None)

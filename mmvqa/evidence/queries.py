"""What an English question says of when: before, after or while, first or last, in what order."""

import math
import re
from dataclasses import dataclass, replace

from mmvqa.evidence.premises import asks, subject_of
from mmvqa.evidence.time_words import MOST_CHARACTERS, VIDEO, Named, named_parts, within
from mmvqa.io.records import Span

_MOST_EVENTS = 6
# "Near the end" is seldom at the inner edge of the part that it names.
_NARROWED = 0.2
# A stated part as short as this is read as it is.
_NEEDS_NO_SEARCH = 4.0


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.DOTALL)


# In "looks after" and "the day before", the word relates no events.
_IDIOM = _pattern(
    r"\b(?:(?:look|chas|nam|tak)(?:e|s|es|ed|ing)?|r[ua]n(?:s|ning)?) after (?!\w+ing\b)"
    r"(?!(?:he|she|it|they)\b)|\b(?:a|the|little|short) while\b|\bone after (?:the other|another)\b"
)
_RELATION = _pattern(
    r"(?:\b(?:right|just|immediately|directly|shortly|soon) )?"
    r"\b(before|prior to|(?<=\bwhat )precedes|after|(?<!\bthe )following(?= the\b)"
    r"|(?<=\bwhat )follows|while|whilst|during|(?<=[\w,] )when)"
    r"\b(?! (?:the|this) (?:video|clip)\b)(?= +\W?\w)"
)
_MEANING = dict.fromkeys(("before", "prior to", "precedes"), "before")
_MEANING |= dict.fromkeys(("after", "following", "follows"), "after")
_OF_ITS_OWN = _pattern(r" *(?:(?:the|an?)\b|[^\w ]|\w+(?<!ing)\W*$)")
_OPENS_A_CLAUSE = _pattern(r"(?:^|[,.;:?]) *$")
_ASKS_NEXT = _pattern(r"[,.;] *(?=(?:what|who|where|why|how|which)\b)")
_NEXT_CLAUSE = _pattern(r",|(?= (?:what|who|where|why|how|which)\b)")
_BETWEEN = _pattern(
    r"\b(?:after (.+?),? (?:and|but) before|(?:happens?|happened|shown|seen|comes|appears) between"
    r" (.+?) and) ([^,?]+)|\bbefore (.+?),? (?:and|but) after ([^,?]+)"
)
_IN_THE_VIDEO = _pattern(rf"\b(?:in|of|during) {VIDEO}(?= *(?:$|[,.?:])),?")
_THE_OTHER = _pattern(r"\b(?:before|after|than) (?:the others?|another)\W*$")
_EITHER_WAY = _pattern(r"(.+?)\b(?:before or after|after or before|earlier or later than)\b(.+)")
_COMPARED = _pattern(r"(.+?)\b(?:before|after|earlier than|later than|prior to)\b(.+)")
_YES_OR_NO = _pattern(r"(?:does|do|did|is|are|was|were|has|have)\b")
_WHICH_FIRST = _pattern(
    r"\b(?:which|what|who)\b[^,:?]{0,60}?\b(?<!of the )(?:first|last|earlier|later)"
    r"\b[^,:?]{0,20}[,:?](.+\bor\b.+)"
)
_IN_ORDER = _pattern(
    r"\bin (?:what|which) (?:order|sequence)\b(.*)|\bthe (?:order|sequence) (?:of|in which)\b(.*)"
    r"|\b(?:chronological|correct|right) (?:order|sequence)\b(.*)"
)
_BETWEEN_EVENTS = _pattern(r"[,:;?]|\b(?:and|or|then)\b")
_OCCURRENCE = _pattern(
    r"\b(?:for )?the (?:very )?(first|last|final) time\b"
    r"|\b(first|last)(?= (?:appear|seen|sees?\b|shown|shows?\b|visible|mention|enter|said|say))"
    r"|(?<=\bthe )(first|last)(?= \w+ (?:shown|seen|to appear|that|he|she|they)\b)"
    r"|\b(first|last)(?= *[?.]? *$)"
)


@dataclass(frozen=True)
class Query:
    """What to look for, and where.

    Attributes:
        whole: The video, or the window that is asked about.
        scope: As much of it as must be searched.
        text: The question without its time words. It is empty if it then names nothing.
        parts: The parts of the whole that its words name.
        outside: The words that name a time outside the whole, which are not followed.
        occurrence: ``"first"`` or ``"last"``, if it asks for one time of several.
        relation: ``"before"``, ``"after"`` or ``"while"`` its event; ``"between"`` two; or
            their ``"order"``.
        events: Those events.
        main: The question without its event, or an empty text if that names nothing.
    """

    whole: Span
    scope: Span
    text: str = ""
    parts: tuple[Span, ...] = ()
    outside: tuple[str, ...] = ()
    occurrence: str | None = None
    relation: str | None = None
    events: tuple[str, ...] = ()
    main: str = ""

    @property
    def texts(self) -> list[str]:
        """All that must be embedded to answer it."""
        texts = {"order": self.events, "while": (self.text, *self.events), None: (self.text,)}
        found = texts.get(self.relation, (*self.events, self.main))
        is_stated = self.parts and self.scope != self.whole
        if is_stated and self.scope[1] - self.scope[0] <= _NEEDS_NO_SEARCH and not self.relation:
            return []
        return list(dict.fromkeys(filter(None, found)))

    @property
    def is_about_order(self) -> bool:
        return (
            self.relation in ("before", "after", "between", "order") or self.occurrence is not None
        )


def _naming(text: str) -> str:
    """Return a part of a question, tidied, or an empty text if it names nothing to look for."""
    text = re.sub(r" (?=[?,.])", "", " ".join(text.split())).lstrip(" ,;:").rstrip(" ,;:")
    return text if subject_of(text) else ""


def _events_in_order(question: str, options: tuple[str, ...]) -> list[str] | None:
    """Return the events whose order a question asks for, or None if it asks for no order."""
    if _THE_OTHER.search(question):
        return list(options)
    is_closed = _YES_OR_NO.match(question) and not _IDIOM.search(question)
    if found := _EITHER_WAY.match(question) or (is_closed and _COMPARED.match(question)):
        return list(found.groups())
    if found := _WHICH_FIRST.search(question) or _IN_ORDER.search(question):
        listed = _BETWEEN_EVENTS.split(found[found.lastindex or 0])
        # Options such as "a dog, then a cat" all list the same events.
        return listed if len(listed) > 2 or not options else _BETWEEN_EVENTS.split(options[0])
    return None


def _related(query: Query, question: str) -> Query:
    if found := _BETWEEN.search(question):
        ends = tuple(_naming(text.rstrip("?. ")) for text in filter(None, found.groups()))
        if all(ends):
            return replace(query, relation="between", events=ends[:: -1 if found[4] else 1])
    idioms = [found.span() for found in _IDIOM.finditer(question)]
    for found in _RELATION.finditer(question):
        if any(start < found.end() <= end for start, end in idioms):
            continue
        main, event = question[: found.start()], question[found.end() :]
        if _OPENS_A_CLAUSE.search(main) and not asks(main):  # "After it rings, who leaves?"
            splitter = _ASKS_NEXT if _ASKS_NEXT.search(event) else _NEXT_CLAUSE
            event, main = [*splitter.split(event, maxsplit=1), ""][:2]
        relation = _MEANING.get(found[1].lower(), "while")
        # "She rests after running" describes one happening, as a caption does.
        is_caption = not asks(question) and not asks(main) and _naming(main)
        if is_caption and (relation == "while" or not _OF_ITS_OWN.match(event)):
            break
        if event := _naming(event.rstrip("?. ")):
            return replace(query, relation=relation, events=(event,), main=_naming(main))
    return query


def _narrowed(part: Named, whole: Span) -> Span | None:
    start, end = part.span
    if not part.is_vague:
        return within(part.span, whole)
    cut = _NARROWED * (end - start)
    early, late = start > whole[0], not math.isclose(end, whole[1])
    share = cut / max(early + late, 1)
    return within((start + share * early, end - share * late), whole)


def parse_query(
    question: str, whole: Span, options: tuple[str, ...] | None = None, has_clock: bool = True
) -> Query:
    """Read a question's words of time. One in another language is all ``text``.

    Args:
        question: Or any text to look for.
        whole: The video, or the window that is asked about.
        options: Its options, which may list the events whose order it asks for.
        has_clock: Whether ``whole`` is in seconds. If not, stated times are not followed.
    """
    question = " ".join(question[:MOST_CHARACTERS].split())
    named = [part for part in named_parts(question, whole) if has_clock or part.is_vague]
    inside = [(part, span) for part in named if (span := _narrowed(part, whole))]
    outside = tuple(question[part.words] for part in named if not within(part.span, whole))
    for part in reversed(named):
        question = question[: part.words.start] + question[part.words.stop :]
    question = _IN_THE_VIDEO.sub("", question)
    question, parts = question.strip(" ,"), tuple(dict.fromkeys(span for _, span in inside))
    query = Query(whole, whole, _naming(question), parts, outside)
    if (events := _events_in_order(question, options or ())) is not None and not parts[1:]:
        named_events = dict.fromkeys(filter(None, (_naming(e.strip("?. ")) for e in events)))
        return replace(query, relation="order", events=tuple(named_events)[:_MOST_EVENTS])
    if (found := _OCCURRENCE.search(question)) and "how long" not in question.lower():
        word = found[found.lastindex or 0].lower().replace("final", "last")
        question = question[: found.start()] + question[found.end() :]
        query = replace(query, text=_naming(question), occurrence=word)
        if not (query.text or parts):  # As in "what happens first?"
            if events := [text for text in map(_naming, options or ()) if text][:_MOST_EVENTS]:
                return Query(whole, whole, relation="order", events=tuple(events))
            edge = parse_query("at the start" if word == "first" else "at the end", whole)
            return replace(edge, occurrence=word)
    query = _related(query, question)
    if parts and not query.relation and not any(part.is_vague for part, _ in inside):
        return replace(query, scope=(min(parts)[0], max(end for _, end in parts)))
    return query

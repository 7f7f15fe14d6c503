"""A question's evidence: the moments that match it, where its words of time say."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mmvqa.evidence.moments import MOST_MOMENTS, ranked_runs
from mmvqa.evidence.premises import names_only_people, subject_of
from mmvqa.evidence.queries import Query
from mmvqa.evidence.time_words import within
from mmvqa.evidence.tracks import Scale, Track
from mmvqa.io.predictions import NOTHING_MATCHES, Moment, Quote
from mmvqa.io.records import Span
from mmvqa.messages import clock_span, quoted

_WEAK = -1.0
_MOST_READ, _MOST_QUOTES = 4, 3
# In an encoder's units: how far behind the best a moment may be and still be read, and count as
# another time that the same thing is shown; and how much less "a man" needs than "a giraffe".
_AS_GOOD, _AGAIN, _PEOPLE = 0.5, 1.25, 2.5
# In seconds: how much is read of an event, beside a cut and within a scene, and beyond the event.
_TAIL_AT_A_CUT, _TAIL, _LEAST_BEYOND, _BEYOND = 1.0, 4.0, 2.0, 6.0
# What follows an event that cannot be placed is at least unlikely to be in this first share.
_UNPLACED = 0.4


class Search(NamedTuple):
    """A track, and the vector in its space of each of a query's ``texts``."""

    track: Track
    vectors: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, track: Track, query: Query, embed: Callable[[list[str]], np.ndarray]) -> "Search":
        texts = query.texts
        vectors = embed([subject_of(text) or text for text in texts]) if texts else ()
        return cls(track.cut_to(query.scope), dict(zip(texts, vectors, strict=True)))

    def vector(self, texts: Sequence[str]) -> np.ndarray:
        total = np.sum([self.vectors[text] for text in texts], 0)
        return total / (np.linalg.norm(total) + 1e-9)


class Hit(NamedTuple):
    """A moment.

    Attributes:
        logit: Of its score.
        search: Where it was found, if it was searched for.
        is_all: Whether it is all that was searched.
        quotes: Its best cues, if it was found in text.
    """

    start: float
    end: float
    logit: float
    search: Search | None = None
    is_all: bool = False
    quotes: tuple[Quote, ...] = ()

    @property
    def moment(self) -> Moment:
        return self.start, self.end, round((1 + math.tanh(self.logit / 2)) / 2, 6)


@dataclass(frozen=True)
class Evidence:
    """What a search found.

    Attributes:
        hits: All that matches, best first. It is None if the question names nothing to look for.
        read: What to answer from, best first. If it is empty, that is the whole video.
        notes: What its user should know.
    """

    query: Query
    searches: Sequence[Search] = ()
    hits: list[Hit] | None = None
    read: list[Hit] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return not self.read or (self.read[0].is_all and not self.query.parts)

    @property
    def span(self) -> Span:
        return self.read[0][:2] if self.read else self.query.whole

    @property
    def read_spans(self) -> list[Span]:
        return [hit[:2] for hit in self.read]

    def levels(self, times: Sequence[float]) -> np.ndarray:
        """Return how well the video matches at each of some times, from 0 to 1."""
        levels = np.zeros(len(times))
        for search in (search for search in self.searches if search.vectors and len(search.track)):
            track, vectors = search.track, np.array(list(search.vectors.values()))
            places = (track.spans[:, 0].searchsorted(times, "right") - 1).clip(0)
            scores = track.scale.score((track.vectors[places] @ vectors.T).max(1))
            starts, ends = track.spans[places].T
            levels = np.maximum(levels, scores * ((starts <= times) & (times <= ends)))
        return levels


def _quotes(track: Track, vector: np.ndarray, span: Span) -> tuple[Quote, ...]:
    if track.texts is None:
        return ()
    places = np.flatnonzero(track.during(span))
    matches = track.vectors[places] @ vector
    best: dict[str, Quote] = {}
    for rank in np.argsort(-matches, kind="stable"):
        if len(best) < _MOST_QUOTES and matches[rank] >= matches.max() - 2 * track.scale.unit:
            text, (start, end) = track.texts[places[rank]], track.spans[places[rank]].tolist()
            best.setdefault(text, (start, end, text))
    return tuple(sorted(best.values()))


def least_logit(scale: Scale, texts: Sequence[str], count: float) -> float:
    """Return what a moment needs in order to match, where so many vectors are searched."""
    return scale.logit(scale.least_among(count)) - _PEOPLE * all(map(names_only_people, texts))


@dataclass(frozen=True)
class _Finder:
    searches: Sequence[Search]
    most: int
    among: int

    def hits(self, texts: Sequence[str], part: Span) -> list[Hit]:
        """Return what matches in any track. Of two hits that mostly overlap, the better stays."""
        found = []
        for search in self.searches:
            track, scale, vector = search.track, search.track.scale, search.vector(texts)
            # Beside frames, a line of text must be more than the nearest thing to a match.
            is_extra = track.texts is not None and len(self.searches) > 1
            count = math.inf if is_extra else max(len(track), self.among)
            least = least_logit(scale, texts, count)
            for start, end, similarity, is_all in ranked_runs(track, vector, part, self.most):
                if (logit := scale.logit(similarity)) >= least:
                    quotes = _quotes(track, vector, (start, end))
                    found.append(Hit(start, end, logit, search, is_all, quotes))
        # What is shown throughout says less about when than a line that is said once.
        found = [hit for hit in found if not hit.is_all or not any(_sharper(o, hit) for o in found)]
        kept: list[Hit] = []
        for hit in sorted(found, key=lambda hit: -hit.logit):
            if (twin := next((n for n, o in enumerate(kept) if _overlap(hit, o)), None)) is None:
                kept.append(hit)
            elif not kept[twin].quotes:
                kept[twin] = kept[twin]._replace(quotes=hit.quotes)
        return kept[: self.most]


def _sharper(hit: Hit, throughout: Hit) -> bool:
    return not hit.is_all and hit.logit > min(0, throughout.logit)


def _overlap(one: Hit, other: Hit) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared > min(one.end - one.start, other.end - other.start) / 2


def _near_best(hits: Sequence[Hit], margin: float) -> list[Hit]:
    return [hit for hit in hits if hit.logit >= hits[0].logit - margin]


def _occurrences(hits: Sequence[Hit]) -> list[Hit]:
    """Return each time that a thing is shown, in their order. Hits that touch are one time."""
    joined: list[Hit] = []
    for hit in sorted(_near_best(hits, _AGAIN), key=lambda hit: hit.start):
        if joined and hit.start <= joined[-1].end:
            better = max(joined[-1], hit, key=lambda hit: hit.logit)
            joined[-1] = better._replace(start=joined[-1].start, end=max(hit.end, joined[-1].end))
        else:
            joined.append(hit)
    return joined


def _one_time(hits: Sequence[Hit], occurrence: str | None) -> Hit:
    times = _occurrences(hits)
    if occurrence is None:
        return max(times, key=lambda hit: hit.logit)
    return times[0 if occurrence == "first" else -1]


def _cuts(search: Search | None) -> np.ndarray:
    """Return the seconds at which the scene changes. A new line of text is no new scene."""
    if search is None or search.track.texts is not None:
        return np.empty(0)
    return search.track.spans[1:, 0][search.track.is_cut()]


def _beside(event: Hit, step: int, whole: Span) -> Hit:
    """Return an event's end and what follows it, or with a ``step`` of -1 what leads to it."""
    edge = event.end if step > 0 else event.start
    room, cuts = abs(whole[step > 0] - edge), step * (_cuts(event.search) - edge)
    beyond = cuts[cuts >= _LEAST_BEYOND].min(initial=min(_BEYOND, room))
    tail = _TAIL_AT_A_CUT if (cuts == 0).any() else _TAIL
    start, end = sorted((edge - step * min(tail, event.end - event.start), edge + step * beyond))
    return event._replace(start=float(start), end=float(end), is_all=False)


def _before_or_after(query: Query, finder: _Finder, part: Span) -> tuple[list[Hit], str] | None:
    step, whole = 1 if query.relation == "after" else -1, query.whole
    # The question takes for granted that there is something beyond its event.
    room = min(_LEAST_BEYOND, (whole[1] - whole[0]) / 10)
    inner = (whole[0], whole[1] - room) if step > 0 else (whole[0] + room, whole[1])
    if not (events := finder.hits(query.events, within(part, inner) or part)):
        return None
    event, name = _one_time(events, query.occurrence), quoted(query.events[0])
    if event.is_all and not query.parts:
        left_out = _UNPLACED * (whole[1] - whole[0])
        span = (whole[0] + left_out, whole[1]) if step > 0 else (whole[0], whole[1] - left_out)
        part_name = "later" if step > 0 else "earlier"
        note = f"{name} matches throughout, so this is just the {part_name} part."
        return [Hit(*span, event.logit)], note
    hits, side = [_beside(event, step, whole)], (event.end, whole[1])
    side = side if step > 0 else (whole[0], event.start)
    if (event.end >= inner[1]) if step > 0 else (event.start <= inner[0]):
        edge = "end" if step > 0 else "start"
        return (
            hits,
            f"{name} is at the video's {edge}, with little {query.relation} it.",
        )
    # What it asks about may be further off, as in "what color is the car after the elephant?"
    if query.main and not query.parts and not names_only_people(query.main):
        further = finder.hits([query.main], side)
        near = max((hit.logit for hit in further if _overlap(hit, hits[0])), default=-math.inf)
        if further and further[0].logit > max(near + _AGAIN, 0):
            hits = [further[0]._replace(is_all=False)]
    return hits, f"This is {query.relation} {name}, which is at {clock_span(*event[:2])}."


def _in_order(query: Query, finder: _Finder, part: Span) -> tuple[list[Hit], list[str]]:
    found = {event: finder.hits([event], part) for event in query.events}
    best = {event: _one_time(hits, None) for event, hits in found.items() if hits}
    notes = [f"Nothing matches {quoted(event)}." for event in found if event not in best]
    for event, hit in sorted(best.items(), key=lambda pair: pair[1].start):
        notes.append(f"{quoted(event)} is at {clock_span(hit.start, hit.end)}.")
    hits = list({hit[:2]: hit for hit in best.values()}.values())
    if len(best) < len(found) or any(hit.is_all for hit in hits) or len(hits) < 2:
        # The order can only be seen in the whole.
        hits = [hit._replace(start=part[0], end=part[1], is_all=True) for hit in hits[:1]]
    return sorted(hits, key=lambda hit: -hit.logit), notes


def _in_part(query: Query, finder: _Finder, part: Span) -> tuple[list[Hit], list[Hit], list[str]]:
    """Return the hits, those of them to read, and the notes."""
    if query.relation == "order":
        hits, notes = _in_order(query, finder, part)
        return hits, hits, notes
    if query.relation in ("before", "after"):
        if found := _before_or_after(query, finder, part):
            return found[0], found[0], [found[1]]
        return [], [], [f"Nothing matches {quoted(query.events[0])}."]
    if (hits := finder.hits([query.text, *query.events], part)) and query.occurrence:
        hits, count = [_one_time(hits, query.occurrence)], len(_occurrences(hits))
        return hits, hits, [f"This is the {query.occurrence} of {count} times."] * (count > 1)
    # A line about a thing is no picture of it, so each track's best is read, even if it is behind.
    firsts = {id(hit.search): hit[:2] for hit in reversed(hits)}.values()
    read = {hit[:2]: hit for hit in hits if hit[:2] in firsts}
    read |= {hit[:2]: hit for hit in _near_best(hits, _AS_GOOD)}
    return hits, list(read.values())[:_MOST_READ], []


def choose_evidence(
    query: Query, searches: Sequence[Search], most: int = MOST_MOMENTS, among: int = 0
) -> Evidence:
    """Return a question's evidence in some tracks of one video.

    Args:
        query: The question.
        searches: The tracks. A query with no ``texts`` needs none.
        most: How many hits to return.
        among: How many vectors are searched in all, if other videos are searched too.
    """
    whole = "{}, outside the video's " + clock_span(*query.whole) + "."
    notes = [whole.format(f"The question says {quoted(words)}") for words in query.outside]
    if not query.texts:
        read = [Hit(*part, math.inf) for part in query.parts]
        return Evidence(query, (), read or None, read, tuple(notes))
    finder, hits, read = _Finder(searches, most, among), list[Hit](), list[Hit]()
    for part in query.parts or [query.whole]:
        found, best, said = _in_part(query, finder, part)
        hits, notes = hits + found, notes + said
        if query.parts:  # The words say where to look, whatever is there.
            best = best[: 1 if len(query.parts) > 1 else None] or [Hit(*part, -math.inf)]
        read += best
    if not hits and not any(note.startswith(NOTHING_MATCHES[:-1]) for note in notes):
        notes.append(NOTHING_MATCHES)
    elif hits and hits[0].is_all and not query.parts and query.relation != "order":
        notes.append("No moment stands out: it matches throughout.")
    if hits and max(hit.logit for hit in hits) < _WEAK:
        notes.append("The match is weak.")
    hits, read = (sorted(some, key=lambda hit: -hit.logit) for some in (hits, read))
    return Evidence(query, searches, hits, read, tuple(notes))


def with_note(evidence: Evidence, note: str | None) -> Evidence:
    return replace(evidence, notes=(*evidence.notes, note)) if note else evidence

"""A question's evidence: the moments that match it, where its words of time say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmvqa.evidence.hits import Hit, Matches, Search, near_best
from mmvqa.evidence.moments import MOST_MOMENTS
from mmvqa.evidence.queries import Query
from mmvqa.evidence.relations import before_or_after, between, first_or_last, in_order
from mmvqa.io.predictions import NOTHING_MATCHES
from mmvqa.io.records import Span
from mmvqa.messages import clock_span, quoted

_MOST_READ = 4
# In an encoder's units: how far behind the best a moment may be and still be read.
_AS_GOOD = 0.5
_WEAK = -1.0  # The logit of a score.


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


def _in_part(query: Query, finder: Matches, part: Span) -> tuple[list[Hit], list[Hit], list[str]]:
    """Return the hits, those of them to read, and the notes."""
    place = {"order": in_order, "before": before_or_after, "after": before_or_after}
    place["between"] = between
    if relate := place.get(query.relation or "", first_or_last if query.occurrence else None):
        hits, notes = relate(query, finder, part)
        return hits, hits, notes
    hits = finder.hits([query.text, *query.events], part)
    # A line about a thing is no picture of it, so each track's best is read, even if it is behind.
    firsts = {id(hit.search): hit[:2] for hit in reversed(hits)}.values()
    read = {hit[:2]: hit for hit in hits if hit[:2] in firsts}
    read |= {hit[:2]: hit for hit in near_best(hits, _AS_GOOD)}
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
    whole = clock_span(*query.whole)
    notes = [f"The question says {quoted(w)}, outside the video's {whole}." for w in query.outside]
    if not query.texts:
        read = [Hit(*part, math.inf) for part in query.parts]
        return Evidence(query, (), read or None, read, tuple(notes))
    finder, hits, read = Matches(searches, most, among), list[Hit](), list[Hit]()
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

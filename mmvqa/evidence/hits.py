"""What matches a text in any of a video's tracks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmvqa.evidence.moments import ranked_runs
from mmvqa.evidence.premises import names_only_people, subject_of
from mmvqa.evidence.queries import Query
from mmvqa.evidence.tracks import Scale, Track
from mmvqa.io.predictions import Moment, Quote
from mmvqa.io.records import Span

_MOST_QUOTES = 3
# In an encoder's units: how much less "a man" needs in order to match than "a giraffe" does.
_PEOPLE = 2.5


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
class Matches:
    """Searches some tracks, ``among`` so many vectors in all, for the ``most`` best hits."""

    searches: Sequence[Search]
    most: int
    among: int

    def hits(self, texts: Sequence[str], part: Span, most: int = 0) -> list[Hit]:
        """Return what matches in any track. Of two hits that mostly overlap, the better stays."""
        found, most = [], max(most, self.most)
        for search in self.searches:
            track, scale, vector = search.track, search.track.scale, search.vector(texts)
            # Beside frames, a line of text must be more than the nearest thing to a match.
            is_extra = track.texts is not None and len(self.searches) > 1
            count = math.inf if is_extra else max(len(track), self.among)
            least = least_logit(scale, texts, count)
            for start, end, similarity, is_all in ranked_runs(track, vector, part, most):
                if (logit := scale.logit(similarity)) >= least:
                    quotes = _quotes(track, vector, (start, end))
                    found.append(Hit(start, end, logit, search, is_all, quotes))
        # What is shown throughout says less about when than a line that is said once.
        found = [hit for hit in found if not hit.is_all or not any(_sharper(o, hit) for o in found)]
        kept: list[Hit] = []
        for hit in sorted(found, key=lambda hit: -hit.logit):
            if (twin := next((n for n, o in enumerate(kept) if overlap(hit, o)), None)) is None:
                kept.append(hit)
            elif not kept[twin].quotes:
                kept[twin] = kept[twin]._replace(quotes=hit.quotes)
        return kept[:most]


def _sharper(hit: Hit, throughout: Hit) -> bool:
    return not hit.is_all and hit.logit > min(0, throughout.logit)


def overlap(one: Hit, other: Hit) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared > min(one.end - one.start, other.end - other.start) / 2


def near_best(hits: Sequence[Hit], margin: float) -> list[Hit]:
    return [hit for hit in hits if hit.logit >= hits[0].logit - margin]

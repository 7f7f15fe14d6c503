"""Moments that a question places by others: the first or last, before or after, in order."""

import math
from collections.abc import Sequence

import numpy as np

from mmvqa.evidence.hits import Hit, Matches, Search, near_best, overlap
from mmvqa.evidence.premises import asks, names_only_people, subject_of
from mmvqa.evidence.queries import Query
from mmvqa.evidence.time_words import within
from mmvqa.io.records import Span
from mmvqa.messages import clock_span, quoted

# In an encoder's units: how far behind the best a moment may be, and still show the same thing.
_AGAIN = 1.25
_MOST_TIMES = 200
# Frames that are less alike than this are seldom of one shot.
_NEW_SHOT = 0.78
# In seconds: how much is read of an event, beside a cut and within a scene, and beyond the event.
_TAIL_AT_A_CUT, _TAIL, _LEAST_BEYOND, _BEYOND = 1.0, 4.0, 2.0, 6.0
# What follows an event that cannot be placed is at least unlikely to be in this first share.
_UNPLACED = 0.4


def _occurrences(hits: Sequence[Hit]) -> list[Hit]:
    """Return each time that a thing is shown, in their order. Hits that touch are one time."""
    joined: list[Hit] = []
    for hit in sorted(near_best(hits, _AGAIN), key=lambda hit: hit.start):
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
    return search.track.spans[1:, 0][search.track.likeness() < _NEW_SHOT]


def _beside(event: Hit, step: int, whole: Span) -> Hit:
    """Return an event's end and what follows it, or with a ``step`` of -1 what leads to it."""
    edge = event.end if step > 0 else event.start
    room, cuts = abs(whole[step > 0] - edge), step * (_cuts(event.search) - edge)
    beyond = cuts[cuts >= _LEAST_BEYOND].min(initial=min(_BEYOND, room))
    tail = _TAIL_AT_A_CUT if (cuts == 0).any() else _TAIL
    start, end = sorted((edge - step * min(tail, event.end - event.start), edge + step * beyond))
    return event._replace(start=float(start), end=float(end), is_all=False)


def before_or_after(query: Query, finder: Matches, part: Span) -> tuple[list[Hit], list[str]]:
    step, whole = 1 if query.relation == "after" else -1, query.whole
    # The question takes for granted that there is something beyond its event.
    room = min(_LEAST_BEYOND, (whole[1] - whole[0]) / 10)
    inner = (whole[0], whole[1] - room) if step > 0 else (whole[0] + room, whole[1])
    name, most = quoted(query.events[0]), _MOST_TIMES * bool(query.occurrence)
    if not (events := finder.hits(query.events, within(part, inner) or part, most)):
        return [], [f"Nothing matches {name}."]
    event = _one_time(events, query.occurrence)
    if event.is_all and not query.parts:
        left_out = _UNPLACED * (whole[1] - whole[0])
        span = (whole[0] + left_out, whole[1]) if step > 0 else (whole[0], whole[1] - left_out)
        part_name = "later" if step > 0 else "earlier"
        note = f"{name} matches throughout, so this is just the {part_name} part."
        return [Hit(*span, event.logit)], [note]
    hits, side = [_beside(event, step, whole)], (event.end, whole[1])
    side = side if step > 0 else (whole[0], event.start)
    if (event.end >= inner[1]) if step > 0 else (event.start <= inner[0]):
        edge = "end" if step > 0 else "start"
        return hits, [f"{name} is at the video's {edge}, with little {query.relation} it."]
    notes = [f"This is {query.relation} {name}, which is at {clock_span(*event[:2])}."]
    if not query.main or query.parts or names_only_people(query.main):
        return hits, notes
    # What it asks about may be further off, as in "what color is the car after the elephant?"
    further = [hit._replace(is_all=False) for hit in finder.hits([query.main], side)]
    if not further:
        absent = f"Nothing matches {quoted(subject_of(query.main))} {query.relation} {name}."
        return (hits, [absent, *notes]) if asks(query.main) else ([], [absent])
    near = max((hit.logit for hit in further if overlap(hit, hits[0])), default=-math.inf)
    is_far = not asks(query.main) or further[0].logit > max(near + _AGAIN, 0)
    return further[:1] if is_far else hits, notes


def _placed(query: Query, finder: Matches, part: Span) -> tuple[dict[str, Hit] | None, list[str]]:
    """Return each event's best moment, or None if one has none, and notes that say when each is."""
    found = {event: finder.hits([event], part) for event in query.events}
    best = {event: _one_time(hits, None) for event, hits in found.items() if hits}
    notes = [f"Nothing matches {quoted(event)}." for event in found if event not in best]
    for event, hit in sorted(best.items(), key=lambda pair: pair[1].start):
        notes.append(f"{quoted(event)} is at {clock_span(hit.start, hit.end)}.")
    return best if len(best) == len(found) else None, notes


def between(query: Query, finder: Matches, part: Span) -> tuple[list[Hit], list[str]]:
    best, notes = _placed(query, finder, part)
    if not best:
        return [], notes
    first, second = (best[event] for event in query.events)
    logit = min(first.logit, second.logit)
    if first.end < second.start:
        return [Hit(first.end, second.start, logit)], notes
    both = min(first.start, second.start), max(first.end, second.end)
    return [Hit(*both, logit)], [*notes, "Nothing lies between them."]


def in_order(query: Query, finder: Matches, part: Span) -> tuple[list[Hit], list[str]]:
    best, notes = _placed(query, finder, part)
    hits = list({hit[:2]: hit for hit in (best or {}).values()}.values())
    if any(hit.is_all for hit in hits) or len(hits) < 2:
        # The order can only be seen in the whole.
        hits = [hit._replace(start=part[0], end=part[1], is_all=True) for hit in hits[:1]]
    return sorted(hits, key=lambda hit: -hit.logit), notes


def first_or_last(query: Query, finder: Matches, part: Span) -> tuple[list[Hit], list[str]]:
    if not (hits := finder.hits([query.text, *query.events], part, _MOST_TIMES)):
        return [], []
    count = len(_occurrences(hits))
    notes = [f"This is the {query.occurrence} of {count} times."] * (count > 1)
    return [_one_time(hits, query.occurrence)], notes

"""From evidence to the fields of a prediction."""

from collections.abc import Sequence

import numpy as np

from mmvqa.evidence.choice import Evidence
from mmvqa.io.predictions import Prediction, Quote

# A chosen clip scores from here to 0.99, and another no more than 1 less this.
_CHOSEN = 0.56
_MOST_QUOTED = 400


def chosen_at(evidence: Evidence, times: Sequence[float]) -> np.ndarray:
    """Say of the frames at some times whether each is read. Each moment gets at least one."""
    at, chosen = np.array(times), np.full(len(times), evidence.is_whole)
    for start, end, *_ in evidence.read:
        inside = (start <= at) & (at < end)
        chosen[inside if inside.any() else np.abs(at - (start + end) / 2).argmin()] = True
    return chosen


def clip_scores(evidence: Evidence, times: Sequence[float]) -> list[float]:
    """Return a score for each frame, which is above one half if it is read.

    All are 1 where no moment stands out, and 0 where nothing matches.
    """
    if evidence.is_whole:
        return [float(evidence.hits != [])] * len(times)
    levels = (0.99 - _CHOSEN) * evidence.levels(times)
    return (levels + _CHOSEN * chosen_at(evidence, times)).tolist()


def quotes_of(evidence: Evidence) -> list[Quote]:
    """Return the cues that match, of what is read, in the order of time."""
    return sorted({quote for hit in evidence.read for quote in hit.quotes})


def shortened(quotes: Sequence[Quote]) -> list[Quote]:
    return [
        (start, end, text[:_MOST_QUOTED] + "..." * (len(text) > _MOST_QUOTED))
        for start, end, text in quotes
    ]


def describe(prediction: Prediction, evidence: Evidence, all_hits: bool = False) -> None:
    """Give a prediction its evidence: the moments that are read, or with ``all_hits`` all."""
    hits = evidence.hits if all_hits or not evidence.hits else evidence.read
    prediction.span, prediction.note = evidence.span, " ".join(evidence.notes) or None
    prediction.moments = None if hits is None else [hit.moment for hit in hits]
    prediction.quotes = shortened(quotes_of(evidence)) or None

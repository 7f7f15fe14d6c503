"""The runs of a track that match a text.

Every run is a candidate, and is the likelier the more its vectors stand out, and the more the
picture changes at its edges. A moment is the stretch that most of the likely runs cover. So it is
tight where the match is clear, and wide where it is in doubt.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmvqa.evidence.tracks import SAME_SCENE, Track
from mmvqa.io.records import Span

MOST_MOMENTS = 10

# These are in standard deviations within the video.
_COST = 0.75  # Of each two seconds of a run. A high peak raises it, and a low one lowers it.
_EDGE, _MOST_CHANGE = 1.0, 2.0
_LIKENESS, _FOCUS = 2.0, 2.5
_SHARPNESS, _LEAST_NOISE = 0.2, 0.05
# In the encoder's units: differences far smaller than this leave the edges in doubt.
_FLAT = 0.4
# Likewise: another scene that matches this much worse is no part of a moment.
_WORSE = 1.5
# A run of more of a video than this is all of it, if the other shots match too.
_MOST = 2 / 3
_USUAL_SECONDS, _LENGTHS = 10.0, (2.0, 60.0)
_SILENCE = 10.0  # No moment bridges more seconds than these between two cues.
_NEVER = 1e4


class Run(NamedTuple):
    """A moment of a track.

    Attributes:
        similarity: That of its best vectors with the text, by which runs are ranked.
        is_all: Whether it is all that was searched, since no part of that stands out.
    """

    start: float
    end: float
    similarity: float
    is_all: bool = False


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-6) if len(values) else values


def _relevance(vectors: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Add to each match its vector's likeness to the best ones, which steadies it."""
    centred = vectors - vectors.mean(0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    standard = _standard(matches)
    best = np.exp(_FOCUS * (standard - standard.max())).astype(centred.dtype) @ centred
    return _standard(standard + _LIKENESS * _standard(centred @ best))


def _around(values: np.ndarray, margin: float) -> slice:
    """Return the items on either side of the greatest, as far as all are within a margin of it."""
    top = int(values.argmax())
    low = np.flatnonzero(values < values[top] - margin)
    return slice(low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(values)))


def _likeliest(gains: np.ndarray, gaps: np.ndarray, edges: np.ndarray, free: np.ndarray) -> slice:
    """Return the items that are at least half as often in a run as the most often is.

    A run's log-weight is the sum of its items' ``gains`` ``[K]``, of the ``gaps`` ``[K]`` before
    all but its first, and of its two ``edges`` ``[K + 1]``. Only ``free`` items are in any.
    """
    ends = np.cumsum(np.where(free, gains, -_NEVER) + gaps)
    starts = np.append(0, ends[:-1]) + gaps
    before = np.logaddexp.accumulate(edges[:-1] - starts)
    after = np.logaddexp.accumulate((edges[1:] + ends)[::-1])[::-1]
    return _around(np.where(free, before + after, -np.inf), math.log(2))


def _trimmed(run: slice, matches: np.ndarray, is_cut: np.ndarray, margin: float) -> slice:
    """Keep a run's best scene, and those beside it that match nearly as well."""
    starts = np.append(0, 1 + np.flatnonzero(is_cut[run.start : run.stop - 1]))
    peaks = np.maximum.reduceat(matches[run], starts)
    kept, edges = _around(peaks, margin), run.start + np.append(starts, run.stop - run.start)
    return slice(edges[kept.start], edges[kept.stop])


def _stands_out(track: Track, matches: np.ndarray, run: slice, rest: np.ndarray) -> bool:
    """Standardising finds a peak in any video, even of one still shot, so look at the raw gain."""
    seconds, least = np.diff(track.spans)[:, 0], track.scale.least[0]
    is_most = track.texts is None and seconds[run].sum() > _MOST * seconds.sum()
    if not rest.any() or (is_most and matches[rest].mean() >= least > -math.inf):
        return False
    same_scene = track.vectors[run].mean(0) @ track.vectors[rest].mean(0) > SAME_SCENE
    return matches[run].mean() - matches[rest].mean() >= track.scale.contrast * (1 + same_scene)


def _run(track: Track, matches: np.ndarray, items: slice | np.ndarray, part: Span) -> Run:
    spans, best = track.spans[items].clip(*part), np.sort(matches[items])[-2:]
    start, end = float(spans[:, 0].min()), float(spans[:, 1].max())
    # One vector can match by chance, but the line that answers a question often stands alone.
    similarity = (best[-1] + max(best[0], best[-1] - track.scale.unit)) / 2
    length = math.log(min(max(end - start, _LENGTHS[0]), _LENGTHS[1]) / _USUAL_SECONDS)
    return Run(start, end, float(similarity) + track.scale.length_bonus * length)


def most_similarity(track: Track, texts: Sequence[np.ndarray]) -> float:
    """Return what no run of a track can exceed, for any of some texts."""
    bonus = track.scale.length_bonus * math.log(_LENGTHS[1] / _USUAL_SECONDS)
    # Unlike `@`, it wakes no BLAS threads, which would fight torch's for the cores at each video.
    similarities = np.einsum("kc,tc->kt", track.vectors, np.array(texts))
    return float(similarities.max(initial=-math.inf)) + bonus


def ranked_runs(track: Track, text: np.ndarray, part: Span, most: int = MOST_MOMENTS) -> list[Run]:
    """Return the best runs within a ``part``, best first, however poorly they match.

    Args:
        track: Of the whole video, which tells what is usual in it.
        text: ``[C]``, of unit length, in the track's space.
        part: The seconds to search.
        most: How many runs to return.
    """
    if not (inside := track.during(part)).any():
        return []
    matches, (starts, ends) = (track.vectors @ text).astype(float), track.spans.T
    relevance = _relevance(track.vectors, matches)
    cost = float(np.clip(_COST, relevance.max() / 4, relevance.max() / 2))
    change = _standard(-track.likeness())
    is_cut = track.is_cut() | (np.abs(np.diff(matches)) > track.scale.cliff * track.scale.unit)
    noise = np.median(np.abs(np.diff(relevance))) if len(track) > 1 else 0
    sharpness = _SHARPNESS / max(noise, _LEAST_NOISE)
    sharpness *= matches.std() / math.hypot(matches.std(), _FLAT * track.scale.unit)
    gains = sharpness * (relevance - cost) * (ends - starts) / 2
    gaps = -sharpness * cost * np.append(0, track.pauses()) / 2
    edges = sharpness * _EDGE * np.r_[_MOST_CHANGE, change.clip(max=_MOST_CHANGE), _MOST_CHANGE]

    is_silent = track.pauses() > _SILENCE
    free, found = inside.copy(), list[slice]()
    best = np.where(inside, matches, -np.inf).argmax()
    # Long runs are taken first, and a brief one may be the best.
    while free.any() and (len(found) < max(most, MOST_MOMENTS) or free[best]):
        items = _trimmed(_likeliest(gains, gaps, edges, free), matches, is_silent, -math.inf)
        found.append(_trimmed(items, matches, is_cut, _WORSE * track.scale.unit))
        free[found[-1]] = False
    runs = sorted(((_run(track, matches, s, part), s) for s in found), key=lambda r: -r[0][2])
    rest = inside.copy()
    rest[runs[0][1]] = False
    if (low := rest & (relevance < cost)).any():  # The rest may show the same thing again.
        rest = low
    if (
        not _stands_out(track, matches, runs[0][1], rest)
        and not is_silent[inside[1:] & inside[:-1]].any()
    ):
        run = _run(track, matches, inside, part)  # A few lines of text are not the whole video.
        return [run._replace(is_all=run.end - run.start > (part[1] - part[0]) / 2)]
    return [run for run, _ in runs[:most]]

"""How sure a figure is. The video, not the question, is the unit of evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from mmvqa.evaluation.scoring import (
    are_counts,
    is_right,
    official_metric,
    official_weights,
    score,
    whole_pairs,
)
from mmvqa.evaluation.sources import source_of, with_sources
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, scored_answer

Flags = NDArray[np.bool_]

LEVEL = 0.95
"""The coverage of the intervals that are shown."""
RESAMPLES = 2000

_ROWS_AT_ONCE = 100


@dataclass(frozen=True)
class Estimate:
    """A percentage or a difference of two, its interval, and the questions behind it."""

    value: float
    low: float
    high: float
    questions: int


def numbered(names: Sequence[str]) -> tuple[NDArray[np.intp], list[str]]:
    """Return each name's number, and the distinct names in the order they first appear."""
    numbers: dict[str, int] = {}
    found = [numbers.setdefault(name, len(numbers)) for name in names]
    return np.array(found, np.intp), list(numbers)


class Bootstrap:
    """Resamples whole videos. Every figure uses the same resamples, so differences are paired.

    Args:
        videos: The video of each question.
    """

    def __init__(self, videos: Sequence[str]) -> None:
        self.videos, names = numbered(videos)
        self.count = count = len(names)
        rng = np.random.default_rng(0)
        self._draws = np.empty((RESAMPLES, count), np.uint8)
        for row in self._draws:
            row[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    def per_video(self, values: ArrayLike, among: Flags | None = None) -> np.ndarray:
        """Return ``[2, videos]``: the sum of the values, and the number of questions."""
        counted = np.ones(len(self.videos)) if among is None else among.astype(float)
        parts = np.asarray(values, float) * counted, counted
        return np.stack([np.bincount(self.videos, part, self.count) for part in parts])

    def rate(self, values: ArrayLike, among: Flags | None = None) -> Estimate:
        """Return the mean of values from 0 to 1, over at least one question."""
        return self._estimate(self.per_video(values, among), 0.0, LEVEL)

    def weighted_rate(self, values: ArrayLike, weights: np.ndarray) -> Estimate:
        """Return the weighted mean of values from 0 to 1."""
        totals = np.stack([self.per_video(part)[0] for part in (weights * values, weights)])
        return replace(self._estimate(totals, 0.0, LEVEL), questions=int((weights > 0).sum()))

    def resampled(self, totals: np.ndarray) -> np.ndarray:
        """From totals ``[N, videos]``, return their sums in each resample, ``[RESAMPLES, N]``."""
        parts = np.array_split(self._draws, RESAMPLES // _ROWS_AT_ONCE)
        return np.concatenate([part @ totals.T for part in parts])

    def difference(
        self,
        first: ArrayLike,
        second: ArrayLike,
        among: Flags | None = None,
        level: float = LEVEL,
        least: float = -1.0,
    ) -> Estimate:
        """Return the mean of ``first`` minus that of ``second``, on the same questions.

        ``least`` is the lowest that it could be on any video.
        """
        values = np.asarray(first, float) - np.asarray(second, float)
        return self._estimate(self.per_video(values, among), least, level)

    def paired(self, first: ArrayLike, second: ArrayLike, level: float = LEVEL) -> Estimate:
        """Return the same for two versions of one model, which differ on few questions.

        It leaves no room for a kind of video that the sample missed, on which they would always
        differ. With that room, 20 videos could not show a gain of 15 points.
        """
        values = np.asarray(first, float) - np.asarray(second, float)
        return self._estimate(self.per_video(values), None, level)

    def _estimate(self, totals: np.ndarray, least: float | None, level: float) -> Estimate:
        value, videos = totals[0].sum() / totals[1].sum(), np.count_nonzero(totals[1])
        tail = (1 - level) / 2
        # No resample can show a kind of video that the sample missed, and this share of all videos
        # could be of such a kind. It keeps "10 right of 10" from having an interval of no width.
        missed = 0 if least is None else 1 - tail ** (1 / videos)
        low, high = value - missed * (value - (least or 0)), value + missed * (1 - value)
        if videos > 1:
            # Plain percentiles are too narrow for few videos. Widen them as Student's t does.
            tail = special.ndtr(np.sqrt(videos / (videos - 1)) * special.stdtrit(videos - 1, tail))
            sums, counts = self.resampled(totals).T
            ends = np.quantile(sums[counts > 0] / counts[counts > 0], [tail, 1 - tail])
            low, high = min(low, ends[0]), max(high, ends[1])
        value, low, high = (100 * float(share) for share in (value, low, high))
        return Estimate(value, low, high, int(totals[1].sum()))


def accuracy_context(
    records: Sequence[Record], predictions: Mapping[str, Prediction], count: bool = False
) -> dict[str, float]:
    """Return the accuracy's interval, and the accuracy of always giving the commonest answer.

    For multiple choice, that answer is the commonest place of the right option. An official mean
    over tasks or pairs gets its interval too.
    """
    records = sorted(with_sources(records), key=source_of)  # So that order changes nothing.
    right = [is_right(record, predictions.get(record.id), count=count) for record in records]
    bootstrap = Bootstrap(list(map(source_of, records)))
    estimates = {"accuracy": bootstrap.rate(right)}
    if (name := official_metric(records)) == "accuracy_tasks":
        estimates[name] = bootstrap.weighted_rate(right, np.array(official_weights(records)))
    elif name == "accuracy_pairs":
        pairs = whole_pairs(records)
        both = [all(right[row] for row in rows) for rows in pairs]
        estimates[name] = Bootstrap([source_of(records[rows[0]]) for rows in pairs]).rate(both)
    places = Counter(i for r in records if r.options for i in r.right_indices or [r.answer_index])
    answers = Counter(scored_answer(r.answer or "") for r in records if not r.options)
    commonest = sum(max(counts.values(), default=0) for counts in (places, answers))
    context: dict[str, float] = {}
    for name, estimate in estimates.items():
        context |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return context | {"accuracy_commonest": 100 * commonest / len(records)}


def full_scores(
    records: Sequence[Record], predictions: Mapping[str, Prediction], count: bool = False
) -> dict[str, float]:
    """Return what ``mmvqa score --json`` prints: the scores, with their intervals."""
    count = count or are_counts(records)
    scores = score(records, predictions, count=count)
    if "accuracy" in scores:
        scores |= accuracy_context(records, predictions, count)
    return scores

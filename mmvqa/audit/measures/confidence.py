"""Whether a model knows when it is wrong: its confidence, and the questions that it declines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmvqa.audit.probing.answers import Answers
from mmvqa.evaluation.calibration import (
    ConfidenceBin,
    bin_numbers,
    calibration_error,
    confidence_bins,
)
from mmvqa.evaluation.intervals import LEVEL, Bootstrap, Estimate, Flags
from mmvqa.io.predictions import Prediction

_THRESHOLDS = 20


@dataclass(frozen=True)
class Threshold:
    """The share of all questions with at least this confidence, and their accuracy, in percent."""

    confidence: float
    answered: float
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    """How well a model's confidence matches its accuracy.

    Attributes:
        error: The expected calibration error, in points. Noise alone raises its value on few
            questions, which its interval allows for.
        excess: The mean confidence less the accuracy.
        thresholds: Accuracy against the share answered, from the most confident answers to all.
    """

    error: Estimate
    excess: Estimate
    bins: list[ConfidenceBin]
    thresholds: list[Threshold]


@dataclass(frozen=True)
class Declining:
    """Which questions a model declines.

    Attributes:
        declined: The share of the questions that it declines, given the right video.
        accuracy_answered: Its accuracy on the rest.
        other_video_answered: The share that it still answers with another video swapped in.
    """

    declined: Estimate
    accuracy_answered: Estimate | None
    other_video_answered: Estimate | None

    @property
    def never(self) -> bool:
        swapped = self.other_video_answered
        return self.declined.value == 0 and (swapped is None or swapped.value == 100)


def _error(shares: np.ndarray, right: Flags, known: Flags, bootstrap: Bootstrap) -> Estimate:
    """The error sums each bin's gap, so it is off by at most the sum of their sampling errors."""
    value, places = calibration_error(shares[known], right[known]), bin_numbers(shares)
    bins = [known & (places == place) for place in np.unique(places[known])]
    gaps = np.stack([bootstrap.per_video(shares - right, among)[0] for among in bins])
    counts = bootstrap.per_video(right, known)[1]
    drawn = bootstrap.resampled(np.vstack([gaps, counts]))
    drawn = drawn[drawn[:, -1] > 0]
    noise = np.abs(drawn[:, :-1] / drawn[:, -1:] - gaps.sum(1) / counts.sum()).sum(1)
    # Resamples show too little noise where a bin has few videos, and none from a kind of video
    # that the sample missed.
    videos = int(np.count_nonzero(counts))
    widened = float(np.quantile(noise, LEVEL)) * (1 + len(bins) / videos)
    reach = 100 * max(widened, 1 - (1 - LEVEL) ** (1 / videos))
    return Estimate(value, max(value - reach, 0.0), min(value + reach, 100.0), int(known.sum()))


def _thresholds(shares: np.ndarray, right: Flags, total: int) -> list[Threshold]:
    levels = np.quantile(shares, np.arange(_THRESHOLDS) / _THRESHOLDS, method="higher")
    found = []
    for level in np.unique(levels)[::-1].tolist():
        hits = right[shares >= level]
        found.append(Threshold(100 * level, 100 * len(hits) / total, 100 * float(hits.mean())))
    return found


def calibration(
    predictions: Sequence[Prediction], right: Flags, bootstrap: Bootstrap
) -> Calibration | None:
    """Measure the answers that have a confidence, declined ones too. None if there are none."""
    known = np.array([p.confidence is not None and p.has_answer for p in predictions])
    if not known.any():
        return None
    shares = np.array([p.confidence or 0.0 for p in predictions]).clip(0, 1)
    return Calibration(
        error=_error(shares, right, known, bootstrap),
        excess=bootstrap.difference(shares, right, known),
        bins=confidence_bins(shares[known], right[known]),
        thresholds=_thresholds(shares[known], right[known], len(predictions)),
    )


def declining(answers: Answers, right: Flags, bootstrap: Bootstrap) -> Declining | None:
    """Return None for a model that declines nothing, and was never given another video."""
    declined = np.array([bool(prediction.declined) for prediction in answers.predictions])
    swapped, with_other = answers.probes.get("swapped_video", []), None
    if (replied := np.array([answer is not None for answer in swapped])).any():
        with_other = bootstrap.rate([not (p and p.declined) for p in swapped], replied)
    if with_other is None and not declined.any():
        return None
    return Declining(
        declined=bootstrap.rate(declined),
        accuracy_answered=None if declined.all() else bootstrap.rate(right, ~declined),
        other_video_answered=with_other,
    )

"""The limit on the error holds as often as it claims, also where a video's questions are alike."""

import numpy as np
import pytest
from scipy.special import expit

from mmvqa.repair.threshold import CONFIDENCE, find_threshold


def sample(rng, videos, each, likeness):
    """The confidence knows nothing of how hard each video is."""
    owners = np.repeat(np.arange(videos), each)
    odds = rng.normal(0.8, 1.5, len(owners))
    right = rng.random(len(owners)) < expit(odds + likeness * rng.normal(size=videos)[owners])
    return expit(odds), right, owners


@pytest.mark.parametrize(
    ("videos", "each", "likeness", "least_found"),
    [(400, 1, 0, 0.8), (40, 20, 0, 0.9), (40, 20, 1, 0.5), (20, 30, 3, 0), (8, 50, 2, 0)],
)
def test_the_limit_holds(videos, each, likeness, least_found):
    rng, runs = np.random.default_rng(0), 300
    confidences, right, _ = sample(rng, 100_000, 1, likeness)
    found = [find_threshold(*sample(rng, videos, each, likeness), 20) for _ in range(runs)]
    errors = [1 - right[confidences >= t.confidence].mean() for t in found if t]
    assert sum(error > 0.2 for error in errors) <= (1 - CONFIDENCE) * runs
    assert len(errors) >= least_found * runs


def test_a_confidence_that_says_nothing_supports_no_threshold():
    rng = np.random.default_rng(0)
    trials = ((rng.random(300), rng.random(300) < 0.79, np.arange(300)) for _ in range(300))
    assert sum(find_threshold(*trial, 20) is not None for trial in trials) <= 15

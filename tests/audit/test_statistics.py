from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from mmvqa.audit.measures.statistics import VideoSampling, excess_p_value
from mmvqa.evaluation.intervals import Bootstrap


def clustered(videos, size):
    return Bootstrap([f"v{video}" for video in range(videos) for _ in range(size)])


def test_independent_questions_get_the_textbook_interval():
    found = clustered(400, 1).rate(np.arange(400) < 100)
    exact = stats.binomtest(100, 400).proportion_ci()
    assert (found.value, found.questions) == (25, 400)
    assert (found.low, found.high) == pytest.approx((100 * exact.low, 100 * exact.high), abs=0.6)


def test_copies_of_a_question_add_no_certainty():
    right = np.arange(50) < 20
    once, tenfold = clustered(50, 1).rate(right), clustered(50, 10).rate(right.repeat(10))
    assert (once.low, once.high) == pytest.approx((tenfold.low, tenfold.high))


@pytest.mark.parametrize("videos", [6, 40])
def test_the_interval_covers_the_truth_when_videos_differ(videos):
    rng, bootstrap, covered = np.random.default_rng(1), clustered(videos, 8), 0
    for _ in range(300):
        found = bootstrap.rate(rng.random(8 * videos) < rng.beta(0.6, 1.4, videos).repeat(8))
        covered += found.low <= 30 <= found.high
    assert covered >= 0.92 * 300


def test_a_perfect_score_on_few_videos_stays_uncertain():
    found = clustered(10, 3).rate(np.ones(30))
    assert found.low == pytest.approx(100 * stats.binomtest(10, 10).proportion_ci().low)
    assert clustered(1, 5).rate(np.ones(5)).low == pytest.approx(2.5)


def test_pairing_reveals_a_difference_that_separate_intervals_hide():
    bootstrap, first, second = clustered(300, 1), np.arange(300) < 150, np.arange(300) < 165
    assert bootstrap.rate(first).high > bootstrap.rate(second).low
    gap = bootstrap.difference(second, first)
    assert gap.value == pytest.approx(5) and 2 < gap.low < gap.high < 9
    assert bootstrap.difference(second, first, level=0.999).low < gap.low


def test_a_subset_counts_only_its_own_questions():
    found = clustered(20, 2).rate(np.arange(40) % 4 == 0, among=np.arange(40) % 2 == 0)
    assert (found.value, found.questions) == (50, 20)


@pytest.mark.parametrize("hits", [6, 10, 20, 40])
def test_the_bound_is_above_the_binomial_tail_but_near_it(hits):
    exact = stats.binom.sf(hits - 1, 40, 0.1)
    assert exact * (1 - 1e-9) <= excess_p_value(hits / 40, 0.1, 40) <= 10 * exact
    assert excess_p_value(0.05, 0.1, 40) == 1


def test_the_sampling_bound_holds_for_every_set_of_videos():
    values = np.array([0.2, 0.15, 0.1, 0.05, *[0] * 12])
    sampling = VideoSampling(values[:4], np.zeros(4, int), len(values))
    means = np.array([np.mean(chosen) for chosen in combinations(values, 4)])
    levels = np.unique(means)
    bounds = sampling.p_value(levels, np.zeros(len(levels), int), 4)
    assert (bounds >= (means >= levels[:, None]).mean(1)).all()
    assert bounds[-1] < excess_p_value(levels[-1], values.mean(), 4) / 10

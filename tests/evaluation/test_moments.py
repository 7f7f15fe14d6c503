"""Ranked moments, and the baselines that never see the video."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.evaluation.scoring import score
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

MISS = (90, 99, 0.5)


def scored(truth, question="Q", duration=100, **predicted):
    record = Record("a", "v", question, spans=tuple(truth), duration=duration)
    return score([record], {"a": Prediction("a", **predicted)})


@pytest.mark.parametrize(
    ("truth", "moments", "at_half", "mean"),
    [
        ([(0, 10)], [(0, 10, 1)], 100, 100),
        ([(0, 10)], [(0, 7, 1)], 100, 50),  # It reaches five of the ten thresholds.
        ([(0, 10)], [MISS, (0, 10, 0.1)], 50, 50),
        ([(0, 10)], [MISS, (0, 10, 0.9)], 100, 100),  # Scores rank,
        ([(0, 10)], [MISS, (0, 10, 0.5)], 50, 50),  # and the order settles a tie.
        ([(0, 10)], [*[MISS] * 9, (0, 10, 0.1)], 10, 10),
        ([(0, 10)], [*[MISS] * 10, (0, 10, 0.9)], 0, 0),
        ([(0, 10), (20, 30)], [(0, 10, 1), (0, 10, 0.9)], 50, 50),  # A span is found only once.
        # Precisions of 1/2 and 2/3: the later one stands for both.
        ([(0, 10), (20, 30)], [MISS, (0, 10, 0.2), (20, 30, 0.1)], 200 / 3, 200 / 3),
        # The second moment's best span is taken, and it has an IoU of 0.8 with the other.
        ([(0, 10), (0, 8)], [(0, 10, 1), (0, 10, 0.9)], 100, 85),
        # Of two spans that it fits equally, a moment takes the later.
        ([(0, 5), (5, 10)], [(0, 10, 1), (5, 10, 0.9)], 50, (50 + 9 * 25) / 10),
        ([(0, 10)], [], 0, 0),
    ],
)
def test_average_precision_worked_by_hand(truth, moments, at_half, mean):
    scores = scored(truth, moments=moments)
    assert (scores["map@0.5"], scores["map"]) == pytest.approx((at_half, mean))


SPANS = st.tuples(st.integers(0, 20), st.integers(0, 20)).map(lambda ends: tuple(sorted(ends)))


@given(st.lists(SPANS, min_size=1, max_size=3), SPANS)
def test_a_span_scores_as_a_ranking_of_one(truth, span):
    assert scored(truth, span=span) == pytest.approx(scored(truth, moments=[(*span, 1)]))


def test_recall_takes_the_span_and_precision_the_moments():
    scores = scored([(0, 70)], span=(0, 100), moments=[])
    assert [scores[name] for name in ("iou@0.7", "map", "missing_spans")] == [100, 0, 0]
    scores = scored([(0, 70)], moments=[])
    assert [scores[name] for name in ("miou", "miou/whole_video", "missing_spans")] == [0, 70, 1]
    assert "miou/whole_video" not in scored([(0, 70)], duration=None, moments=[])


def test_time_words_are_a_baseline_and_the_other_questions_stand_apart():
    records = [
        Record("a", "v", "Who waves at the end of the video?", spans=((70, 100),), duration=100),
        Record("b", "v", "Who waves?", spans=((0, 20),), duration=100),
    ]
    predictions = {"a": Prediction("a", span=(70, 100)), "b": Prediction("b", span=(0, 10))}
    scores = score(records, predictions)
    expected = {
        "miou": 75,
        "miou/whole_video": 25,
        "miou/time_words": 60,
        "map/time_words": 50,
        "miou/no_time_words": 50,
        "miou/no_time_words/whole_video": 20,
        "total_spans/no_time_words": 1,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    for record in records:
        assert "miou/no_time_words" not in score([record], predictions)


@pytest.mark.parametrize("span", [(1, 5), (2, 5), (1, 4), (2.5, 3)])
def test_a_span_off_the_clips_edges_slides_at_its_own_length(span):
    clips = [(0, 2), (2, 4), (4, 6), (6, 8)]
    on_clips, sliding = (scored([(0, 4)], duration=8, span=span, clip_times=c) for c in (clips, []))
    assert on_clips["miou/random_span"] == sliding["miou/random_span"]

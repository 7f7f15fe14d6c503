from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.errors import UserError
from mmvqa.evaluation.intervals import accuracy_context
from mmvqa.evaluation.scoring import score
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record


def by_id(*predictions):
    return {prediction.id: prediction for prediction in predictions}


def question(id_, answer="x", **fields):
    return Record(id_, "v", "Q", answer, **fields)


def test_every_question_counts():
    records = [question("a", "Café", type="what"), *(question(i, type="who") for i in "bcd")]
    predictions = by_id(
        Prediction("a", " CAFE\u0301 "),
        Prediction("b", "x"),
        Prediction("c", "y"),
        Prediction("z", "x"),
    )
    assert score(records, predictions) == {
        "accuracy": 50,
        "accuracy_normalized": 50,
        "accuracy/what": 100,
        "accuracy/who": 100 / 3,
        "total/what": 1,
        "total/who": 3,
        "total": 4,
        "missing": 1,
        "unknown": 1,
    }


def test_a_repeated_option_is_scored_by_index_where_the_file_has_one():
    record = question("a", options=("x", "y", "x"), answer_index=0)
    twin = by_id(Prediction("a", "x", 2))
    assert score([record], twin)["accuracy"] == 0
    assert score([replace(record, right_indices=(0, 2))], twin)["accuracy"] == 100
    assert score([record], by_id(Prediction("a", "X")))["accuracy"] == 100


def test_nextqa_groups():
    records = [question(kind, type=kind) for kind in ("CW", "TN", "TP", "TC")]
    scores = score(records, by_id(Prediction("TP", "x")))
    assert {name: value for name, value in scores.items() if name.startswith("accuracy/")} == {
        "accuracy/CW": 0,
        "accuracy/TC": 0,
        "accuracy/TN": 50,
        "accuracy/causal": 0,
        "accuracy/temporal": 100 / 3,
    }


def test_counts():
    records = [question(id_, answer) for id_, answer in zip("abcd", "3524", strict=True)]
    predictions = by_id(Prediction("a", "3.0"), Prediction("b", "2"), Prediction("c", "nan"))
    scores = score(records, predictions, count=True)
    assert (scores["accuracy"], scores["mse"]) == (25, (0 + 9 + 4 + 16) / 4)
    with pytest.raises(UserError, match='"two" of question "a" is not a number'):
        score([question("a", "two")], {}, count=True)


def test_a_hidden_test_set_has_no_accuracy():
    scores = score([question("a", None)], by_id(Prediction("a", "x")), count=True)
    assert scores == {"total": 1, "missing": 0, "unknown": 0}
    assert score([], {})["total"] == 0


@pytest.mark.parametrize(
    ("truth", "span", "iop", "iou"),
    [
        ([(0, 4)], (2, 6), 50, 100 / 3),
        ([(0, 4)], (4, 4), 100, 0),
        ([(0, 4)], (5, 5), 0, 0),
        ([(0, 4)], (4, 6), 0, 0),
        ([(0, 4)], (3, 1), 0, 0),
        ([(2, 2)], (2, 2), 100, 0),
        ([(-90, 10), (1, 2)], (0, 4), 100, 25),
    ],
)
def test_overlaps(truth, span, iop, iou):
    scores = score([question("a", spans=truth)], by_id(Prediction("a", "x", span=span)))
    assert (scores["miop"], scores["miou"]) == pytest.approx((iop, iou))
    assert scores["iop@0.5"] == scores["acc_gqa"] == 100 * (iop >= 50)
    assert "miou/whole_video" not in scores


def test_grounded_accuracy_needs_the_answer_and_the_span():
    records = [*(question(id_, spans=((0, 1),)) for id_ in "abcd"), question("no spans")]
    predictions = by_id(
        Prediction("a", "x", span=(0, 1)), Prediction("b", "y", span=(0, 1)), Prediction("c", "x")
    )
    scores = score(records, predictions)
    names = ("acc_gqa", "miou", "total_spans", "missing_spans")
    assert [scores[name] for name in names] == [25, 50, 4, 2]
    assert "miou" not in score(records, by_id(Prediction("a", "x")))
    assert {"accuracy", "acc_gqa"}.isdisjoint(score(records, by_id(Prediction("a", span=(0, 1)))))


def test_baselines_on_clips():
    clips = [(0, 2), (2, 4), (4, 6), (6, 8)]
    prediction = Prediction("a", "x", clip_times=clips, span=(4, 8))
    scores = score([question("a", spans=((0, 4),))], by_id(prediction))
    # Two clips can be at 0-4, 2-6 or 4-8.
    assert scores["miou/random_span"] == pytest.approx(100 * (1 + 1 / 3 + 0) / 3)
    assert scores["acc_gqa/random_span"] == pytest.approx(100 * 2 / 3)
    assert (scores["miou"], scores["miou/whole_video"]) == (0, 50)


@given(st.integers(1, 10), st.integers(1, 10))
def test_random_iop_away_from_the_ends_has_a_closed_form(true_length, length):
    record = question("a", spans=((20, 20 + true_length),), duration=50)
    scores = score([record], by_id(Prediction("a", span=(0, length))))
    assert scores["miop/random_span"] == pytest.approx(100 * true_length / (50 - length), abs=0.01)


@pytest.mark.parametrize(
    ("answer", "reply", "same"),
    [
        ("A man", "man", True),
        ("2", "Two.", True),
        ("twenty-one dogs", "21 dogs", True),
        ("-2", "2", False),
        ("3.5", "35", False),
        ("?", "!", False),
        ("man", "a woman", False),
    ],
)
def test_normalized_accuracy_forgives_spelling_alone(answer, reply, same):
    scores = score([question("a", answer)], by_id(Prediction("a", reply)))
    assert (scores["accuracy"], scores["accuracy_normalized"]) == (0, 100 * same)


def test_a_chosen_count_is_its_options_text():
    record = question("a", "5", options=("2", "5", "3"), answer_index=1)
    errors = [score([record], by_id(Prediction("a", None, i)), count=True)["mse"] for i in range(3)]
    assert errors == [9, 0, 4]


def test_a_window_is_the_whole_video_of_the_baselines():
    record = question("a", spans=((10, 12),), window=(10, 14), duration=100)
    scores = score([record], by_id(Prediction("a", "x", span=(10, 14))))
    assert scores["miou/whole_video"] == scores["miou/random_span"] == pytest.approx(50)


def test_the_interval_counts_videos_and_not_questions():
    def context(videos, step=1):
        records = [Record(str(i), str(i * videos // 400), "Q", "xxxy"[i % 4]) for i in range(400)]
        said = [Prediction(r.id, r.answer if int(r.id) < 200 else "z") for r in records]
        return accuracy_context(records[::step], by_id(*said))

    apart, together = context(400), context(20)
    # A binomial's 1.96 standard errors, and Student's for 20 videos that are right or wrong whole.
    assert apart["accuracy_high"] - 50 == pytest.approx(196 * (0.25 / 400) ** 0.5, abs=0.5)
    assert 50 - together["accuracy_low"] == pytest.approx(209 * (0.25 / 19) ** 0.5, abs=3)
    assert apart["accuracy_commonest"] == 75
    assert context(20, step=-1) == together

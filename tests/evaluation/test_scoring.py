from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.errors import UserError
from mmvqa.evaluation.intervals import accuracy_context
from mmvqa.evaluation.scoring import score, score_notes
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import read_reply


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
    ("answer", "reply", "exact", "normalized"),
    [
        ("A man", "man", 100, 100),
        ("dog", "The dog.", 100, 100),
        ("2", "Two.", 0, 100),
        ("twenty-one dogs", "21 dogs", 0, 100),
        ("-2", "2", 0, 0),
        ("3.5", "35", 0, 0),
        ("?", "!", 0, 0),
        ("man", "a woman", 0, 0),
    ],
)
def test_accuracy_forgives_spelling_alone(answer, reply, exact, normalized):
    scores = score([question("a", answer)], by_id(Prediction("a", reply)))
    assert (scores["accuracy"], scores["accuracy_normalized"]) == (exact, normalized)


@pytest.mark.parametrize("answer", ["No, it stays shut.", "up\ndown", "?", "The answer is 4"])
def test_a_reply_that_is_the_whole_answer_is_right_though_the_parser_shortens_it(answer):
    record = question("a", answer)
    parsed = read_reply(record, answer)
    assert score([record], by_id(parsed))["accuracy"] == 100
    assert score([record], by_id(replace(parsed, prediction="edited")))["accuracy"] == 0


def test_a_prediction_with_an_error_is_wrong():
    records = [*map(question, "abc"), question("d", options=("x", "y"), answer_index=0)]
    predictions = by_id(
        Prediction("a", "x", reply="x", error="Cut off."),
        Prediction("b", reply="", error="Filtered."),
        Prediction("c", error="No video."),
        Prediction("d", "x", 0, error="Cut off."),
    )
    scores = score(records, predictions)
    names = ("accuracy", "accuracy_normalized", "failed", "missing", "unparsed")
    assert [scores[name] for name in names] == [0, 0, 3, 1, 0]
    assert score_notes(records, predictions) == [
        "3 of 4 questions have a reply that failed, and are wrong. 2: Cut off. 1: Filtered.",
        "1 of 4 questions got no reply, and are wrong. No video.",
    ]


@pytest.mark.parametrize(
    ("answer", "reply", "note"),
    [
        ("dog", "It shows a {dog} and a dog.", "contain the answer"),
        ("dog", "Let me look.\nA dog.", "contain the answer"),
        ("two", "2", "accuracy_normalized"),
        ("no", "There is no way to tell.", "no clear yes or no"),
        ("she lifts the lid and looks in", "She opens it.", "whole sentence"),
        ("man", "A woman sings.", None),
        ("no", "Yes, it is.", None),
        ("dog", "Dog.", None),
    ],
)
def test_a_note_says_when_exact_match_lowers_the_score(answer, reply, note):
    records = [question("a", answer), *(question(str(number)) for number in range(30))]
    predictions = {r.id: read_reply(r, reply if r.id == "a" else "x") for r in records}
    notes = score_notes(records[:4], predictions)
    assert [note in text and "1 of 4" in text for text in notes] == [True] * bool(note)
    assert not score_notes(records, predictions)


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

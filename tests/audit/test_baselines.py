import numpy as np
import pytest

from mmvqa.audit.data.questions import Questions, frequent_answers
from mmvqa.audit.measures.figures import baseline_scores
from mmvqa.audit.shortcuts.baselines import answer_prior, first_word_prior, options_only, predict
from mmvqa.evaluation.scoring import score
from mmvqa.io import Prediction, Record
from mmvqa.io.annotations import read_annotations


def open_ended(*pairs):
    return [Record(str(i), f"v{i}", *pair) for i, pair in enumerate(pairs)]


def test_priors_come_from_the_training_questions():
    known = open_ended(*[("who?", "Man")] * 3, *[("How many?", "two")] * 2, ("how so?", "well"))
    asked = open_ended(("how old?", "ten"), ("where?", "ten"))
    assert [p.prediction for p in answer_prior(known, asked)] == ["man", "man"]
    assert [p.prediction for p in first_word_prior(known, asked)] == ["two", "man"]
    assert frequent_answers(known) == ["man"]


def test_without_training_questions_no_video_sees_its_own_answers():
    asked = [Record(f"{v}_{i}", f"v{v}", f"q{v}?", f"a{v}") for v in range(7) for i in range(3)]
    guesses = predict(first_word_prior, None, asked)
    assert [guess.id for guess in guesses] == [record.id for record in asked]
    assert not Questions(asked, None).right(guesses).any()


def choices(seed, tell):
    rng, records = np.random.default_rng(seed), []
    for row in range(400):
        options = [f"w{word:02d}" for word in rng.choice(50, 3 + row % 2, replace=False)]
        right = int(rng.integers(len(options)))
        options[right] += tell
        records.append(Record(str(row), f"v{row}", "why?", options[right], tuple(options), right))
    return records


@pytest.mark.parametrize(("tell", "accuracy"), [(" indeed", 1), ("", 7 / 24)])
def test_options_alone_win_only_if_the_right_one_stands_out(tell, accuracy):
    scores = baseline_scores(Questions(choices(1, tell), choices(0, tell)))
    assert scores["chance"].mean() == pytest.approx(7 / 24)
    assert scores["options_only"].mean() == pytest.approx(accuracy, abs=0.06)


def test_options_need_no_training_questions():
    assert [p.prediction_index for p in options_only([], choices(0, "")[:2])] == [0, 0]


@pytest.mark.parametrize("types", [("CW", "CH", "TP", "TN", "DL"), ("TP", "TN", "what", None)])
def test_types_are_those_that_scoring_reports(types):
    records = [Record(str(i), f"v{i}", "?", "a", type=types[i % len(types)]) for i in range(40)]
    guesses = [Prediction(record.id, "ab"[i % 3 == 0]) for i, record in enumerate(records)]
    questions = Questions(records, None)
    right = questions.right(guesses)
    by_type = {
        f"accuracy/{name}": 100 * right[rows].mean() for name, rows in questions.types.items()
    }
    scores = score(records, {guess.id: guess for guess in guesses})
    assert by_type == pytest.approx({k: v for k, v in scores.items() if k.startswith("accuracy/")})


def test_the_first_word_prior_on_real_questions(real_data):
    train, val = (
        read_annotations(real_data / f"msrvtt_mini/{s}_qa.json") for s in ("train", "val")
    )
    right = Questions(val, train).right(first_word_prior(train, val))
    assert 100 * right.mean() == pytest.approx(15.7, abs=0.05)

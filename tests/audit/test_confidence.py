"""Calibration, declining and the right option's place, on simulated answers."""

import json

import numpy as np
import pytest

from mmvqa.apis import audit
from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.confidence import calibration
from mmvqa.audit.measures.result import Corpus, measure_all
from mmvqa.audit.measures.right_place import right_place
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.report.findings import find
from mmvqa.evaluation.intervals import Bootstrap
from mmvqa.io import Prediction, Record
from mmvqa.io.predictions import dump_row, write_dump
from mmvqa.io.records import record_line


def choices(places, sizes=None):
    return [
        Record(str(n), f"v{n}", "which?", "wxyz"[place], tuple("wxyz"[:size]), int(place))
        for n, (place, size) in enumerate(zip(places, sizes or [4] * len(places), strict=True))
    ]


def said(records, right, **columns):
    found = []
    for row, record in enumerate(records):
        index = (record.answer_index + (not right[row])) % len(record.options)
        more = {name: column[row] for name, column in columns.items()}
        found.append(Prediction(record.id, record.options[index], index, **more))
    return found


def judged(records, predictions, **probes):
    corpus = Corpus(records, {})
    figures = measure_all(corpus, None, corpus, {"m": Answers(records, predictions, probes)})
    return figures.models[0], {f.topic: f for f in find(figures) if f.model}


def measured(shares, right, videos):
    predictions = [Prediction("", "x", confidence=share) for share in shares]
    return calibration(predictions, np.array(right), Bootstrap(list(map(str, videos))))


def test_calibration_by_hand():
    found = measured([0.95, 0.95, 0.95, 0.25, None], [True, True, False, False, True], range(5))
    assert found.error.value == pytest.approx(0.75 * (95 - 200 / 3) + 0.25 * 25)
    assert found.error.questions == 4 and found.error.low == 0
    points = [(point.answered, point.accuracy) for point in found.thresholds]
    assert points == [(60, pytest.approx(200 / 3)), (80, 50)]
    assert measured([None], [True], [0]) is None


@pytest.mark.parametrize(("videos", "each"), [(3, 5), (20, 1), (20, 10), (200, 1)])
def test_noise_is_seldom_taken_for_miscalibration(videos, each):
    rng, lows = np.random.default_rng(0), []
    for _ in range(100):  # A video's questions are all right or all wrong.
        shares = rng.uniform(0.25, 1, videos)
        columns = shares, rng.random(videos) < shares, range(videos)
        lows.append(measured(*(np.repeat(column, each) for column in columns)).error.low)
    assert np.mean(np.array(lows) > 0) <= 0.1 and np.mean(np.array(lows) > 5) <= 0.02


@pytest.mark.parametrize(
    ("count", "shift", "level", "words"),
    [
        (400, 0.25, "warning", "overconfident"),
        (400, -0.25, "warning", "underconfident"),
        (1500, 0, "ok", "close to"),
        (15, 0, "note", "not clearly"),
    ],
)
def test_a_warning_needs_clear_miscalibration(count, shift, level, words):
    rng = np.random.default_rng(0)
    records, chances = choices(rng.integers(4, size=count)), rng.uniform(0.3, 0.7, count)
    answers = said(records, rng.random(count) < chances, confidence=(chances + shift).tolist())
    finding = judged(records, answers)[1]["calibration"]
    assert finding.level == level and words in finding.headline


def test_questions_about_another_video():
    records, rows = choices(np.arange(100) % 4), np.arange(100)
    answers = said(records, rows >= 20, declined=["absent"] * 10 + [None] * 90)
    swapped = said(records, rows < 0, declined=["absent"] * 60 + [None] * 40)[:80] + [None] * 20
    model, findings = judged(records, answers, swapped_video=swapped)
    assert model.accuracy.value == 80 and model.declining.declined.value == 10
    assert model.declining.accuracy_answered.value == pytest.approx(100 * 80 / 90)
    assert model.declining.other_video_answered.value == 25 and findings["declining"].level == "ok"

    plain = said(records, rows >= 20)
    assert judged(records, plain, swapped_video=plain)[1]["declining"].level == "note"
    assert judged(records, plain)[0].declining is None
    assert judged(records, swapped[:1] * 100, swapped_video=swapped)[1]["declining"].level == "note"


def test_balanced_accuracy_by_hand():
    records = choices([0, 0, 0, 1, 0, 1, 2, 2], [2] * 4 + [3] * 4)
    found = right_place(Questions(records, None), np.array([1, 1, 1, 0, 1, 0, 1, 0], bool))
    assert found.balanced.value == pytest.approx(50) and found.balanced.questions == 8
    assert found.accuracy["A"].value == 100 and found.uneven is None
    assert right_place(Questions(choices([1, 1]), None), np.ones(2, bool)) is None


def test_a_log_that_avoids_a_place_is_flagged_but_not_for_its_number_of_options():
    rng, sizes = np.random.default_rng(0), [2, 4] * 600
    places = rng.integers(sizes)
    records, draws = choices(places, sizes), rng.random(len(sizes))
    answers = said(records, draws < np.where(places == 0, 0.6, 0.8))
    finding = judged(records, answers)[1]["position"]
    assert (finding.level, finding.headline) == ("shortcut", "m does worse when option A is right.")
    questions, chances = Questions(records[:400], None), np.tile([0.95, 0.55], 200)
    found = [right_place(questions, rng.random(400) < chances) for _ in range(20)]
    assert sum(each.uneven is not None for each in found) <= 1


def test_a_gain_from_a_single_frame_is_called_one():
    records, rows = choices(np.arange(200) % 4), np.arange(200)
    one = said(records, rows < 140)
    findings = judged(records, said(records, rows < 100), one_frame=one, first_frame=one)[1]
    assert findings["frames"].headline == "m does better from a single frame."


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_dump_is_plotted_with_the_point_where_it_declines(tmp_path, suffix):
    records, rows = choices(np.arange(40) % 4), np.arange(40)
    declined = ["unsure"] * 10 + [None] * 30
    answers = said(records, rows >= 16, confidence=(rows / 40).tolist(), declined=declined)
    (ann := tmp_path / "q.jsonl").write_text("\n".join(map(record_line, records)))
    write_dump(log := tmp_path / f"dump{suffix}", list(map(dump_row, answers, records)))
    (model,) = audit({}, ann=ann, predictions={"<b>": log}, out=tmp_path / "out")["models"]
    assert model["calibration"]["thresholds"][-1] == dict(confidence=0, answered=100, accuracy=60)
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<svg") == 2 and "<h3>&lt;b&gt;</h3>" in page
    assert "it answers 75%, and gets 80.0% of those" in page


@pytest.mark.parametrize("confidence", ["high", 85, -0.3, float("nan")])
def test_a_confidence_that_is_no_probability_is_left_out(tmp_path, confidence):
    (ann := tmp_path / "q.jsonl").write_text("\n".join(map(record_line, choices([0, 1]))))
    rows = [dict(id=n, prediction="w", confidence=c) for n, c in enumerate([0.5, str(confidence)])]
    (log := tmp_path / "log.json").write_text(json.dumps(rows))
    (model,) = audit({}, ann=ann, predictions={"m": log}, out=tmp_path / "out")["models"]
    assert model["calibration"] is None


def test_gemini_avoids_a(real_data, tmp_path):
    log = real_data / "logs" / "tempcompass_gemini.json"
    ann = real_data / "newer/tempcompass/multi-choice.json"
    found = audit({}, ann=ann, predictions={"gemini": log}, out=tmp_path)
    assert "gemini does worse when option A is right." in found["summary"]
    assert "It avoids A, and chooses it only 17% of the time." in str(found["findings"])

"""Predicted spans, under every name and in every form, and the tables that mmvqa writes."""

import json
from pathlib import Path

import pytest

from mmvqa.cli import main
from mmvqa.io.annotations import read_annotations
from mmvqa.io.annotations.reader import read_with_table
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.tables.writing import write_table

QUERIES = [
    dict(qid=1, query="A dog digs.", vid="-a_0.0_60.0", duration=60, relevant_windows=[[10, 20]]),
    dict(qid=2, query="A door shuts.", vid="b_0.0_60.0", duration=60, relevant_windows=[[30, 40]]),
]
HEADER = ["video", "question", "answer", "span"]
ROWS = [["-a", "Who digs?", "dog", "[10, 20]"], ["b", "What shuts?", "door", "[30, 40]"]]
IDS = ["-a_0", "b_0"]
ASKED = ["prediction", "confidence", "evidence_start", "evidence_end", "note"]
FIRST = [["dog", 0.9, 10, 20, ""], ["door", 0.9, 30, 40, ""]]
SECOND = [["cat", 0.9, 10, 15, ""], ["jar", 0.9, "", "", ""]]


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Score a file, or rows. Gives the figures, or None, and what was said."""
    monkeypatch.chdir(tmp_path)
    write_dump("queries.jsonl", QUERIES)
    write_table(Path("qa.csv"), [HEADER, *ROWS])

    def run(predictions, *more, ann="qa.csv"):
        if isinstance(predictions, list):
            write_dump("said.jsonl", predictions)
            predictions = "said.jsonl"
        status = main(["score", str(predictions), *more, "--ann", str(ann), "--json"])
        out, said = capsys.readouterr()
        return None if status else json.loads(out), said

    return run


def beside_answers(first, second):
    return [dict(id=IDS[0], pred="dog") | first, dict(id=IDS[1], pred="door") | second]


def asked(name, *runs):
    """Write what ``ask --table`` does, with the columns of each run under its number."""
    header = [*HEADER, *(column + number for number, _ in runs for column in ASKED)]
    rows = [[*row, *(c for _, run in runs for c in run[n])] for n, row in enumerate(ROWS)]
    write_table(path := Path(name), [header, *rows])
    return path


@pytest.mark.parametrize("width", [2, 3])
def test_ranked_windows(score, width):
    ranked = [[10, 20, 0.9], [40, 50, 0.1]], [[0, 10, 0.8], [30, 40, 0.2]]
    rows = [
        dict(qid=qid, pred_relevant_windows=[window[:width] for window in windows])
        for qid, windows in enumerate(ranked, 1)
    ]
    scores, said = score(rows, ann="queries.jsonl")
    assert (scores["iou@0.5"], scores["miou"], scores["map"], said) == (50, 50, 75, "")
    assert scores["miou/time_words"] == pytest.approx(100 / 6)


def test_windows_out_of_order_are_scored_as_officially_with_a_warning(score):
    rows = [dict(qid=1, pred_relevant_windows=[[0, 5, 0.1], [10, 20, 0.9]])]
    scores, said = score(rows, ann="queries.jsonl")
    assert (scores["iou@0.5"], scores["map"]) == (0, 50) and "order of their scores" in said


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (dict(pred_relevant_windows=[[10, 20]]), []),
        (dict(pred_span=[10, 20], span=[0, 1]), []),
        (dict(predicted_timestamps="0:10-0:20"), []),
        (dict(pred_segments=[dict(start=10, end=20, score=1)]), []),
        (dict(pred_start=10, pred_end="20"), []),
        (dict(evidence_start=10, evidence_end=20), []),
        (dict(moments="[[10, 20, 0.5]]"), []),
        (dict(when=[10, 20]), ["--span-column", "when"]),
        (dict(t0=10, t1=20), ["--span-column", "t0,t1"]),
    ],
)
def test_spans_beside_an_answer_or_alone(score, cells, flags):
    scores, said = score(beside_answers(cells, cells), *flags)
    assert (scores["accuracy"], scores["miou"], scores["acc_gqa"], said) == (100, 50, 50, "")
    scores, said = score([dict(id=id_) | cells for id_ in IDS], *flags)
    assert (scores["miou"], "accuracy" in scores, said) == (50, False, "")


@pytest.mark.parametrize("cells", [dict(start=10, end=20), dict(timestamps=[[10, 20]])])
def test_spans_that_could_be_anyones_are_read_alone_and_else_warned_of(score, cells):
    assert score([dict(id=id_) | cells for id_ in IDS])[0]["miou"] == 50
    scores, said = score(beside_answers(cells, cells))
    assert "miou" not in scores and f"--span-column {','.join(cells)}" in said
    assert score(beside_answers(cells, {}))[1] == ""  # A copy of the true span


def test_a_copy_of_the_annotations_does_not_predict_its_own_spans(score):
    write_table(Path("copy.csv"), [[*HEADER, "prediction"], *([*row, "dog"] for row in ROWS)])
    scores, said = score("copy.csv")
    assert "miou" not in scores and "a copy of the true spans" in said


def test_an_answer_beside_spans_is_not_dropped_in_silence(score):
    rows = [dict(id=IDS[0], pred_span=[10, 20], ans="dog")]
    assert "--prediction-column ans" in score(rows)[1]
    assert score(rows, "--prediction-column", "ans")[0]["acc_gqa"] == 50


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        (dict(pred_span=[float("nan"), 2]), [], "is not a span"),
        (dict(pred_span="early on"), [], "is not a span"),
        (dict(pred_span=[1, 2, 3]), [], "is not a span"),
        (dict(pred_spans=[[1, "x", 0.5]]), [], "is not a span"),
        (dict(pred_spans=[[1, 2, None]]), [], "is not a span"),
        (dict(pred_spans=[[1, 2, 0.5, 4]]), [], "is not a span"),
        (dict(pred_spans=[[1, 2], [5, 3]]), [], "ends before it starts"),
        (dict(pred_spans=[[1, 2, 0.5], [3, 4]]), [], "only some of the spans have a score"),
        (dict(pred_start=1, pred_end=None), [], "is not a span"),
        (dict(pred_span=[1, 2], pred_windows=[]), [], '"pred_span" or "pred_windows"'),
        (dict(pred_span=[1, 2]), ["--span-column", "when"], 'no "when" column'),
    ],
)
def test_refusals(score, cells, flags, message):
    scores, said = score(beside_answers(cells, {}), *flags)
    assert scores is None and message in said


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "xlsx", "parquet"])
def test_a_dump_of_moments_reads_back_and_has_no_accuracy(score, suffix):
    records, path = read_annotations("qa.csv"), f"dump.{suffix}"
    more = dict(quotes=[[1, 2, "Dig, [dog]!"]], note="Nothing matches.")
    ranked = Prediction(IDS[0], span=(0, 5), moments=[(0, 5, 0.9), (10, 20, -0.1)])
    for span, moments in ((None, []), ((0, 60), []), ((0, 60), None), (None, None)):
        written = [ranked, Prediction(IDS[1], span=span, moments=moments)]
        write_dump(path, [row | more for row in map(dump_row, written, records)])
        assert list(read_predictions([path], records).values()) == written
        scores, said = score(path)
        assert (scores["map"], "accuracy" in scores, said) == (25, False, "")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_asks_evidence_goes_with_its_prediction(score, suffix):
    def figures(*args, **settings):
        scores, said = score(*args, **settings)
        return scores["accuracy"], scores["miou"], said

    once = asked(f"once.{suffix}", ("", FIRST))
    assert figures(once) == figures(once, ann=once) == (100, 100, "")
    assert figures(asked(f"noted.{suffix}", ("_2", SECOND))) == (0, 25, "")
    twice = asked(f"twice.{suffix}", ("", FIRST), ("_2", SECOND))
    scores, said = score(twice)
    assert scores is None and '"prediction" or "prediction_2"' in said
    assert figures(twice, "--prediction-column", "prediction") == (100, 100, "")
    assert figures(twice, "--prediction-column", "prediction_2") == (0, 25, "")


def test_moments_are_predicted_only_after_the_evidence(score):
    truth, evidence = dict(moments=[[10, 20]]), dict(evidence_start=0, evidence_end=5)
    assert score(beside_answers(truth | evidence, {}))[0]["map"] == 0
    assert score(beside_answers(evidence | truth, {}))[0]["map"] == 50


def test_a_file_of_spans_goes_before_asks_evidence(score):
    Path("spans.json").write_text(json.dumps({IDS[0]: [10, 20]}))
    scores, said = score(asked("once.csv", ("", FIRST)), "spans.json")
    assert (scores["accuracy"], scores["miou"]) == (100, 50) and "not those of once.csv" in said


def test_queries_without_ids_are_told_apart_by_their_videos(score):
    rows = [["vid", "query", "span"], ["a", "A dog.", "0-5"], ["b", "A dog.", "5-9"]]
    write_table(Path("own.csv"), rows)
    added = [["evidence_start", "evidence_end"], [0, 5], [5, 7]]
    write_table(Path("found.csv"), [[*a, *b] for a, b in zip(rows, added, strict=True)])
    assert score("found.csv", ann="own.csv")[0]["miou"] == 75


@pytest.mark.parametrize("text", ["-abc", "=1+1", "@home", "'-abc", "''=x", "'tis", "-2"])
def test_what_is_written_to_a_csv_reads_back(tmp_path, text):
    rows = [["video", "question", text], [text] * 3]
    write_table(tmp_path / "qa.csv", rows)
    assert list(map(list, read_with_table(tmp_path / "qa.csv")[1].grid())) == rows


@pytest.mark.parametrize("title", ["", "My results\n", '"Draft\n'])
def test_a_header_cell_may_hold_a_line_break(score, title):
    header = 'id,"my\nnote",video,question,answer,"our\nnote",prediction\n'
    Path("own.csv").write_text(f"{title}{header}1,,b,What?,x,,x\n2,,b,Who?,x,,y\n")
    assert score("own.csv", ann="own.csv")[0]["accuracy"] == 50

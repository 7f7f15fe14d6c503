import json
import subprocess
import sys
from pathlib import Path

import pytest

from mmvqa.cli import main
from mmvqa.io.annotations import read_annotations
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.tables.writing import write_table


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "7,1,Q,y,x,y,[red]\x1b\n7,2,Q,x,x,y,why\n"
    Path("qa.csv").write_text("video,qid,question,answer,a0,a1,type\n" + rows)
    Path("gsub.json").write_text('{"7": {"duration": 8, "location": {"1": [[0, 2]]}}}')
    Path("answers.json").write_text(
        '{"7_1": {"prediction": 1, "answer": 1}, "8_1": {"prediction": 0}}'
    )
    Path("spans.json").write_text('{"7_1": [0, 4]}')


GROUNDED = ["score", "answers.json", "spans.json", "--ann", "qa.csv", "--spans", "gsub.json"]


def test_json(capsys):
    assert main([*GROUNDED, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    names = ("accuracy", "miou", "acc_gqa", "total", "missing", "unknown")
    assert [scores[name] for name in names] == [50, 50, 100, 2, 1, 1]


def test_the_table_puts_baselines_beside_figures_and_keeps_types_as_text(capsys):
    assert main(GROUNDED) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["accuracy/[red]\\x1b", "100.00", "1"] in rows
    # A random 4 s span starts in 0-4 s, and overlaps 0-2 s by 0.5 s on average.
    assert ["miop", "50.00", "1", "25.00", "12.50", "25.00"] in rows
    assert ["missing", "1"] in rows


@pytest.mark.parametrize(("kind", "flags"), [("count", []), ("number", ["--count"])])
def test_counts(capsys, kind, flags):
    Path("qa.csv").write_text(f"id,video,question,answer,type\nq,v,Q,3,{kind}\n")
    Path("answers.json").write_text('{"q": 5}')
    assert main(["score", "answers.json", "--ann", "qa.csv", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["mse"] == 4


def test_spans_without_the_true_ones_get_a_hint(capsys):
    assert main(["score", "spans.json", "--ann", "qa.csv"]) == 0
    assert "--spans FILE" in capsys.readouterr().err


def test_failed_replies_and_sentences_are_warned_of(capsys):
    Path("qa.csv").write_text("id,video,question,answer\na,v,Who?,dog\nb,v,What?,cat\n")
    Path("answers.json").write_text('{"a": "It shows a dog.", "b": "<think>It may be a cat"}')
    assert main(["score", "answers.json", "--ann", "qa.csv"]) == 0
    out, warned = capsys.readouterr()
    assert ["failed", "1"] in map(str.split, out.splitlines())
    assert "ran out of tokens" in warned and "exact match" in warned


def test_a_missing_file_exits_with_2(capsys):
    assert main(["score", "nowhere.json", "--ann", "qa.csv"]) == 2
    assert "Cannot read nowhere.json" in capsys.readouterr().err


def test_check_and_score_do_not_import_torch():
    code = (
        "import sys; from mmvqa.cli import main;"
        f"assert main({GROUNDED}) == 0; main(['check', 'qa.csv', '--videos', '.']);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def scored(capsys, path):
    assert main(["score", str(path), "--ann", "qa.csv", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    return [scores.get(name) for name in ("accuracy", "declined", "accuracy_answered")]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_dumps_declined_rows_count_by_their_predictions(capsys, suffix):
    records, path = read_annotations("qa.csv"), Path("dump").with_suffix(suffix)
    for reasons, expected in (
        ((None, None), [50, None, None]),
        ((None, "no giraffe"), [50, 50, 100]),
        (("no giraffe", None), [50, 50, 0]),
        (("no giraffe", "unsure"), [50, 100, None]),
    ):
        pairs = zip(records, reasons, strict=True)
        write_dump(path, [dump_row(Prediction(r.id, "y", 1, declined=why), r) for r, why in pairs])
        assert scored(capsys, path) == expected


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("replies", [[], ["reply", "error"]])
def test_a_table_from_ask_keeps_its_declined_apart_from_the_users(capsys, suffix, replies):
    path, blanks = Path("asked").with_suffix(suffix), [""] * (3 + len(replies))
    added = ["prediction", "confidence", "evidence_start", "evidence_end", "note", *replies]
    grid = [
        ["id", "declined", *added, "declined_2"],
        ["7_1", "by the committee", "y", 0.9, *blanks, ""],
        ["7_2", "", "y", 0.4, *blanks, "no giraffe"],
    ]
    write_table(path, grid)
    assert scored(capsys, path) == [50, 50, 100]
    write_table(path, [row[:-1] for row in grid])
    assert scored(capsys, path) == [50, None, None]


def test_the_table_puts_the_share_declined_beside_accuracy(capsys):
    rows = [dict(id=f"7_{n}", prediction="y", declined=n == 2) for n in (1, 2)]
    Path("other.json").write_text(json.dumps(rows))
    assert main(["score", "other.json", "--ann", "qa.csv"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[6:8] == [["declined", "50.00", "2"], ["accuracy_answered", "100.00", "1"]]

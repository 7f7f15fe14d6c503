"""The fine-tuned checkpoints, tables, kept answers and repair files that releases wrote."""

import json
import shutil
from pathlib import Path

import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.io.annotations import read_annotations
from tests.chat_server import chat_server
from tests.release import write_answers, write_repairs, write_results
from tests.release.test_formats import FIXTURES, assert_holds, rows
from tests.release.write_answers import ADDRESS, ASKED, DATA, TABLES, TUNED, tuned_config


@pytest.fixture(autouse=True)
def _in_the_stored_folder(monkeypatch):
    monkeypatch.chdir(FIXTURES / "3552a46")


@pytest.mark.parametrize("name", TUNED)
def test_a_fine_tuned_checkpoint_tests_and_answers_as_it_did(name, tmp_path):
    checkpoint, before = f"tuned/{name}.pth", rows(Path(f"tuned/{name}.jsonl"))
    apis.test(tuned_config(name, tmp_path), checkpoint, dump=tmp_path / "now.jsonl")
    assert_holds(rows(tmp_path / "now.jsonl"), before, tolerance=2e-3)
    ask = apis.VideoQAInferencer(checkpoint)
    for row in before:
        (now,) = ask(f"{DATA}/{row['video']}.mp4", row["question"], row["options"])["predictions"]
        assert now["prediction"] == row["prediction"]
        assert now["confidence"] == pytest.approx(row["confidence"], rel=0.02)


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize(
    ("table", "ann", "accuracy"), [("dump", "choice.csv", 100), ("asked", "open.csv", 25)]
)
def test_a_table_of_predictions_is_scored(table, ann, accuracy, suffix, capsys):
    assert main(["score", f"tables/{table}.{suffix}", "--ann", ann, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["accuracy"], scores["missing"]) == (accuracy, 0)
    assert len(read_annotations(f"tables/asked.{suffix}")) == 4


def test_an_audit_pays_for_no_stored_reply_again(tmp_path):
    shutil.copy("audit/replies.jsonl", tmp_path)
    with chat_server(lambda *_: 400, stands_for=ADDRESS) as server:
        assert write_answers.audit(tmp_path) == 0
    assert server.requests == []
    before, now = (json.loads(Path(at, "audit.json").read_text()) for at in ("audit", tmp_path))
    for place in before["models"][0]["positions"]["places"].values():
        del place["excess"]["low"], place["excess"]["high"]  # Rotations narrow this interval.
    assert_holds(now["models"], before["models"])
    assert_holds(now["sources"], before["sources"])


@pytest.mark.parametrize("name", ASKED)
def test_a_stopped_table_goes_on_from_its_stored_answers(name, tmp_path, monkeypatch):
    # No model gives these confidences, so they can only come from the file.
    kept = Path(f"partial/{name}.jsonl.partial").read_text()
    (tmp_path / "out.jsonl.partial").write_text(kept.replace('"top"', '"confidence": 0.125, "top"'))
    monkeypatch.setattr(write_answers.STAMP, write_answers.size_as_stamp)
    with chat_server(lambda *_: 400, stands_for=ADDRESS) as server:
        assert write_answers.ask_table(name, tmp_path / "out.jsonl") == 0
    assert server.requests == []
    before = [row | {"confidence": 0.125} for row in rows(Path(f"partial/{name}.jsonl"))]
    assert_holds(rows(tmp_path / "out.jsonl"), before)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format*/repaired/*.json")), ids=lambda f: f.stem
)
def test_a_repair_file_answers_as_it_did(file, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    now = json.loads(json.dumps(write_repairs.answers(file)))
    assert_holds(now, rows(file.with_suffix(".jsonl")), tolerance=2e-3)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("format*/results.json")))
def test_a_table_of_results_keeps_its_fields_and_figures(file, tmp_path):
    before, now = json.loads(file.read_text()), write_results.results(tmp_path)
    for cell in before["cells"]:
        del cell["dump"]  # Its folder is named after the model's path.
    del before["versions"], before["notes"]
    assert_holds(now, before)

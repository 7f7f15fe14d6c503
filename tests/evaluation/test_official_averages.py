"""Means over tasks and over pairs, against values worked out by hand."""

import json

import pytest

from mmvqa.cli import main
from mmvqa.evaluation.intervals import full_scores
from mmvqa.evaluation.scoring import official_metric, official_weights, score, score_notes
from mmvqa.io.annotations import read_annotations
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record


def saved(path, rows):
    path.write_text(json.dumps(rows))
    return str(path)


def answers(records, right):
    pairs = zip(records, right, strict=True)
    return {r.id: Prediction(r.id, r.answer if mark == "+" else "?") for r, mark in pairs}


def test_a_mixed_file_of_mlvu(tmp_path, capsys):
    asked = dict(duration=9, question="Who?", candidates=["hen", "duck"], answer="duck")
    kinds = ["plotQA"] * 3 + ["ego"]
    rows = [asked | dict(video=f"v{n}", question_type=kind) for n, kind in enumerate(kinds)]
    ann = saved(tmp_path / "dev.json", rows)
    log = saved(tmp_path / "log.json", {f"v{n}_0": reply for n, reply in enumerate("BAAB")})
    assert main(["score", log, "--ann", ann, "--json"]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out)
    assert (found["accuracy"], found["total_tasks"]) == (50, 2)
    assert found["accuracy_tasks"] == pytest.approx((100 / 3 + 100) / 2)
    assert found["accuracy_tasks_low"] < found["accuracy_tasks"] < found["accuracy_tasks_high"]
    assert "lacks 5 of mlvu's 7 tasks" in err
    assert main(["score", log, "--ann", ann]) == 0
    assert "accuracy_tasks (official) 66.67 4" in " ".join(capsys.readouterr().out.split())


def test_weights_give_each_task_the_same_share():
    records = [Record(str(n), "v", "?", "x", task=t, average="tasks") for n, t in enumerate("aaab")]
    assert official_metric(records) == "accuracy_tasks"
    assert official_weights(records) == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])
    assert (official_metric(records[:3]), official_weights(records[:3])) == ("accuracy", [1] * 3)


def test_a_task_named_as_a_type_keeps_its_own_figure():
    kinds = [("a", "a"), ("a", "b"), ("c", "b")]
    records = [Record(str(n), "v", "?", "x", type=k, task=t) for n, (k, t) in enumerate(kinds)]
    found = score(records, answers(records, "+--"))
    assert [found[f"accuracy/{name}"] for name in ("a", "a (task)", "b")] == [50, 100, 0]
    assert "accuracy_tasks" not in found


PAIRED = [
    dict(idx=f"{n}_{side}", video_name=f"{n}_{side}.mp4", question="Which?\nA. up\nB. down", GT=gt)
    for n in range(3)
    for side, gt in (("pos", "A"), ("neg", "B"))
]


def test_both_of_a_pair_must_be_right(tmp_path, capsys):
    ann = saved(tmp_path / "q.json", PAIRED)
    replies = [dict(idx=row["idx"], response=[a]) for row, a in zip(PAIRED, "ABAABB", strict=True)]
    assert main(["score", saved(tmp_path / "p.json", replies), "--ann", ann, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [found["accuracy"], found["accuracy_pairs"]] == pytest.approx([400 / 6, 100 / 3])
    assert found["accuracy_pairs_low"] < 100 / 3 < found["accuracy_pairs_high"]


def test_half_of_a_pair_is_no_pair(tmp_path):
    records = read_annotations(saved(tmp_path / "q.json", PAIRED))[:3]
    found = full_scores(records, predictions := answers(records, "+-+"))
    assert (found["accuracy_pairs"], found["total_pairs"]) == (0, 1)
    assert "1 of 3 questions lack the rest of their pair" in score_notes(records, predictions)[0]
    assert official_metric(records[1:]) == "accuracy"


def test_in_a_folder_a_pair_spans_the_tasks(tmp_path):
    for task in ("textscore", "videoscore"):
        saved(tmp_path / f"vinoground_{task}.json", PAIRED[:4])
    records = read_annotations(tmp_path)
    assert score(records, answers(records, "++++++-+"))["accuracy_pairs"] == 50


@pytest.mark.parametrize(("field", "value"), [("task", 75), ("pair", 50)])
def test_a_table_of_ones_own_can_name_its_groups(tmp_path, field, value):
    rows = [dict(video="v", question="Who?", answer="x", type=kind) for kind in "aabb"]
    records = read_annotations(saved(tmp_path / "q.json", rows), columns={field: "type"})
    found = score(records, answers(records, "+++-"))
    assert (found[f"accuracy_{field}s"], found["accuracy/b"]) == (value, 50)

"""Published predictions get the counts that the benchmarks' own scripts give them."""

import json
from dataclasses import replace
from functools import cache

import pytest

from mmvqa.evaluation.scoring import score
from mmvqa.io.annotations import read_annotations
from mmvqa.io.prediction_files import read_predictions

GROUPS = {"C": "causal", "T": "temporal", "D": "descriptive"}


@pytest.fixture(scope="module")
def expected(real_data):
    return json.loads((real_data / "scores/expected.json").read_text())


@cache
def grounded(folder, split):
    return read_annotations(folder / f"{split}.csv", spans=folder / f"gsub_{split}.json")


def scored(real_data, records, *names):
    paths = [real_data / "scores" / name for name in names]
    return score(records, read_predictions(paths, records))


def count(scores, name, total="total"):
    return round(scores[name] * scores[total] / 100, 6)


@pytest.mark.parametrize(
    ("ann", "name"),
    [
        ("nextqa/val.csv", "nextqa_val_HGA.json"),
        ("nextqa/val.csv", "nextqa_val_STVQA.json"),
        ("nextqa/test.csv", "nextqa_test_HGA.json"),
        ("nextqa/test.csv", "nextqa_test_HQGA.json"),
        ("repackaged/vgt_nextqa_val.csv", "nextqa_val_HGA.json"),
    ],
)
def test_nextqa(real_data, expected, ann, name):
    scores, official = scored(real_data, read_annotations(real_data / ann), name), expected[name]
    assert (count(scores, "accuracy"), scores["total"]) == (official["correct"], official["total"])
    for group, correct in official["group_correct"].items():
        kind = GROUPS.get(group, group)
        assert count(scores, f"accuracy/{kind}", f"total/{kind}") == correct
        assert scores[f"total/{kind}"] == official["group_total"][group]


@pytest.mark.parametrize("ann", ["msvd/test_qa.json", "repackaged/hqga_msvd_test.csv"])
def test_msvd(real_data, expected, ann):
    name = "msvd_test_HQGA.json"
    scores, official = scored(real_data, read_annotations(real_data / ann), name), expected[name]
    assert (count(scores, "accuracy"), scores["total"]) == (official["correct"], official["total"])
    kinds, figures = (line.split()[:5] for line in official["stdout"].splitlines()[:2])
    assert [f"{scores[f'accuracy/{kind}']:.2f}" for kind in kinds] == figures


def test_msvd_with_hqgas_split_of_what_into_actions_and_objects(real_data, expected):
    name, records = "msvd_test_HQGA.json", read_annotations(real_data / "msvd/test_qa.json")
    kinds = ("a" if "doing" in r.question else "o" for r in records)
    records = [replace(r, type=f"{r.type}_{k}") for r, k in zip(records, kinds, strict=True)]
    scores, lines = scored(real_data, records, name), expected[name]["stdout"].splitlines()
    assert str({kind: scores[f"total/what_{kind}"] for kind in "ao"}) == lines[2]
    assert [f"{scores[f'accuracy/what_{kind}']:.2f}" for kind in "ao"] == lines[4].split()


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("spans", ["whole", "middle_half", "midpoint"])
def test_nextgqa(real_data, expected, split, spans):
    records, name = grounded(real_data / "nextgqa", split), f"nextgqa_{split}_{spans}.json"
    scores = scored(real_data, records, name, expected[name]["answers_from"])
    assert scores["total"] == expected[name]["total"]
    whole = expected[f"nextgqa_{split}_whole.json"]
    for suffix, official in [("", expected[name]), ("/whole_video", whole)]:
        assert scores[f"miop{suffix}"] == pytest.approx(official["mIoP"], abs=1e-9)
        assert scores[f"miou{suffix}"] == pytest.approx(official["mIoU"], abs=1e-9)
        for figure in ("acc_gqa", "iop@0.3", "iop@0.5", "iou@0.3", "iou@0.5"):
            key = "n_" + figure.replace("@0.", "0")
            assert count(scores, figure + suffix) == official[key]


def test_qvhighlights(real_data):
    folder = real_data / "qvhighlights"
    records = read_annotations(folder / "highlight_val_release.jsonl")
    scores = score(records, read_predictions([folder / "moment_detr_val_preds.jsonl"], records))
    official = json.loads((folder / "moment_detr_val_metrics.json").read_text())["brief"]
    for name in ("R1@0.5", "R1@0.7", "mAP", "mAP@0.5", "mAP@0.75"):
        assert round(scores[name.lower().replace("r1", "iou")], 2) == official[f"MR-full-{name}"]

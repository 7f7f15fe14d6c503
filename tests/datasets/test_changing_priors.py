import json
from collections import Counter

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.datasets import ChangingPriorsDataset
from mmvqa.datasets.base import records_of
from mmvqa.errors import UserError
from tests.toy import NO_DOWNLOADS, TINY_MODEL

KINDS = {"how many": ["two"] * 3 + ["three"] * 2, "who is": ["man", "woman"], "why not": ["so"]}


def write_table(root, videos=300, order=1):
    rng = np.random.default_rng(0)
    rows = [
        dict(
            id=f"{n} {kind}",
            video=f"v{n}",
            question=f"{kind} here",
            answer=str(rng.choice(answers)),
        )
        for n in range(videos)
        for kind, answers in KINDS.items()
    ]
    root.mkdir(exist_ok=True)
    (root / "questions.json").write_text(json.dumps(rows[::order]))
    return root


def split(root, name, **settings):
    return ChangingPriorsDataset(root, split=name, video_dir=None, **settings)


def test_each_types_prior_flips_and_no_video_is_shared(tmp_path):
    root = write_table(tmp_path / "a")
    parts = {name: records_of(split(root, name)) for name in ("train", "val", "test", "ood")}
    videos = [{record.video for record in part} for part in parts.values()]
    assert sum(map(len, videos)) == len(set.union(*videos)) == 300
    for name, records in parts.items():
        counts = Counter(record.answer for record in records)
        share = counts["two"] / (counts["two"] + counts["three"])
        assert share == pytest.approx(0.2 if name == "ood" else 0.8, abs=0.04)
        assert counts["so"] == len({record.video for record in records})

    shifted = records_of(split(root, "val-ood"))
    counts = Counter(record.answer for record in shifted)
    assert {record.video for record in shifted} == videos[1] and counts["three"] > 3 * counts["two"]

    counts = Counter(record.answer for record in parts["ood"])
    usual, rare = sorted(["man", "woman"], key=counts.get)
    assert split(root, "ood").metainfo["baselines"] == pytest.approx(
        {
            "accuracy_prior": 100 * (counts["two"] + counts[usual] + counts["so"]) / counts.total(),
            "accuracy_inverted_prior": 100
            * (counts["three"] + counts[rare] + counts["so"])
            / counts.total(),
        }
    )
    again = records_of(split(write_table(tmp_path / "b", order=-1), "ood"))
    assert again[::-1] == parts["ood"] != records_of(split(root, "ood", seed=1))


def test_a_model_trains_on_it_and_is_tested_beside_the_priors(tmp_path, capsys):
    root, features = write_table(tmp_path / "data", 60), tmp_path / "features"
    features.mkdir()
    for n in range(60):
        np.save(features / f"v{n}.npy", np.random.default_rng(n).random((2, 4)))
    options = TINY_MODEL | NO_DOWNLOADS | {"train_dataloader.batch_size": 40}
    for name in ("train", "val", "test"):
        options[f"{name}_dataloader.dataset.type"] = "mmvqa.ChangingPriorsDataset"
    settings = dict(data_root=root, features=[features], work_dir=tmp_path, epochs=1)
    cfg = apis.load_config("erm_gcn-small_custom", options=options, **settings)
    checkpoint = apis.train(cfg)
    shifted, usual = (apis.test(cfg, checkpoint, split=name) for name in ("ood", "test"))
    assert shifted["accuracy_inverted_prior"] > shifted["accuracy_prior"] + 20
    assert usual["accuracy_prior"] > usual["accuracy_inverted_prior"] + 20

    flags = ["--data-root", root, "--split", "ood", "--out", tmp_path]
    assert main(list(map(str, ["audit", checkpoint, *flags]))) == 0
    found = json.loads((tmp_path / "audit.json").read_text())
    assert found["models"][0]["accuracy"]["value"] == pytest.approx(shifted["accuracy"])


def test_mistakes_are_named(tmp_path):
    root = write_table(tmp_path, videos=12)
    for name, settings, message in (
        ("train", {}, "cannot change"),
        ("other", {}, "The splits are"),
        ("train", {"minority": 0.5}, "between 0 and 0.5"),
        ("train", {"source": {"type": "mmvqa.MSVDQA"}}, "do not exist"),
    ):
        with pytest.raises(UserError, match=message):
            split(root, name, **settings)

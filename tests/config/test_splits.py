"""Every command takes a split to be the same questions."""

import json

import numpy as np
import openpyxl
import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.config.splits import choose_split, read_split
from mmvqa.registry import building
from tests.stored import edited
from tests.toy import COLORS, toy_config

VIDEOS = {"train": range(12), "val": range(12, 17), "test": range(17, 20)}
HEADER = ["video", "question", "answer"]


def rows(split):
    return [[f"v{n}", f"which {split} color?", list(COLORS)[n % 3]] for n in VIDEOS[split]]


def workbook(root, **named):
    book = openpyxl.Workbook()
    for split in VIDEOS:
        sheet = book.create_sheet(split.title())
        for row in (HEADER, *rows(split)):
            sheet.append(row)
    book.save(root / "all.xlsx")
    return {split: dict(ann_options=dict(sheet=split.title()), **named) for split in VIDEOS}


def table(path, split, header=HEADER):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(",".join, [header, *rows(split)])))


def separate_files(root):
    for split in VIDEOS:
        table(root / f"{split}.csv", "test")  # What a reader that ignores the config would find.
        table(root / "mine" / f"{split[::-1]}.csv", split, ["video", split, "answer"])
    return {
        split: dict(
            ann_file=f"mine/{split[::-1]}.csv", ann_options=dict(columns=dict(question=split))
        )
        for split in VIDEOS
    }


def separate_roots(root):
    for split in VIDEOS:
        table((root if split == "test" else root.with_name(split)) / f"{split}.csv", split)
    return {
        n: dict(data_root=str(root.with_name(n)), ann_file=f"{n}.csv") for n in ("train", "val")
    }


def configured(layout, tmp_path):
    root, features = tmp_path / "data", tmp_path / "features"
    root.mkdir(), features.mkdir()
    for n in range(20):
        np.save(features / f"v{n}.npy", np.random.default_rng(n).random((3, 6)))
    options = {f"{split}_dataloader.dataset": dataset for split, dataset in layout(root).items()}
    options["default_hooks.evidence.num_examples"] = 0
    name = "igv_gcn-small_custom"
    return root, toy_config(root, tmp_path / "run", name, 1, options, features=[features])


def audit(checkpoint, root, out, *flags):
    status = main(["audit", str(checkpoint), "--data-root", str(root), "--out", str(out), *flags])
    return json.loads((out / "audit.json").read_text()) if status == 0 else None


@pytest.mark.parametrize(
    "layout",
    [workbook, lambda root: workbook(root, ann_file="all.xlsx"), separate_files, separate_roots],
    ids=["sheets", "sheets of a named file", "files", "roots"],
)
def test_train_test_sweep_and_audit_agree(layout, tmp_path):
    root, cfg = configured(layout, tmp_path)
    checkpoint = apis.train(cfg)
    for split, videos in {**VIDEOS, None: VIDEOS["test"]}.items():
        apis.test(cfg, checkpoint, split=split, dump=tmp_path / "dump")
        ids = [json.loads(line)["id"] for line in (tmp_path / "dump").read_text().splitlines()]
        assert ids == [f"v{n}_0" for n in videos]

    cfg.dump(tmp_path / "mine.py")
    assert main(["sweep", str(tmp_path / "mine.py"), "--seeds", "0", "--out", str(tmp_path)]) == 0
    assert json.loads(next(tmp_path.rglob("scores.json")).read_text())["val"]["total"] == 5

    found = audit(checkpoint, root, tmp_path)
    assert found["questions"] == 3 and not [n for n in found["notes"] if "split" in n]
    assert {video for videos in found["scenes"].values() for video in videos} <= {
        f"v{n}" for n in VIDEOS["train"]
    }
    val_root = cfg.val_dataloader.dataset.data_root
    assert audit(checkpoint, val_root, tmp_path, "--split", "val")["questions"] == 5


def test_a_checkpoint_without_its_splits_never_takes_the_test_sheet_for_another(tmp_path, capsys):
    root, cfg = configured(workbook, tmp_path)
    old = edited(tmp_path / "old.pth", {"splits": {}, "dataset.fractions": None}, apis.train(cfg))
    assert audit(old, root, tmp_path, "--split", "val") is None
    assert "--ann FILE" in capsys.readouterr().err
    assert "training split could not be read" in audit(old, root, tmp_path)["notes"][0]


def test_a_split_that_names_code_is_not_built(tmp_path, capsys):
    root, cfg = configured(separate_files, tmp_path)
    changes = {f"splits.{split}.type": "canary.Dataset" for split in ("train", "val")}
    checkpoint = edited(tmp_path / "odd.pth", changes, apis.train(cfg))
    assert "is refused" in audit(checkpoint, root, tmp_path)["notes"][0]
    assert audit(checkpoint, root, tmp_path, "--split", "val") is None
    assert "is refused: its splits.val.type" in capsys.readouterr().err


def test_a_split_keeps_its_own_settings_and_gets_the_tests_pipeline_and_wrappers():
    def spliced(name, **settings):
        return dict(type="SplicedDataset", dataset=dict(split=name, pipeline=[name]), **settings)

    datasets = dict(
        train=dict(type="RepeatDataset", times=2, dataset=dict(split="train", indices=3)),
        val=spliced("dev", seed=1),
        test=spliced("test", seed=2, shuffle_questions=True),
    )
    for name in ("val", "dev"):
        assert choose_split(datasets, name) == datasets["test"] | dict(
            seed=1, dataset=dict(split="dev", pipeline=["test"])
        )
    assert choose_split(datasets, "train") == datasets["test"] | dict(
        dataset=dict(split="train", indices=3, pipeline=["test"])
    )
    assert choose_split(datasets, "ood")["dataset"]["split"] == "ood"


def test_sheets_beside_a_file_and_a_sheet_named_alone(tmp_path):
    def count(split, **sheets):
        datasets = {n: dict(type="CustomDataset", data_root=str(tmp_path), split=n) for n in VIDEOS}
        for name, sheet in sheets.items():
            datasets[name]["ann_options"] = dict(sheet=sheet)
        with building():
            return len(read_split(choose_split(datasets, split)).records)

    workbook(tmp_path)
    assert count("test", test="Test") == 3
    with pytest.warns(UserWarning, match="may be cut"):
        assert count("test", test="Train") == 1
    (tmp_path / "all.xlsx").rename(tmp_path / "train.xlsx")
    table(tmp_path / "test.csv", "test")
    assert [count(split, train="Train", val="Val") for split in VIDEOS] == [12, 5, 3]


def test_an_option_of_the_test_dataset_is_not_dropped_in_silence(toy, tmp_path):
    toy_config(toy, tmp_path, epochs=1).dump(tmp_path / "toy.py")
    cfg = apis.load_config(tmp_path / "toy.py", options={"test_dataloader.dataset.video_dir": "x"})
    with pytest.warns(UserWarning, match=r"Set val_dataloader\.dataset\.video_dir"):
        apis.test(cfg, apis.train(cfg), split="val")

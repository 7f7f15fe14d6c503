"""No command overwrites one of its own inputs."""

import argparse
import shutil
from pathlib import Path

import pytest
from PIL import Image

from mmvqa import apis
from mmvqa.cli import build_parser, main
from tests.toy import toy_config

TEST = "test run.py model.pth --work-dir work"
ASK = "ask model.pth --videos data --table"
AUDIT = "audit model.pth --data-root data"
TABLES = ("mine.csv", "index.jsonl", "metrics.json", "audit.json", "results.csv", "new.csv.partial")
# Each command line, and the input that it would destroy.
MISTAKES = [
    (f"{TEST} --ann mine.csv --dump mine.csv", "mine.csv"),
    (f"{TEST} --ann mine.csv --dump link.csv", "mine.csv"),
    (f"{TEST} --dump data/../model.pth", "model.pth"),
    (f"{TEST} --dump run.py", "run.py"),
    (f"{TEST} --dump base.py", "base.py"),
    (f"{TEST} --dump data/train_qa.json", "data/train_qa.json"),
    (f"{TEST} --dump data/youtube_mapping.txt", "data/youtube_mapping.txt"),
    (f"{TEST} --dump data/YouTubeClips/-clip_13.avi", "data/YouTubeClips/-clip_13.avi"),
    (f"{TEST} --ann index.jsonl --show-dir .", "index.jsonl"),
    (f"{TEST} --ann mine.csv --show-dir data/frames", "data/frames/00000.png"),
    ("test run.py model.pth --ann metrics.json --work-dir .", "metrics.json"),
    (f"{ASK} mine.csv --out link.csv", "mine.csv"),
    (f"{ASK} new.csv.partial --out new.csv", "new.csv.partial"),
    ("ask model.jsonl --videos data --table mine.csv --out model.jsonl", "model.jsonl"),
    ("ask model.pth data/frames who? --show-dir data/frames", "data/frames/00000.png"),
    (f"{AUDIT} --ann audit.json --out .", "audit.json"),
    ("repair model.pth --videos data --ann audit.json --out audit.json", "audit.json"),
    ("eval model.pth --videos data --ann results.csv --out .", "results.csv"),
    ("find --table mine.csv --videos data --out link.csv", "mine.csv"),
    ("export adapter_model.safetensors --out .", "adapter_model.safetensors"),
    ("prepare run.py --out run.py", "run.py"),
    ("prepare run.py --out data/val_qa.json", "data/val_qa.json"),
    (
        "sweep run.py --out . --cfg-options val_dataloader.dataset.ann_file=../results.csv",
        "results.csv",
    ),
]


@pytest.fixture(scope="module")
def folder(_toy_original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MMVQA_CACHE", str(folder / "cache"))
        cfg = toy_config(shutil.copytree(_toy_original, "data"), "trained", "erm_gcn-small_msvd", 1)
        Path("base.py").write_text(cfg.pretty_text)
        Path("run.py").write_text('_base_ = "base.py"\n')
        checkpoint = apis.train(cfg)
        for name in ("model.pth", "model.jsonl", "adapter_model.safetensors"):
            shutil.copy(checkpoint, name)
        for name in TABLES:
            Path(name).write_text("video,question,answer\nframes,who is there?,nobody\n")
        Path("link.csv").symlink_to("mine.csv")
        Path("data/frames").mkdir()
        Image.new("RGB", (32, 32)).save("data/frames/00000.png")
    return folder


@pytest.mark.parametrize(("command", "victim"), MISTAKES)
def test_an_output_that_is_an_input_is_refused(folder, monkeypatch, capsys, command, victim):
    monkeypatch.chdir(folder)
    before = Path(victim).read_bytes()
    assert main(command.split()) == 2
    assert "would overwrite an input" in capsys.readouterr().err
    assert Path(victim).read_bytes() == before


def test_training_beside_its_config_keeps_it(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["train", "run.py", "--work-dir", "."]) == 0
    assert Path("run.py").read_text() == '_base_ = "base.py"\n'
    assert "answers" in Path("run_as_run.py").read_text()


def test_every_output_flag_is_tried():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    flags = {
        (name, flag)
        for name, parser in commands.choices.items()
        for flag in parser._option_string_actions
        if flag in ("--out", "--dump") or flag.endswith("-dir")
    }
    tried = {(command.split()[0], word) for command, _ in MISTAKES for word in command.split()}
    # The demo has no inputs, and find names each picture after the input that it shows.
    assert flags - tried == {("train", "--work-dir"), ("demo", "--out"), ("find", "--show-dir")}


def test_an_earlier_output_is_replaced_but_scores_are_kept(folder, monkeypatch):
    monkeypatch.chdir(folder)
    Path("new.jsonl").write_text('{"video": "frames", "question": "who is there?"}')
    assert main([*TEST.split(), "--dump", "said.csv"]) == 0
    scores = Path("work/metrics.json").read_text()
    assert main([*TEST.split(), "--ann", "new.jsonl", "--dump", "said.csv"]) == 0
    assert Path("work/metrics.json").read_text() == scores and "accuracy_low" in scores
    assert len(Path("said.csv").read_text().splitlines()) == 2

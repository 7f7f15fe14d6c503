"""The tools that inspect a config."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from PIL import Image

from mmvqa import apis
from mmvqa.apis import browse
from mmvqa.apis.complexity import count_flops
from mmvqa.checkpoints.loading import load_model
from mmvqa.cli.tools import main
from tests.toy import COLORS, pixel_config, toy_config

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(cfg):
    Path("run.py").write_text(cfg.pretty_text)
    return "run.py"


def test_a_printed_config_stands_alone_and_needs_no_data():
    flags = ["--epochs", "2", "--data-root", "none", "--cfg-options", "model.backbone.dropout=0.2"]
    command = [sys.executable, ROOT / "tools" / "print_config.py", "igv_vit_msvd", *flags]
    environment = os.environ | dict(PYTHONPATH=str(ROOT))
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert "_base_" not in done.stdout and list(Path().iterdir()) == []
    printed = Config.fromstring(done.stdout, ".py")
    options = {"model.backbone.dropout": 0.2}
    expected = apis.load_config("igv_vit_msvd", epochs=2, data_root="none", options=options)
    assert printed.to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("print_config igv_gcn_msv", "Did you mean igv_gcn_msvd"),
        ("browse_dataset confounder_vit-tiny_msvd", "data/msvd does not exist"),
        ("browse_dataset confounder_vit-tiny_msvd --number 0", "--number must be at least 1"),
        ("get_flops confounder_vit-tiny_msvd --data-root none", "none does not exist"),
        ("get_flops erm_gcn-small_msrvtt-spliced", "data/msrvtt does not exist"),
    ],
)
def test_a_mistake_is_explained(line, message, capsys):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


@pytest.fixture
def drawn(monkeypatch):
    calls, draw = [], browse.draw_input
    monkeypatch.setattr(browse, "draw_input", lambda *args: calls.append(args) or draw(*args))
    return calls


def test_browsing_draws_the_patches_in_their_videos_colour(toy, drawn, capsys):
    config = written(pixel_config(toy, "work"))
    assert main(["browse_dataset", config, "--split", "val", "--number", "2"]) == 0
    files = capsys.readouterr().out.split()
    assert len(files) == 2 and set(map(Path, files)) == set(Path("work/browse").iterdir())
    for file, (clips, sample, _) in zip(files, drawn, strict=True):
        assert clips.shape == (3, 1, 2, 2, 768)
        picture = np.asarray(Image.open(file)).astype(int)
        shares = [(abs(picture - colour).max(2) < 20).mean() for colour in COLORS.values()]
        assert np.argmax(shares) == int(sample.record.video) % 3 and max(shares) > 0.1


def test_browsing_draws_the_features_that_a_run_gets(toy, drawn):
    cfg = toy_config(toy, "work")
    assert main(["browse_dataset", written(cfg), "--number", "1", "--out", "seen"]) == 0
    ((clips, sample, footage),) = drawn
    dataset = browse.build_dataset(apis.prepare_config(cfg).train_dataloader.dataset)
    torch.testing.assert_close(clips, dataset[sample.index]["inputs"])
    assert len(footage) == 4 and Path(f"seen/{sample.index:05d}.png").is_file()


def test_browsing_does_not_write_over_a_folder_of_frames(capsys):
    Path("data/clip").mkdir(parents=True)
    Image.new("RGB", (40, 40), "red").save(frame := Path("data/clip/00000.png"))
    Path("data/train.csv").write_text("video,question,answer\nclip,who?,nobody\n")
    before, cfg = frame.read_bytes(), pixel_config("data", "work")
    cfg.train_dataloader.dataset.type = "mmvqa.CustomDataset"
    cfg.train_dataloader.dataset.ann_file = "train.csv"
    assert main(["browse_dataset", written(cfg), "--out", "data/clip"]) == 2
    assert "overwrite an input" in capsys.readouterr().err and frame.read_bytes() == before


def counted(capsys, config):
    capsys.readouterr()
    assert main(["get_flops", config, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_vits_flops_without_data_against_a_count_by_hand(capsys):
    cfg = pixel_config("absent", "work", "erm_vit_msvd")
    counts, width, tokens = counted(capsys, written(cfg)), 12, 1 + 10 + 3 * 4
    block = 12 * tokens * width**2 + 2 * tokens**2 * width
    assert counts["flops"] == {
        "video embedding": (video := 2 * 12 * 768 * width),
        "text embedding": 0,
        "fusion and answer": (rest := 2 * (block + width * 768 + 768 * 1000)),
        "total": video + rest,
    }
    assert "stand-in, with 1,000 answers" in " ".join(counts["notes"])
    assert main(["get_flops", "run.py"]) == 0
    assert f"{video + rest:,}" in capsys.readouterr().out


def test_the_parameters_with_data_are_those_of_the_trained_model(toy, capsys):
    cfg = toy_config(toy, "work", epochs=1)
    counts, model = counted(capsys, written(cfg)), load_model(apis.train(cfg)).model
    parts = {
        name: sum(map(torch.numel, part.parameters())) for name, part in model.named_children()
    }
    expected = {name: count for name, count in parts.items() if count}
    assert counts["parameters"] == counts["trained"] == expected | {"total": sum(parts.values())}


def test_an_lstms_products_are_counted():
    lstm = torch.nn.LSTM(3, 5)
    assert count_flops(lambda: lstm(torch.ones(7, 1, 3)))[1] == 2 * 7 * 4 * 5 * (3 + 5)
    assert torch.backends.mkldnn.enabled


def test_a_pretrained_model_has_parameters_and_no_flops(tiny, capsys):
    options = {"model.reader.name": tiny("blip"), "model.evidence": None}
    counts = counted(capsys, written(apis.load_config("zeroshot_blip_msvd", options=options)))
    assert counts["parameters"]["reader"] > counts["trained"]["total"] == 0
    assert counts["flops"] == {} and "not counted" in counts["notes"][0]

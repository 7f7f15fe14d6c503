"""The scripts in tools/, on several processes."""

import json
import subprocess
from pathlib import Path

import pytest

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.cli import main
from tests.toy import toy_config

TOOLS = Path(__file__).parents[2] / "tools"


def tool(name, *arguments):
    command = [TOOLS / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def predictions(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_sparse_igv_trains_on_two_ranks_and_tests_alike_on_three_and_on_one(toy, tmp_path):
    config, work = tmp_path / "toy.py", tmp_path / "work"
    # Every epoch ties on "total", so the first one that may be picked stays the best.
    options = {"default_hooks.checkpoint.save_best": "total", "custom_hooks.0.warmup": 0.25}
    cfg = toy_config(toy, work, "igv-sparse_gcn-small_msrvtt", epochs=4, options=options)
    cfg.dump(config)
    trained = tool("dist_train.sh", config, 2)
    assert trained.returncode == 0, trained.stderr
    (best,) = work.glob("best_*.pth")
    assert best.name == "best_total_epoch_3.pth"
    assert len(read_checkpoint(work / "epoch_4.pth")["rank_states"]) == 2

    tested = tool("dist_test.sh", config, best, 3, "--dump", work / "three.jsonl")
    assert tested.returncode == 0, tested.stderr
    cfg.test_dataloader.batch_size = 1
    apis.test(cfg, best, dump=work / "one.jsonl")
    three, one = predictions(work / "three.jsonl"), predictions(work / "one.jsonl")
    assert len(one) == 8
    for shared, alone in zip(three, one, strict=True):
        assert all(shared[key] == alone[key] for key in ("id", "prediction", "span"))
        assert shared["confidence"] == pytest.approx(alone["confidence"], abs=1e-5)


def test_a_mistake_on_several_ranks_is_one_message(tmp_path):
    result = tool("dist_train.sh", tmp_path / "absent.py", 2)
    assert result.returncode == 2
    assert result.stderr == f"error: The config {tmp_path / 'absent.py'} does not exist.\n"
    assert "NUM_PROCESSES" in tool("dist_test.sh", "config.py", "best.pth").stderr


def test_train_py_suggests_a_config():
    result = tool("train.py", "igv_gcn_msdv")
    assert result.returncode == 2
    assert "Did you mean igv_gcn_msvd" in result.stderr


def test_the_training_flags(toy, tmp_path):
    toy_config(toy, tmp_path).dump(tmp_path / "toy.py")
    flags = ["--amp", "--no-validate", "--auto-scale-lr", "--seed", "7", "--epochs", "1"]
    options = ["--cfg-options", "auto_scale_lr.base_batch_size=10"]
    options += ["train_dataloader.num_workers=2"]
    assert main(["train", str(tmp_path / "toy.py"), *flags, *options]) == 0
    (path,) = tmp_path.glob("*.pth")
    checkpoint = read_checkpoint(path)
    assert (path.name, checkpoint["meta"]["seed"]) == ("epoch_1.pth", 7)
    assert checkpoint["optimizer"]["param_groups"][-1]["initial_lr"] == pytest.approx(0.01)
    assert "AmpOptimWrapper" in (tmp_path / "toy_as_run.py").read_text()

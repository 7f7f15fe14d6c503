"""A mistaken setting ends in a short message, before any training."""

import json

import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.datasets import SimilarLengthBatchSampler
from mmvqa.errors import UserError
from mmvqa.io import Record
from mmvqa.models.methods import ERM
from tests.toy import toy_config


def plateau(**settings):
    return [dict(type="ReduceOnPlateauLR", **settings)]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("features.num_clips", 0, "num_clips must be a whole number of at least 1"),
        ("features.num_clips", 2.5, "num_clips must be a whole number"),
        ("train_dataloader.batch_size", 0, "batch_size must be a whole number"),
        ("val_dataloader.batch_size", "many", 'batch_size must be .*not "many"'),
        ("train_dataloader.num_workers", -1, "num_workers must be"),
        ("train_dataloader.batchsize", 4, "train_dataloader.* cannot be built.*batchsize"),
        ("train_dataloader.dataset.colour", 4, "dataset cannot be built.*colour"),
        ("val_dataloader.drop_last", True, "would leave questions out"),
        ("val_evaluator.cuont", True, "val_evaluator cannot be built.*cuont"),
        ("train_cfg.val_interval", 0, "val_interval must be"),
        ("optim_wrapper.optimizer.lr", "abc", 'lr must be a number of at least 0, not "abc"'),
        ("optim_wrapper.optimizer.lr", float("nan"), "lr must be a number"),
        ("optim_wrapper.optimizer.type", "Adamm", "optim_wrapper, with Adamm, cannot be built"),
        ("model.complement_loss.loss_weight", "high", "loss_weight must be a number"),
        ("param_scheduler.0.Tmax", 3, "param_scheduler cannot be built.*Tmax"),
        ("param_scheduler", plateau(), 'gives no "loss".*monitor to one of accuracy'),
        ("param_scheduler", plateau(monitor="acc/top1"), 'gives no "acc/top1"'),
        ("param_scheduler", plateau(monitor="miou"), 'gives no "miou"'),
        ("default_hooks.checkpoint.save_best", "acc", 'gives no "acc".*save_best'),
        ("val_evaluator.prefix", "val", 'gives no "accuracy".*val/accuracy'),
        ("work_dir", "/proc/self", "Cannot write to the folder.*--work-dir"),
    ],
)
def test_a_bad_value_is_refused_before_the_first_step(
    key, value, message, toy, tmp_path, monkeypatch
):
    monkeypatch.setattr(ERM, "train_step", lambda *a, **k: pytest.fail("it trained"))
    with pytest.raises(UserError, match=message):
        apis.train(toy_config(toy, tmp_path / "work", options={key: value}))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary lr=0.1,0.00001", "Nothing reads the setting lr. Did you mean optim_wrapper.opt"),
        ("--vary features.num_clip=2,4", "Did you mean features.num_clips?"),
        ("--vary features.num_clips=2,0", "num_clips must be"),
        ("--vary features.num_clips=2,4 --features a.h5", "with --features"),
        ("--vary features.streams=[[0],[1]]", "without --features"),
        ("--vary randomness.seed=1,2", "Use --seeds"),
        ("--vary param_scheduler.3.T_max=1,2", "Cannot set param_scheduler.3.T_max"),
        ("--cfg-options batch_size=4", "Did you mean train_dataloader.batch_size"),
    ],
)
def test_a_sweep_refuses_what_would_not_vary(flags, message, tmp_path, capsys):
    places = ["--data-root", str(tmp_path), "--out", str(tmp_path)]
    assert main(["sweep", "erm_gcn_planted", *places, *flags.split()]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_users_own_code_may_read_any_key(tmp_path):
    (tmp_path / "mine.py").write_text("custom_imports = dict(imports=['json'])")
    assert apis.load_config(tmp_path / "mine.py", options={"my_rate": 2}).my_rate == 2


def test_drop_last_leaves_out_the_short_batch(toy, tmp_path):
    options = {"train_dataloader.drop_last": True, "default_hooks.logger.interval": 1}
    apis.train(toy_config(toy, tmp_path, epochs=1, options=options))
    lines = next(tmp_path.glob("*/vis_data/scalars.json")).read_text().splitlines()
    assert sum("loss" in json.loads(line) for line in lines) == 18 // 5


def test_drop_last_does_not_prefer_short_questions():
    class Sampler(list):
        dataset = property(lambda self: self)

        def get_data_info(self, index):
            return {"record": Record("", "", "word " * (index + 1))}

    batches = SimilarLengthBatchSampler(Sampler([4, 3, 2, 1, 0]), 2, drop_last=True)
    assert sorted(batches) == [[1, 2], [3, 4]] and len(batches) == 2


@pytest.mark.parametrize("name", ["gcn-small_msvd", "gcn-small_msrvtt", "gcn_msvd", "gcn_planted"])
def test_igv_trains_as_long_as_erm(name):
    erm, igv = (apis.load_config(f"{method}_{name}") for method in ("erm", "igv"))
    assert (igv.train_cfg, igv.param_scheduler) == (erm.train_cfg, erm.param_scheduler)

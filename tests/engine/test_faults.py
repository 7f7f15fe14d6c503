"""Faults in the middle of a run: each gives a clear error, and spoils nothing."""

import json
import os
import resource
import signal
import time

import pytest
import torch
from mmengine import dist

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.cli import main
from mmvqa.datasets.transforms import LoadFeatures
from mmvqa.engine import FiniteLossHook, VQARunner
from mmvqa.errors import UserError
from mmvqa.models.encoders import FeatureExtractor
from tests import jobs

ERM = "erm_gcn-small_msvd"


def checkpoints(folder):
    files = (file for file in folder.iterdir() if file.suffix in (".pth", ".partial"))
    return {file.name: file.read_bytes() for file in files}


def train_until_the_disk_fills(config, room, from_epoch):
    def fill(hook=None, runner=None):
        if runner is None or runner.epoch == from_epoch:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    FiniteLossHook.before_train_epoch = fill
    if from_epoch is None:
        fill()
    return main(["train", config, "--resume"])


def test_a_full_disk_is_one_clear_error_and_the_run_can_go_on(toy, tmp_path):
    work = tmp_path / "work"
    jobs.quick_config(toy, work, ERM).dump(tmp_path / "toy.py")
    apis.train(jobs.quick_config(toy, tmp_path / "whole", ERM))
    size = (tmp_path / "whole" / "epoch_2.pth").stat().st_size
    # What no longer fits: the log at the start, the logs in mid-run, and then a checkpoint.
    little = (tmp_path / "toy.py").stat().st_size + 100
    for number, (room, epoch) in enumerate([(little, None), (little, 1), (size - 1000, 1)]):
        errors = tmp_path / f"errors{number}"
        arguments = str(tmp_path / "toy.py"), room, epoch
        assert jobs.finish(jobs.start(train_until_the_disk_fills, *arguments, errors=errors)) == [2]
        assert errors.read_text().startswith("error: Cannot write")
        assert "File too large" in errors.read_text() and "Traceback" not in errors.read_text()
        assert epoch is None or read_checkpoint(work / "epoch_1.pth")["meta"]["epoch"] == 1
    assert "epoch_2.pth" in errors.read_text()
    assert main(["train", str(tmp_path / "toy.py"), "--resume"]) == 0
    jobs.assert_same_run(tmp_path / "whole", work)


def test_a_damaged_latest_checkpoint_is_named_with_what_is_left(toy, tmp_path):
    best = apis.train(jobs.quick_config(toy, tmp_path, ERM, epochs=1))
    content = bytearray((tmp_path / "epoch_1.pth").read_bytes())
    weights = read_checkpoint(best)["state_dict"]["head.classifier.weight"]
    content[content.index(weights.numpy().tobytes())] ^= 1
    (tmp_path / "epoch_1.pth").write_bytes(content)
    before = checkpoints(tmp_path)
    with pytest.raises(UserError, match=rf"epoch_1\.pth is damaged.*--load-from .*{best.name}"):
        apis.train(jobs.quick_config(toy, tmp_path, ERM, options={"resume": True}))
    assert checkpoints(tmp_path) == before


def test_of_a_batch_with_a_non_finite_loss_the_spoilt_questions_are_named(
    toy, tmp_path, monkeypatch
):
    load = LoadFeatures.__call__

    def spoil(transform, results):
        results = load(transform, results)
        results["clips"][0, 0] *= float("nan") if results["record"].id == "7" else 1
        return results

    monkeypatch.setattr(LoadFeatures, "__call__", spoil)
    with pytest.raises(UserError, match=r"loss is not finite at step \d, on the questions 7\. "):
        apis.train(jobs.quick_config(toy, tmp_path, ERM))


def test_non_finite_gradients_in_an_epochs_last_step_replace_no_checkpoint(
    toy, tmp_path, monkeypatch
):
    def spoil(hook, runner, **_):
        if runner.iter == 7:
            runner.model.head.classifier.bias.register_hook(lambda gradient: gradient * torch.nan)

    monkeypatch.setattr(FiniteLossHook, "before_train_iter", spoil)
    with pytest.raises(UserError, match=r"weights are not finite after step 8.* questions \d+"):
        apis.train(jobs.quick_config(toy, tmp_path, ERM))
    assert sorted(checkpoints(tmp_path)) == ["best_accuracy_epoch_1.pth", "epoch_1.pth"]


def test_a_mistake_in_a_dataloader_worker_has_no_traceback(toy, tmp_path, cache_dir):
    cfg = apis.prepare_config(jobs.quick_config(toy, tmp_path, ERM))
    cfg.train_dataloader.num_workers = 1
    for entry in cache_dir.rglob("features/*/*"):
        entry.write_bytes(b"")
    with pytest.raises(UserError, match=r"^The cache has no valid features.*them\.$"):
        VQARunner.from_cfg(cfg).train()


def train_with_a_slow_second_rank(cfg, folder):
    rank, start_group = os.environ["RANK"], torch.distributed.init_process_group
    os.environ["MMVQA_CACHE"] = str(folder / f"cache{rank}")
    extract = FeatureExtractor.extract

    def slowly(*arguments):
        time.sleep(0.1 * int(rank))
        return extract(*arguments)

    def note_then_start(*arguments, timeout):
        (folder / f"seen{rank}").write_text(str(len(list(folder.glob("cache?/*/features/*/*")))))
        assert timeout.total_seconds() == 200
        start_group(*arguments, timeout=timeout)

    FeatureExtractor.extract, torch.distributed.init_process_group = slowly, note_then_start
    jobs.train(cfg)


def test_the_process_groups_timeout_starts_after_every_ranks_extraction(toy, tmp_path):
    cfg = jobs.quick_config(toy, tmp_path, ERM, 1, {"env_cfg.dist_cfg.timeout": 200})
    assert jobs.on_ranks(2, train_with_a_slow_second_rank, cfg, tmp_path) == [0, 0]
    assert [(tmp_path / f"seen{rank}").read_text() for rank in range(2)] == ["24", "24"]


def train_and_test_on_few_questions(cfg):
    cfg.launcher = "pytorch"
    apis.train(cfg)
    cfg.test_dataloader.sampler.round_up = False
    dist.barrier()
    assert apis.test(cfg, f"{cfg.work_dir}/epoch_1.pth")["total"] == 1
    cfg.train_dataloader.sampler.round_up = False
    with pytest.raises(UserError, match=r"would take \[1, 1, 0\] steps"):
        apis.train(cfg)


def test_ranks_with_few_or_no_questions(toy, tmp_path):
    for split, count in ("train", 2), ("val", 1), ("test", 1):
        path = toy / f"{split}_qa.json"
        path.write_text(json.dumps(json.loads(path.read_text())[:count]))
    cfg = jobs.quick_config(toy, tmp_path / "work", epochs=1)
    assert jobs.on_ranks(3, train_and_test_on_few_questions, cfg) == [0, 0, 0]


def test_an_epoch_without_a_batch_is_refused(toy, tmp_path):
    options = dict(batch_size=64, batch_sampler=None, drop_last=True)
    with pytest.raises(UserError, match="fill no batch"):
        apis.train(jobs.quick_config(toy, tmp_path, ERM, options={"train_dataloader": options}))

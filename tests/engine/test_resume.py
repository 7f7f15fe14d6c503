"""A run that is killed, and then resumed, ends as if nothing had happened."""

import shutil
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.cli import launch, main
from mmvqa.datasets.transforms import SampleFeatures
from mmvqa.engine import runner, work_dir
from mmvqa.errors import UserError
from mmvqa.evaluation.metrics import VQAMetric
from mmvqa.registry import HOOKS
from tests import jobs
from tests.toy import pixel_config
from tests.videos import write_numbered

RANDOM_CLIPS = {
    "train_dataloader.dataset.pipeline": [
        dict(type="mmvqa.LoadFeatures"),
        dict(type="mmvqa.SampleFeatures", num_clips=2, random=True),
        dict(type="mmvqa.PackVQAInputs"),
    ]
}
# Three steps to an update, and epochs of two or four steps: most end in mid-accumulation.
SWITCHES = {
    "optim_wrapper.accumulative_counts": 3,
    "optim_wrapper.type": "AmpOptimWrapper",
    "optim_wrapper.loss_scale": "dynamic",
    "val_cfg.fp16": True,
    "custom_hooks": [dict(type="EMAHook", momentum=0.3)],
}
WORKERS = {"train_dataloader.num_workers": 2, "train_dataloader.persistent_workers": True}


@pytest.fixture
def config(toy, tmp_path):
    for number in range(1, 10):  # Unlike the toy's own, these videos' clips differ.
        write_numbered(toy / "YouTubeClips" / f"-clip_{number}.avi", 8 + number, codec="mpeg4")

    def build(work, options=(), name="igv_gcn-small_msvd", epochs=3, **more):
        return jobs.quick_config(toy, tmp_path / work, name, epochs, dict(options) | more)

    return build


@pytest.fixture
def scores(monkeypatch):
    """The accuracies that the next validations will give."""
    coming = []
    monkeypatch.setattr(VQAMetric, "compute_metrics", lambda *_: {"accuracy": coming.pop(0)})
    return coming


def names(folder, pattern="*.pth"):
    return sorted(path.name for path in folder.glob(pattern))


def stop_before_saving(monkeypatch, cfg, name):
    """Train until the file is about to appear."""
    replace = Path.replace

    def interrupt(path, target):
        if target.name == name:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt)
        apis.train(cfg)


def test_kill_9_on_pixels_with_workers_amp_accumulation_and_ema(config, toy, tmp_path):
    def pixels(work, options=()):
        return pixel_config(toy, tmp_path / work, options=SWITCHES | WORKERS | dict(options))

    whole, cut = pixels("whole"), pixels("cut")
    runs = jobs.start(jobs.train, whole), jobs.start(jobs.train, cut, 6)
    assert jobs.finish(*runs) == [0, -signal.SIGKILL]
    saved = read_checkpoint(tmp_path / "cut" / "epoch_1.pth")
    assert saved["rank_states"][0]["gradients"] and "ema_state_dict" in saved

    shutil.copytree(tmp_path / "cut", tmp_path / "moved")
    shutil.rmtree(tmp_path / "cut")
    moved = pixels("moved", dict(resume=True, randomness=dict(seed=None)))
    moved.train_dataloader.num_workers = 1
    assert jobs.finish(jobs.start(jobs.train, moved)) == [0]
    jobs.assert_same_run(tmp_path / "whole", tmp_path / "moved")


def test_kill_9_of_two_ranks_resumes_on_two_nodes_that_share_no_disk(config, tmp_path):
    options = SWITCHES | RANDOM_CLIPS | {"randomness.diff_rank_seed": True}
    whole, cut = (config(work, options, "igv-sparse_gcn-small_msrvtt", 5) for work in "ab")
    assert jobs.on_ranks(2, jobs.train, whole) == [0, 0]
    assert -signal.SIGKILL in jobs.on_ranks(2, jobs.train, cut, 9)
    assert names(tmp_path / "b", "epoch*") == ["epoch_4.pth"]

    (tmp_path / "b").rename(tmp_path / "node0")
    cut.dump(tmp_path / "toy.py")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = dict(NNODES=2, MASTER_ADDR="127.0.0.1", PORT=probe.getsockname()[1])
    command = ["train", str(tmp_path / "toy.py"), "1", "--resume", "--work-dir"]
    nodes = [
        jobs.start(
            launch.main,
            [*command, str(tmp_path / f"node{node}")],
            NODE_RANK=node,
            MMVQA_CACHE=tmp_path / f"cache{node}",
            OMP_NUM_THREADS=1,
            **place,
        )
        for node in range(2)
    ]
    assert jobs.finish(*nodes) == [0, 0]
    jobs.assert_same_run(tmp_path / "a", tmp_path / "node0")


def test_a_kill_between_any_two_file_operations_loses_nothing(
    config, tmp_path, monkeypatch, scores
):
    work, states = tmp_path / "whole", {}

    def copy_first(operation):
        """What is on disk before an operation is what a kill at that moment leaves."""

        def operate(path, *arguments, **options):
            if path.parent == work and path.exists() and path.suffix != ".lock":
                states[shutil.copytree(work, tmp_path / f"kill{len(states)}")] = names(work)
            return operation(path, *arguments, **options)

        return operate

    scores += [1, 2]
    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, copy_first(getattr(Path, name)))
        apis.train(config("whole", epochs=2))
    assert ["best_accuracy_epoch_1.pth", "best_accuracy_epoch_2.pth", "epoch_1.pth"] in [
        *states.values()
    ]
    assert ["best_accuracy_epoch_2.pth", "epoch_1.pth", "epoch_2.pth"] in states.values()
    for folder in states:
        assert all(map(read_checkpoint, folder.glob("*.pth")))
        scores[:] = [1, 2][max(work_dir.epoch_files(folder), default=0) :]
        apis.train(config(folder.name, epochs=2, resume=True))
        assert not scores
        jobs.assert_same_run(work, folder)
        assert (folder / "last_checkpoint").read_text().endswith("epoch_2.pth")


def test_a_best_file_newer_than_the_latest_epoch_is_not_replaced_by_a_worse_one(
    config, tmp_path, monkeypatch, scores
):
    scores += [10, 90]
    stop_before_saving(monkeypatch, config("work"), "epoch_2.pth")
    scores += [20, 30]  # As on a GPU, where a repeated epoch comes out differently.
    best = apis.train(config("work", resume=True))
    assert (best.name, read_checkpoint(best)["meta"]["score"]) == ("best_accuracy_epoch_2.pth", 90)


def test_hooks_keep_their_state_and_an_early_stop_is_final(config, tmp_path, monkeypatch, scores):
    class Counting(Hook):
        epochs = 0

        def before_train_epoch(self, runner):
            self.epochs += 1

        def state_dict(self):
            return {"epochs": self.epochs}

        def load_state_dict(self, state):
            self.epochs = state["epochs"]

    monkeypatch.setitem(HOOKS.module_dict, "Counting", Counting)
    hooks = [dict(type="Counting"), dict(type="EarlyStoppingHook", monitor="accuracy", patience=2)]
    options = {"custom_hooks": hooks, "default_hooks.checkpoint.interval": 2, "resume": True}
    scores += [50, 40, 40]
    stop_before_saving(monkeypatch, config("work", options, epochs=9), "epoch_3.pth")
    scores += [40]
    for _ in range(2):
        apis.train(config("work", options, epochs=9))
    assert names(tmp_path / "work") == ["best_accuracy_epoch_1.pth", "epoch_3.pth"]
    (state,) = read_checkpoint(tmp_path / "work" / "epoch_3.pth")["rank_states"]
    assert state["hooks"]["Counting.1"] == {"epochs": 3}


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_draw_new_numbers_in_each_epoch(config, tmp_path, monkeypatch, persistent):
    sample = SampleFeatures.__call__

    def note(transform, results):
        (tmp_path / f"{np.random.randint(2**62)}.drawn").touch()
        return sample(transform, results)

    monkeypatch.setattr(SampleFeatures, "__call__", note)
    options = RANDOM_CLIPS | WORKERS | {"train_dataloader.persistent_workers": persistent}
    apis.train(config("work", options, epochs=2))
    assert len(names(tmp_path, "*.drawn")) == 2 * 18


def test_accumulating_two_halves_is_one_whole_batch(config):
    plain = {
        "model.backbone.dropout": 0.0,
        "model.data_preprocessor": None,
        "train_dataloader.batch_sampler": None,
        "optim_wrapper.optimizer": dict(type="SGD", lr=0.5),
        "param_scheduler": None,
    }

    def weights(batch, count):
        cfg = config(f"{batch}x{count}", plain, "erm_gcn-small_msvd", 1)
        cfg.train_dataloader.batch_size, cfg.optim_wrapper.accumulative_counts = batch, count
        return read_checkpoint(apis.train(cfg))["state_dict"]

    whole = weights(18, 1)
    torch.testing.assert_close(weights(9, 2), whole)
    with pytest.raises(AssertionError):
        torch.testing.assert_close(weights(9, 1), whole)


def test_a_fine_tuning_killed_in_its_first_epoch_starts_from_the_same_weights(
    config, tmp_path, monkeypatch
):
    start = apis.train(config("start", epochs=1))
    apis.train(config("whole", epochs=1, load_from=str(start)))
    config("cut", epochs=1).dump(tmp_path / "toy.py")
    reads = []
    monkeypatch.setattr(runner, "read_checkpoint", lambda p: reads.append(p) or read_checkpoint(p))
    for _ in range(2):
        assert main(["train", str(tmp_path / "toy.py"), "--load-from", str(start), "--resume"]) == 0
        jobs.assert_same_run(tmp_path / "whole", tmp_path / "cut")
    assert [source for source in reads if type(source) is str] == [
        str(start),
        str(tmp_path / "cut" / "epoch_1.pth"),
    ]


def test_going_back_or_elsewhere_overwrites_no_checkpoint(config, tmp_path):
    keep_all = {"default_hooks.checkpoint.max_keep_ckpts": -1}
    apis.train(config("work", keep_all))
    first = {"resume": True, "load_from": str(tmp_path / "work" / "epoch_1.pth")}
    apis.train(config("work", keep_all | first, epochs=2))
    assert names(tmp_path / "work", "epoch*") == ["epoch_1.pth", "epoch_2.pth"]
    assert names(tmp_path / "work", "before_*/*.pth") == ["epoch_2.pth", "epoch_3.pth"]

    others = names(shutil.copytree(tmp_path / "work", tmp_path / "other"))
    apis.train(config("other", first, epochs=2))
    assert names(tmp_path / "other") == ["best_accuracy_epoch_2.pth", "epoch_2.pth"]
    assert set(others) <= set(names(tmp_path / "other", "before_*/*.pth"))


def test_a_second_job_is_kept_out_of_a_work_dir_in_use(config, tmp_path, monkeypatch):
    monkeypatch.setattr(work_dir, "_LOCK_SECONDS", 0)
    (tmp_path / "work").mkdir()
    with work_dir.claim(tmp_path / "work"), pytest.raises(UserError, match="Another job"):
        apis.train(config("work"))
    assert names(tmp_path / "work", "*.p*") == []

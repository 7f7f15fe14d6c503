"""Runs that read frames, and runs of the confounder method."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.engine import WarmupCosineLR
from mmvqa.errors import UserError
from tests.toy import pixel_config
from tests.videos import write_video


def logged(work_dir, key="confounder_dropout"):
    files = sorted(Path(work_dir).glob("*/vis_data/scalars.json"))
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return [line[key] for line in lines if key in line]


def test_the_tiny_vit_learns_colours_from_videos(toy, tmp_path):
    cfg = pixel_config(toy, tmp_path / "work", epochs=10, options={"train_cfg.val_begin": 10})
    assert apis.test(cfg, apis.train(cfg))["accuracy"] == 100


def test_the_dropout_schedule_and_the_training_mean_survive_a_resume(toy, tmp_path):
    options = {
        "custom_hooks": [dict(type="mmvqa.ConfounderDropoutHook", rate=0.7, final_rate=0.0)],
        "default_hooks.checkpoint.max_keep_ckpts": -1,
        "default_hooks.logger.interval": 1,
        "log_processor.window_size": 1,
    }
    apis.train(pixel_config(toy, tmp_path / "whole", options=options))
    options |= dict(resume=True, load_from=str(tmp_path / "whole" / "epoch_1.pth"))
    apis.train(pixel_config(toy, tmp_path / "resumed", options=options))
    assert logged(tmp_path / "whole") == pytest.approx([n / 10 for n in range(7, -1, -1)])
    assert logged(tmp_path / "resumed") == pytest.approx([0.3, 0.2, 0.1, 0])
    assert logged(tmp_path / "resumed", "lr") == logged(tmp_path / "whole", "lr")[4:]
    weights = [
        read_checkpoint(tmp_path / run / "epoch_2.pth")["state_dict"]
        for run in ("whole", "resumed")
    ]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_an_unreadable_video_stops_the_run_or_is_skipped(toy, tmp_path):
    (toy / "YouTubeClips" / "-clip_2.avi").write_text("no video")
    with pytest.raises(UserError, match=r"1 video.*\n  2 \(train\): Cannot read"):
        apis.train(pixel_config(toy, tmp_path))
    cfg = apis.prepare_config(pixel_config(toy, tmp_path, options=dict(skip_bad_videos=True)))
    assert cfg.train_dataloader.dataset.exclude_videos == ["2"]


@pytest.mark.parametrize(
    ("warmup", "expected"), [(0.45, [1 / 3, 2 / 3, 1, 0.75, 0.25]), (0.1, [1, 0.75, 0.25])]
)
def test_the_rate_warms_up_and_then_follows_a_cosine(warmup, expected):
    optimizer, rates = torch.optim.SGD([torch.zeros(1)], lr=1), []
    scheduler = WarmupCosineLR(optimizer, len(expected), by_epoch=False, warmup=warmup)
    for _ in expected:
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert rates == pytest.approx(expected)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (dict(type="mmvqa.Crop"), "train split's pipeline cannot be built.*Crop"),
        (dict(type="mmvqa.CropFrames", side=3), "pipeline cannot be built.*side"),
        (dict(type="mmvqa.FlipFrames"), "videos of a batch differ in size"),
    ],
)
def test_a_mistake_in_the_pipeline_is_explained(toy, tmp_path, step, message):
    wide = np.zeros((4, 32, 64, 3), np.uint8)
    write_video(toy / "YouTubeClips" / "-clip_2.avi", wide, codec="mpeg4")
    cfg = pixel_config(toy, tmp_path)
    cfg.train_dataloader.batch_size = 18
    cfg.train_dataloader.dataset.pipeline[3] = step
    with pytest.raises(UserError, match=message):
        apis.train(cfg)

"""Runs that read frames, and runs of the confounder method."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.config.splits import dataset_configs
from mmvqa.datasets.transforms import SampleClips
from mmvqa.engine import WarmupCosineLR
from mmvqa.errors import UserError
from mmvqa.registry import DATASETS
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
    cfg.train_dataloader.dataset.pipeline[3:5] = [step]
    with pytest.raises(UserError, match=message):
        apis.train(cfg)


def without_patchify(cfg):
    for _, dataset in dataset_configs(cfg):
        assert dataset.pipeline.pop(4).type == "mmvqa.Patchify"
    return cfg


def test_a_run_on_whole_frames_tests_and_resumes_under_a_config_with_patchify(toy, tmp_path):
    def config(name, **options):
        options["default_hooks.checkpoint.max_keep_ckpts"] = -1
        options |= {"model.grounding.hidden_channels": 4, "model.bank_size": 16}
        return pixel_config(toy, tmp_path / name, "igv_vit_msvd", options=options)

    apis.train(without_patchify(config("frames")))
    apis.train(config("patches"))
    apis.train(config("resumed", resume=True, load_from=str(tmp_path / "frames" / "epoch_1.pth")))
    ends = {name: tmp_path / name / "epoch_2.pth" for name in ("frames", "patches", "resumed")}
    expected, *others = (read_checkpoint(path)["state_dict"] for path in ends.values())
    torch.testing.assert_close(others, [expected] * 2, rtol=0, atol=0)

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*other settings")
        scores = apis.test(config("test"), ends["frames"])
        assert apis.test(without_patchify(config("test")), ends["patches"]) == scores
    again = config("again", resume=True, load_from=str(tmp_path / "patches" / "epoch_1.pth"))
    with pytest.raises(UserError, match="Patchify's patch_size: 16 in training, None now"):
        apis.train(without_patchify(again))


@pytest.mark.parametrize(
    ("backbone", "added", "shape"),
    [
        ({}, [], (3, 1, 2, 2, 768)),
        (dict(type="mmvqa.AllInOne", patch_size=8), [], (3, 1, 4, 4, 192)),
        (dict(type="mmvqa.VIOLET"), [], (3, 1, 32, 32, 3)),
        ({}, [dict(type="mmvqa.FlipFrames")], (3, 1, 32, 32, 3)),
    ],
)
def test_an_inherited_patchify_suits_the_backbone_and_later_steps(toy, backbone, added, shape):
    cfg = pixel_config(toy, toy / "work")
    cfg.model.backbone.update(backbone)
    cfg.train_dataloader.dataset.pipeline[-1:-1] = added
    clips = DATASETS.build(apis.prepare_config(cfg).train_dataloader.dataset)[0]["inputs"]
    assert (clips.shape, clips.dtype) == (shape, torch.uint8)


def test_a_step_on_frames_cannot_follow_patches():
    steps = [dict(type="mmvqa.Patchify", patch_size=16), dict(type="mmvqa.FlipFrames")]
    with pytest.raises(UserError, match=r"pipeline\.1 is mmvqa\.FlipFrames.*before Patchify"):
        apis.load_config("erm_vit_msvd", options={"val_dataloader.dataset.pipeline": steps})


def test_a_clips_frames_can_be_spread_over_its_segment(tmp_path):
    video = dict(filename=write_video(tmp_path / "a.mp4", np.zeros((24, 16, 16, 3), np.uint8)))
    spread = SampleClips(2, 3, frame_interval=None)(video)
    assert spread["frame_indices"].tolist() == [[2, 6, 10], [14, 18, 22]]
    np.testing.assert_equal(spread["clip_times"], SampleClips(2, 3)(video)["clip_times"])
    np.random.seed(0)
    drawn = np.array(
        [SampleClips(2, 3, None, random=True)(video)["frame_indices"] for _ in "x" * 40]
    )
    assert (drawn // 4 == [[0, 1, 2], [3, 4, 5]]).all() and len(np.unique(drawn)) == 24


def test_the_tiny_violet_learns_colours_and_answers_from_its_checkpoint(toy, tmp_path):
    pytest.importorskip("mmaction")
    options = {"model.backbone.swin_depths": [1, 1], "model.backbone.swin_heads": [1, 1]}
    options |= {"train_cfg.val_begin": 10, "optim_wrapper.optimizer.lr": 0.005}
    cfg = pixel_config(toy, tmp_path, "confounder_violet-tiny_msvd", 10, options)
    checkpoint = apis.train(cfg)
    assert apis.test(cfg, checkpoint)["accuracy"] == 100
    video = toy / "YouTubeClips" / "-clip_14.avi"
    asked = apis.VideoQAInferencer(checkpoint)([video], ["what color is the wall?"])
    assert asked["predictions"][0]["prediction"] == "blue"

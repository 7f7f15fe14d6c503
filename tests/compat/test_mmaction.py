"""mmvqa inside MMAction2, and the other toolboxes' components inside mmvqa."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmengine.runner import Runner, set_random_seed

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.config.pipelines import deterministic
from mmvqa.config.toolboxes import PLAIN_STEPS
from mmvqa.datasets.transforms.mmaction import FrameResults
from mmvqa.errors import UserError
from mmvqa.io import Record
from mmvqa.registry import MODELS
from tests.stored import edited
from tests.toy import pixel_config, toy_config
from tests.videos import write_video

CLIPS = np.random.default_rng(0).integers(256, size=(3, 2, 20, 28, 3), dtype=np.uint8)
ARGUMENTS = {
    "CenterCrop": dict(crop_size=(12, 10)),
    "ColorJitter": dict(brightness=(0.5, 0.9)),
    "Flip": dict(flip_ratio=1),
    "MultiScaleCrop": dict(input_size=16, scales=(0.8, 0.6)),
    "RandomCrop": dict(size=10),
    "RandomErasing": dict(erase_prob=1.0),
    "RandomRescale": dict(scale_range=(10, 14)),
    "RandomResizedCrop": dict(area_range=(0.2, 0.5)),
    "Resize": dict(scale=(-1, 10)),
}
START = [dict(type="mmvqa.SampleFrames", num_frames=3), dict(type="mmvqa.DecodeFrames")]
PACK = dict(type="mmvqa.PackVQAInputs")
QUESTION = "what color is the wall?"


@pytest.fixture(autouse=True)
def mmvqa_scope():
    """A Runner leaves its scope as the default for the rest of the process."""
    with DefaultScope.overwrite_default_scope("mmvqa"):
        yield


@pytest.fixture
def mmaction():
    return pytest.importorskip("mmaction")


def step(name, **arguments):
    return dict(type=f"mmaction.{name}", **arguments)


def seeded(pipeline, results):
    set_random_seed(0)
    return Compose(pipeline)(results)


def assert_asks_as_it_tests(checkpoint, dump, toy):
    tested = json.loads(dump.read_text().splitlines()[0])
    ask = apis.VideoQAInferencer(checkpoint)
    for asked in ask(toy / "YouTubeClips" / "-clip_13.avi", [QUESTION] * 2)["predictions"]:
        assert asked["prediction"] == tested["prediction"]
        assert asked["confidence"] == pytest.approx(tested["confidence"], abs=1e-6)


@pytest.mark.parametrize("name", PLAIN_STEPS)
def test_a_transform_does_to_clips_what_it_does_in_mmaction(name, mmaction):
    pipeline, clips = [step(name, **ARGUMENTS[name])], CLIPS.copy()
    frames = list(CLIPS.reshape(6, 20, 28, 3).copy())
    expected = seeded(pipeline, dict(imgs=frames, img_shape=(20, 28), modality="RGB"))["imgs"]
    found = seeded(pipeline, FrameResults(clips=clips))["clips"]
    assert found.shape[:2] == (3, 2) and not np.array_equal(found, CLIPS)
    np.testing.assert_array_equal(found.reshape(6, *found.shape[2:]), expected)
    np.testing.assert_array_equal(clips, CLIPS)


def test_the_two_kinds_of_step_mix_in_any_order(mmaction, tmp_path):
    video = write_video(tmp_path / "noise.mp4", CLIPS.reshape(6, 20, 28, 3))
    source = dict(record=Record(id="1", video="noise", question="what?"), filename=str(video))
    whole = Compose(START)(source)["clips"]
    mixed = [
        step("CenterCrop", crop_size=(24, 18)),
        dict(type="mmvqa.FlipFrames", prob=1),
        step("Flip", flip_ratio=1, direction="vertical"),
        dict(type="mmvqa.CropFrames", size=14),
        step("CenterCrop", crop_size=10),
    ]
    found = Compose([*START, *mixed, PACK])(source)["inputs"]
    np.testing.assert_array_equal(found, whole[:, :, 5:15, 9:19][:, :, ::-1, ::-1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (step("CenterCrop", crop_size=24), "cannot cut 24×24 pixels out of 28×20"),
        (step("ThreeCrop", crop_size=20), "18 frames out of 6"),
        (step("Resize", scale=0.5, lazy=True), "Remove lazy=True"),
    ],
)
def test_a_transform_that_would_spoil_the_clips_is_explained(settings, message, mmaction):
    with pytest.raises(UserError, match=message):
        Compose([settings])(FrameResults(clips=CLIPS))


@pytest.mark.parametrize("name", PLAIN_STEPS)
def test_a_saved_transform_is_made_deterministic(name, mmaction):
    steady = {
        "CenterCrop": CLIPS[:, :, 5:15, 8:20],
        "Flip": CLIPS[:, :, :, ::-1],
        "RandomCrop": CLIPS[:, :, 5:15, 9:19],
    }
    for kind, side in dict(Resize=10, RandomRescale=12).items():
        steady[kind] = Compose([step("Resize", scale=(-1, side))])(FrameResults(clips=CLIPS))[
            "clips"
        ]
    found = Compose(deterministic([step(name, **ARGUMENTS[name])]))(FrameResults(clips=CLIPS))[
        "clips"
    ]
    np.testing.assert_array_equal(found, steady.get(name, CLIPS))


def test_a_model_trained_with_mmactions_transforms_answers_and_is_audited(mmaction, toy, tmp_path):
    cfg = pixel_config(toy, tmp_path / "work", "igv_vit_msvd", epochs=1)
    cfg.model.grounding.hidden_channels = 4
    cfg.train_dataloader.dataset.pipeline[2:4] = [
        step("RandomResizedCrop", area_range=(0.5, 1.0)),
        step("Resize", scale=(36, 36), keep_ratio=False),
        dict(type="mmvqa.CropFrames", size=32, random=True),
        step("ColorJitter", hue=0.01),
        step("Flip"),
    ]
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.pipeline[2:4] = [
            step("Resize", scale=(-1, 48)),
            step("Flip", flip_ratio=1, direction="vertical"),
            dict(type="CenterCrop", crop_size=(32, 32), _scope_="mmaction"),
        ]
    checkpoint = apis.train(cfg)
    accuracy = apis.test(cfg, checkpoint, dump=tmp_path / "dump")["accuracy"]
    assert_asks_as_it_tests(checkpoint, tmp_path / "dump", toy)
    assert main(["audit", str(checkpoint), "--data-root", str(toy), "--out", str(tmp_path)]) == 0
    audited = json.loads((tmp_path / "audit.json").read_text())["models"][0]
    assert audited["accuracy"]["value"] == pytest.approx(accuracy)


def test_a_model_trained_on_an_mmpretrain_backbone_answers(toy, tmp_path):
    backbone = dict(type="mmpretrain.ResNet", depth=18, stem_channels=4, base_channels=4)
    torch.save(MODELS.build(backbone).state_dict(), tmp_path / "resnet.pth")
    cfg = toy_config(toy, tmp_path / "work", epochs=1)
    cfg.features.appearance = dict(type="mmvqa.MMPretrainExtractor", resize=32, crop=32)
    cfg.features.appearance.update(backbone=backbone, checkpoint=str(tmp_path / "resnet.pth"))
    checkpoint = apis.train(cfg)
    apis.test(cfg, checkpoint, dump=tmp_path / "dump")
    assert_asks_as_it_tests(checkpoint, tmp_path / "dump", toy)


def prepared_for_mmaction(cfg, path):
    cfg.default_scope = "mmaction"
    apis.prepare_config(cfg).dump(path)
    return path


def test_igv_sparse_trains_on_features_under_mmactions_scope(mmaction, toy, tmp_path):
    cfg = toy_config(toy, tmp_path / "work", "igv-sparse_gcn-small_msrvtt")
    for split in ("train", "val", "test"):
        cfg[f"{split}_dataloader"].dataset.type = "mmvqa.MSVDQA"
    cfg.custom_hooks[0].warmup = 0.25  # Of these few steps, two.
    cfg.visualizer.type = "ActionVisualizer"  # A bare name that only MMAction2's scope has.
    runner = Runner.from_cfg(Config.fromfile(prepared_for_mmaction(cfg, tmp_path / "sparse.py")))
    strengths = []
    runner.model.register_forward_pre_hook(lambda model, _: strengths.append(model.strength))
    runner.train()
    assert type(runner) is Runner and DefaultScope.get_current_instance().scope_name == "mmaction"
    assert (strengths[0], strengths[-1]) == (0, 1)
    metrics = runner.test()
    assert metrics["total"] == 8
    assert apis.test(cfg, tmp_path / "work" / "epoch_2.pth")["accuracy"] == metrics["accuracy"]


def test_mmactions_own_script_trains_the_confounder_on_pixels(mmaction, toy, tmp_path, monkeypatch):
    hook = dict(type="mmvqa.ConfounderDropoutHook", rate=0.3, final_rate=0.0)
    options = {"custom_hooks": [hook], "default_hooks.logger.interval": 1}
    cfg = pixel_config(toy, tmp_path, epochs=1, options=options | {"log_processor.window_size": 1})
    cfg.train_dataloader.dataset.pipeline.insert(4, step("Flip"))
    script = Path(mmaction.__file__).parent / ".mim" / "tools" / "train.py"
    monkeypatch.setattr(sys, "argv", ["", str(prepared_for_mmaction(cfg, tmp_path / "pixels.py"))])
    monkeypatch.setenv("LOCAL_RANK", "0")  # The script would set it, and leave it set.
    runpy.run_path(str(script), run_name="__main__")
    assert DefaultScope.get_current_instance().scope_name == "mmaction"
    lines = map(json.loads, next(tmp_path.glob("*/vis_data/scalars.json")).read_text().splitlines())
    rates = [line["confounder_dropout"] for line in lines if "loss" in line]
    assert rates == pytest.approx([0.3, 0.2, 0.1, 0])
    apis.test(cfg, tmp_path / "epoch_1.pth", dump=tmp_path / "dump")
    assert_asks_as_it_tests(tmp_path / "epoch_1.pth", tmp_path / "dump", toy)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("pipeline", [step("DecordInit"), *START], r"pipeline\.0 is mmaction.DecordInit, with no"),
        ("pipeline", [dict(type="mmvqa.LoadFeatures"), step("Flip")], "no mmvqa.DecodeFrames"),
        ("pipeline", [*START, dict(type="Resize", scale=8)], r"pipeline\.2 is a bare Resize"),
        ("pipeline", [*START, step("Resize", scale=[8, 8])], "cannot be built.*float or tuple"),
        ("pipeline", [*START, step("Resise")], "mmaction.Resise is not in"),
        ("pipeline", [*START, step("PackActionInputs")], "with mmvqa.PackVQAInputs"),
        ("backbone", "mmpretrain.ResNet", "MMPretrainExtractor, in features.appearance"),
        ("backbone", "mmaction.ResNet3d", "MMActionExtractor, in features.motion"),
    ],
)
def test_a_misused_foreign_component_is_explained(key, value, message, mmaction):
    place = dict(pipeline="val_dataloader.dataset.pipeline", backbone="model.backbone.type")[key]
    with pytest.raises(UserError, match=message):
        apis.load_config("erm_vit_msvd", options={place: value})


def test_a_missing_mmaction_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr("mmvqa.errors.find_spec", lambda name: None)
    options = {"train_dataloader.dataset.pipeline": [*START, step("Flip"), PACK]}
    with pytest.raises(UserError, match=r"pipeline\.2 is mmaction.Flip, and needs MMAction2"):
        apis.load_config("erm_vit_msvd", options=options)
    checkpoint = edited(tmp_path / "model.pth", {"dataset.pipeline.1": step("Flip")})
    with pytest.raises(UserError, match=r"pipeline\.1 is mmaction.Flip, and needs MMAction2"):
        apis.VideoQAInferencer(checkpoint)

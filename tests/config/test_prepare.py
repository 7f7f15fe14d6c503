import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.runner import Runner

from mmvqa import apis
from mmvqa.apis import prepare_config
from mmvqa.errors import UserError
from mmvqa.models.encoders import FeatureExtractor
from mmvqa.registry import DATASETS
from tests.toy import toy_config, write_color_video, write_tiny_vit


@pytest.fixture
def prepare(toy, tmp_path):
    return lambda options=(), **flags: prepare_config(
        toy_config(toy, tmp_path / "work", options=options, **flags)
    )


@pytest.fixture
def extractions(monkeypatch):
    calls, extract = [], FeatureExtractor.extract
    monkeypatch.setattr(FeatureExtractor, "extract", lambda *a: calls.append(1) or extract(*a))
    return calls


def clip(toy, number):
    return toy / "YouTubeClips" / f"-clip_{number}.avi"


def test_the_vocabulary_comes_from_training_and_the_widths_from_the_features(toy, prepare):
    rows = json.loads((toy / "val_qa.json").read_text())
    (toy / "val_qa.json").write_text(json.dumps([rows[0] | dict(answer="purple")]))
    before = sorted(toy.rglob("*"))
    cfg = prepare({"features.motion": dict(type="mmvqa.ForegroundMotion")})
    assert cfg.model.head.answers == ["nobody", "blue", "green", "red"]
    assert cfg.model.video_channels == [64, 4]
    item = DATASETS.build(cfg.test_dataloader.dataset)[0]
    assert item["inputs"].shape == (4, 68)
    assert np.ravel(item["data_samples"].clip_times[-1]) == pytest.approx([0.24, 0.32])
    assert sorted(toy.rglob("*")) == before


def test_a_prepared_config_file_trains_under_mmengines_own_runner(prepare, tmp_path):
    prepare().dump(tmp_path / "prepared.py")
    runner = Runner.from_cfg(Config.fromfile(tmp_path / "prepared.py"))
    runner.train()
    assert runner.test()["total"] == 8
    assert (tmp_path / "work" / "epoch_2.pth").exists()


def test_only_what_changed_is_extracted_again(toy, prepare, extractions, cache_dir):
    prepare()
    first = len(extractions)
    assert first == 12  # Four of the 16 videos are copies.
    clip(toy, 1).rename(toy / "vid1.avi")
    cfg = prepare()
    assert len(extractions) == first

    write_color_video(clip(toy, 2), 0, codec="mpeg4", qmax="3", g="2")
    with pytest.raises(UserError, match="has changed"):
        DATASETS.build(cfg.train_dataloader.dataset)[2]
    next(cache_dir.rglob("features/*/*")).write_bytes(b"")
    prepare()
    assert first + 1 <= len(extractions) <= first + 2


def test_the_cache_key_covers_weights_preprocessing_sampling_and_decoder(prepare, tmp_path):
    folder = write_tiny_vit(tmp_path / "vit")

    def key(name=folder, **features):
        appearance = dict(type="mmvqa.HFImageExtractor", name=str(name))
        cfg = prepare({"features": dict(appearance=appearance, **features)})
        return cfg.train_dataloader.dataset.pipeline[0].cache_keys[0]

    keys = [key(), key(num_clips=3)]
    assert key(shutil.copytree(folder, tmp_path / "moved")) == keys[0]
    keys.append(key(write_tiny_vit(folder, seed=1)))
    settings = tmp_path / "vit" / "preprocessor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | dict(image_mean=[0, 0, 0])))
    keys.append(key())
    assert len(set(keys)) == len(keys)
    pytest.importorskip("decord")
    assert key(decoder="decord") not in keys


def test_missing_videos_are_listed_before_any_extraction(toy, prepare, extractions):
    clip(toy, 2).unlink()
    clip(toy, 11).unlink()
    with pytest.raises(UserError, match=r"(?s)2 \(train\): no file.*11 \(val\).*skip_bad_videos"):
        prepare()
    assert not extractions


def test_unreadable_videos_are_listed(toy, prepare):
    clip(toy, 2).write_bytes(b"")
    clip(toy, 3).write_bytes(b"junk")
    with pytest.raises(UserError, match=r"(?s)2 video.*clip_2\.avi.*clip_3\.avi"):
        prepare()


def test_bad_training_videos_can_be_skipped_and_are_counted(toy, prepare, capsys):
    for number in (2, 5):
        clip(toy, number).unlink()
    clip(toy, 8).write_bytes(b"junk")
    cfg = prepare({"skip_bad_videos": True})
    assert "Skipping 3 of 9 training videos, and their 6 questions" in capsys.readouterr().err
    assert len(DATASETS.build(cfg.train_dataloader.dataset)) == 12
    assert "blue" not in cfg.model.head.answers

    clip(toy, 11).unlink()
    with pytest.raises(UserError, match="never skipped"):
        prepare({"skip_bad_videos": True})


def test_an_absent_data_root(toy, prepare):
    shutil.rmtree(toy)
    with pytest.raises(UserError, match=r"data root .*toy does not exist.*--data-root"):
        prepare()


@pytest.mark.parametrize(
    ("key", "kind"),
    [("features.appearance", "HFImageExtractor"), ("model.text_encoder", "HFTextEncoder")],
)
def test_weights_that_cannot_be_downloaded(prepare, monkeypatch, key, kind):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"(?s)'nobody/nothing'.*give its folder"):
        prepare({key: dict(_delete_=True, type=f"mmvqa.{kind}", name="nobody/nothing")})


def test_feature_files_replace_the_videos_and_must_cover_every_one(toy, prepare, tmp_path):
    shutil.rmtree(toy / "YouTubeClips")

    def save(name, ids, width):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update({"ids": ids, name: np.ones((len(ids), 5, width))})
        return tmp_path / f"{name}.h5"

    everyone = list(range(1, 17))
    files = [save("resnext_features", everyone, 3), save("resnet_features", everyone, 7)]
    assert prepare(features=files).model.video_channels == [7, 3]
    cfg = prepare({"features.streams": [1]}, features=files)
    assert DATASETS.build(cfg.val_dataloader.dataset)[0]["inputs"].shape == (5, 3)

    save("resnext_features", everyone[2:], 3)
    save("resnet_features", everyone[1:], 7)
    with pytest.raises(UserError, match=r"(?s)1 \(train\): in none.*2 \(train\): streams.*--feat"):
        prepare(features=files)


@pytest.mark.parametrize("part", ["head", "text_encoder"])
def test_a_test_imports_nothing_that_the_checkpoint_names(toy, tmp_path, monkeypatch, part):
    (tmp_path / "canary.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    head = dict(type="canary.Head" if part == "head" else "OpenEndedHead", answers=["red"])
    architecture = json.dumps(dict(width=8, config=dict(auto_map=dict(AutoModel="canary.Model"))))
    model = dict(head=head, text_encoder=dict(architecture=architecture, weights_hash="0"))
    described = dict(format_version=1, config=json.dumps(dict(model=model, features=None)))
    torch.save(dict(meta=dict(mmvqa=described)), tmp_path / "foreign.pth")
    text = dict(_delete_=True, type="mmvqa.HFTextEncoder", name="unused", frozen=False)
    cfg = toy_config(toy, tmp_path, options={"model.head.type": "auto", "model.text_encoder": text})
    with pytest.raises(UserError, match=rf"foreign\.pth is refused: its model\.{part}"):
        apis.test(cfg, tmp_path / "foreign.pth")
    assert not (tmp_path / "canary.py.ran").exists()

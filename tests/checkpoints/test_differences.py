"""A test never gives a checkpoint other input than its training did, in silence."""

import pytest
import torch

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.errors import UserError
from tests.toy import pixel_config, toy_config

SAMPLED = [dict(type=f"mmvqa.{n}") for n in ("LoadFeatures", "SampleFeatures", "PackVQAInputs")]
SAMPLED[1]["num_clips"] = 2


@pytest.mark.parametrize(
    ("make", "key", "value"),
    [
        (toy_config, "features.num_clips", 5),
        (toy_config, "model.data_preprocessor.root_features", False),
        (toy_config, "model.text_encoder.max_length", 2),
        (toy_config, "test_dataloader.dataset.pipeline", SAMPLED),
        (pixel_config, "test_dataloader.dataset.pipeline.0.num_frames", 2),
        (pixel_config, "model.backbone.num_heads", 1),
    ],
)
def test_a_forgotten_option_is_refused_and_a_meant_one_is_noted(make, key, value, toy, tmp_path):
    make(toy, tmp_path, epochs=1).dump(base := tmp_path / "base.py")
    trained = apis.load_config(base, work_dir=tmp_path / "run", options={key: value})
    checkpoint = apis.train(trained)
    with pytest.raises(UserError, match=rf"(?s)other settings.*\n  {key}.* in training"):
        apis.test(apis.load_config(base), checkpoint)
    with pytest.warns(UserWarning, match=key):
        apis.test(apis.load_config(base, options={"allow_other_settings": True}), checkpoint)


@pytest.mark.filterwarnings("error:.*other settings")
def test_what_changes_no_answer_passes_and_what_the_user_sets_is_used(toy, tmp_path, capsys):
    toy_config(toy, tmp_path, epochs=1).dump(base := tmp_path / "base.py")
    options = {"model.backbone.dropout": 0.3, "model.complement_loss.loss_weight": 1}
    checkpoint = apis.train(apis.load_config(base, work_dir=tmp_path / "run", options=options))
    assert apis.test(apis.load_config(base), checkpoint)["total"] == 8

    cfg = apis.load_config(base)
    cfg.features.num_clips = 7
    with pytest.warns(UserWarning, match="num_clips: 4 in training, 7 now"):
        apis.test(cfg, checkpoint, dump=tmp_path / "dump")
    assert (tmp_path / "dump").read_text().splitlines()[0].count("], [") == 6


@pytest.mark.parametrize("command", ["test", "ask", "audit", "sweep"])
def test_a_command_reads_its_checkpoint_once(command, toy, tmp_path, monkeypatch):
    (cfg := toy_config(toy, tmp_path / "run", epochs=1)).dump(config := tmp_path / "base.py")
    arguments = [config, "--seeds", "0", "--splits", "val", "test", "--out", tmp_path]
    if command != "sweep":
        checkpoint = apis.train(cfg)
        arguments = {
            "test": [config, checkpoint],
            "ask": [checkpoint, toy / "YouTubeClips" / "-clip_1.avi", "who?"],
            "audit": [checkpoint, "--data-root", toy, "--out", tmp_path],
        }[command]
    reads, load = [], torch.load
    monkeypatch.setattr(torch, "load", lambda *a, **k: reads.append(a) or load(*a, **k))
    assert main([command, *map(str, arguments)]) == 0
    assert len(reads) == 1

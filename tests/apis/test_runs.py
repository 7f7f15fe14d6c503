import json
import shutil

import pytest
import torch

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.errors import UserError
from mmvqa.models.methods import ERM
from tests.toy import pixel_config, toy_config, write_tiny_bert, write_tiny_vit


def names(folder, pattern="*.pth"):
    return sorted(path.name for path in folder.glob(pattern))


def test_training_learns_and_testing_needs_no_training_data(toy, tmp_path):
    work = tmp_path / "work"
    # Whole batches and no noise, so that learning the toy does not hang on the seed.
    steady = {
        "model.data_preprocessor": dict(clip_dropout=0.0, video_noise=0.0),
        "model.backbone.dropout": 0.0,
        "optim_wrapper.optimizer.lr": 0.01,
        "train_dataloader.batch_size": 18,
        "train_cfg.val_interval": 15,
        "default_hooks.checkpoint.interval": 15,
    }
    cfg = toy_config(toy, work, "erm_gcn-small_msvd", epochs=30, options=steady)
    best = apis.train(cfg)
    assert names(work) == [best.name, "epoch_30.pth"]
    assert list(work.glob("*/vis_data/events.out.tfevents*"))

    (toy / "train_qa.json").unlink()
    metrics = apis.test(cfg, work / "epoch_30.pth", dump=work / "dump.jsonl")
    assert (metrics["accuracy"], metrics["total"]) == (100, 8)
    assert json.loads((work / "metrics.json").read_text()) == metrics
    first = json.loads((work / "dump.jsonl").read_text().splitlines()[0])
    assert (first["id"], first["prediction"], first["span"]) == ("26", "green", None)
    assert apis.test(cfg, best, split="val")["total"] == 6

    hidden = tmp_path / "hidden.csv"
    hidden.write_text("video,question\n14,what color is the wall?\n")
    assert "accuracy" not in apis.test(cfg, best, ann=hidden, dump=work / "dump.jsonl")
    assert json.loads((work / "dump.jsonl").read_text())["prediction"] == "blue"


@pytest.mark.parametrize("name", ["igv_gcn_msvd", "igv-sparse_gcn_msvd"])
def test_a_resumed_run_ends_with_the_same_weights_even_after_a_move(
    toy, tmp_path, monkeypatch, name
):
    def config(work, **more):
        small = {"model.grounding.hidden_channels": 4, "model.backbone.fusion": dict(rank=1)}
        plateau = dict(type="ReduceOnPlateauLR", monitor="total", rule="greater", patience=0)
        return toy_config(
            toy, tmp_path / work, name, 5, small | more | dict(param_scheduler=[plateau])
        )

    apis.train(config("whole"))
    steps, step = iter(range(100)), ERM.train_step

    def crash(*args, **kwargs):
        if next(steps) == 13:
            raise KeyboardInterrupt
        return step(*args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ERM, "train_step", crash)
        apis.train(config("cut"))
    shutil.move(tmp_path / "cut", tmp_path / "moved")
    assert names(tmp_path / "moved", "epoch*") == ["epoch_3.pth"]
    apis.train(config("moved", resume=True, randomness=dict(seed=None)))

    assert names(tmp_path / "moved") == names(tmp_path / "whole")
    ends = [read_checkpoint(tmp_path / work / "epoch_5.pth") for work in ("whole", "moved")]
    torch.testing.assert_close(*(end["state_dict"] for end in ends), rtol=0, atol=0)
    assert ends[1]["optimizer"]["param_groups"][0]["lr"] < 0.02


def test_load_from_keeps_the_rows_of_known_answers_and_words(toy, tmp_path):
    old = apis.train(toy_config(toy, tmp_path / "old", epochs=1))
    train = toy / "train_qa.json"
    train.write_text(train.read_text().replace("nobody", "a ghost").replace("color", "tint"))
    options = {"load_from": str(old), "optim_wrapper.optimizer.lr": 0.0}
    new = apis.train(toy_config(toy, tmp_path / "new", epochs=1, options=options))

    def rows(path):
        checkpoint = read_checkpoint(path)
        model, weights = saved_config(checkpoint)["model"], checkpoint["state_dict"]
        texts = model["head"]["answers"] + model["text_encoder"]["words"].split()
        vectors = [
            *weights["head.classifier.weight"],
            *weights["text_encoder.embedding.weight"][2:],
        ]
        return {text: vector.tolist() for text, vector in zip(texts, vectors, strict=True)}

    before, after = rows(old), rows(new)
    assert {text for text in after if after[text] not in before.values()} == {"a ghost", "tint"}
    assert all(after[text] == before[text] for text in ("red", "the", "wall"))
    with pytest.raises(UserError, match=r"other text_encoder\.words"):
        apis.train(toy_config(toy, tmp_path / "old", options={"resume": True}))


def test_load_from_reorders_the_rows_of_a_second_head_too(toy, tmp_path):
    old = apis.train(pixel_config(toy, tmp_path / "old", epochs=1))
    train = toy / "train_qa.json"
    train.write_text(train.read_text().replace('"blue"', '"teal"'))
    options = {"load_from": str(old), "optim_wrapper.optimizer.lr": 0.0}
    new = apis.train(pixel_config(toy, tmp_path / "new", epochs=1, options=options))
    rows = []
    for checkpoint in map(read_checkpoint, (old, new)):
        place = saved_config(checkpoint)["model"]["head"]["answers"].index("red")
        rows.append((place, checkpoint["state_dict"]["shortcut_head.classifier.weight"][place]))
    assert rows[0][0] != rows[1][0] and rows[0][1].equal(rows[1][1])


def test_a_new_run_sets_an_earlier_runs_checkpoints_aside(toy, tmp_path):
    apis.train(toy_config(toy, tmp_path, epochs=2))
    earlier = names(tmp_path)
    apis.train(toy_config(toy, tmp_path, epochs=1))
    assert names(tmp_path) == ["best_accuracy_epoch_1.pth", "epoch_1.pth"]
    assert names(tmp_path, "before_*/*.pth") == earlier


def test_a_checkpoint_is_refused_with_another_model_or_other_features(toy, tmp_path):
    options = {
        "features.appearance": dict(type="HFImageExtractor", name=write_tiny_vit(tmp_path / "vit")),
        "model.text_encoder": dict(
            _delete_=True, type="HFTextEncoder", name=write_tiny_bert(tmp_path / "bert")
        ),
    }
    cfg = toy_config(toy, tmp_path, epochs=1, options=options)
    best = apis.train(cfg)
    assert apis.test(cfg, best)["total"] == 8
    with pytest.raises(UserError, match=r"grounding.*not in the model"):
        apis.test(toy_config(toy, tmp_path, "erm_gcn-small_msvd", options=options), best)
    with pytest.raises(UserError, match="trained with a HFTextEncoder"):
        apis.test(toy_config(toy, tmp_path), best)
    write_tiny_vit(tmp_path / "vit", seed=1)
    with pytest.raises(UserError, match="other extractor weights"):
        apis.test(cfg, best)


def test_a_non_finite_loss_stops_the_run_and_names_the_questions(toy, tmp_path, monkeypatch):
    loss = ERM.loss
    monkeypatch.setattr(ERM, "loss", lambda *a: {k: v / 0 for k, v in loss(*a).items()})
    with pytest.raises(UserError, match=r"not finite at step 1, on the questions \d+, "):
        apis.train(toy_config(toy, tmp_path, "erm_gcn-small_msvd"))
    assert names(tmp_path) == []


def test_a_mistyped_setting_is_named(toy, tmp_path):
    with pytest.raises(UserError, match="unexpected keyword argument 'dropuot'"):
        apis.train(toy_config(toy, tmp_path, options={"model.backbone.dropuot": 0.1}))


def test_an_annotation_file_is_scored_whole_whatever_subset_the_config_tests(toy, tmp_path):
    cfg = toy_config(toy, tmp_path, epochs=1, options={"test_dataloader.dataset.indices": 2})
    assert apis.test(cfg, apis.train(cfg), ann=toy / "val_qa.json")["total"] == 6

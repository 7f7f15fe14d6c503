import json
import shutil
import sys

import pytest
import torch

from mmvqa.checkpoints.loading import load_model
from mmvqa.errors import UserError
from mmvqa.models.encoders import HFTextEncoder
from mmvqa.registry import MODELS
from tests.stored import MODEL, edited
from tests.toy import write_tiny_bert


def toolbox(checkpoint="weights.pth", **backbone):
    backbone = dict(type="ResNet", depth=18) | backbone
    extractor = dict(type="mmvqa.MMPretrainExtractor", backbone=backbone, checkpoint=checkpoint)
    return {"features.appearance": extractor}


def step(**settings):
    return {"dataset.pipeline.1": settings}


def hub_text(kind, frozen, **config):
    settings = dict(type=kind, name="bert", weights_hash="0a", frozen=frozen)
    return {"model.text_encoder": settings | dict(architecture=json.dumps(dict(config=config)))}


def test_the_model_is_ready_and_the_random_state_is_untouched():
    before = torch.get_rng_state()
    loaded = load_model(MODEL, "cpu")
    assert torch.equal(torch.get_rng_state(), before)
    assert not any(module.training for module in loaded.model.modules())
    saved = torch.load(MODEL, weights_only=True)["state_dict"]
    torch.testing.assert_close(loaded.model.state_dict(), saved, rtol=0, atol=0)
    assert loaded.config["features"]["num_clips"] == 4


def test_a_fine_tuned_text_encoder_needs_nothing_from_where_it_came(tmp_path):
    settings = dict(type="HFTextEncoder", name=write_tiny_bert(tmp_path / "bert"), frozen=False)
    settings |= HFTextEncoder.derive([], settings)
    path = edited(tmp_path / "model.pth", {"model.text_encoder": settings})
    model = MODELS.build(load_model(MODEL).config["model"] | dict(text_encoder=settings))
    torch.save(torch.load(path, weights_only=True) | dict(state_dict=model.state_dict()), path)
    shutil.rmtree(tmp_path / "bert")
    tokens = load_model(path).model.text_encoder.tokenizer.encode("who is there").tokens
    assert tokens == ["[CLS]", "who", "is", "there", "[SEP]"]


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"model.type": "canary.Model"}, "model.type"),
        ({"model.type": "mmvqa.canary.Model"}, "model.type"),
        ({"model.type": "mmvqa.SizeLoss"}, "model.type"),
        ({"model.head.type": "canary.Head"}, "model.head.type"),
        ({"model.head.type": ["canary.Head"]}, "model.head.type"),
        ({"model.head._scope_": "canary"}, "model.head._scope_"),
        ({"model.head": dict(type="ResNet", _scope_="mmpretrain")}, "model.head.type"),
        ({"model.size_loss": [dict(type="torch.nn.Identity")]}, "model.size_loss.0.type"),
        ({"features.appearance.type": "canary.Extractor"}, "features.appearance.type"),
        ({"features.motion": dict(type="mmvqa.SizeLoss")}, "features.motion.type"),
        ({"dataset.type": "canary.Dataset"}, "dataset.type"),
        ({"dataset.dataset": dict(type="canary.Dataset")}, "dataset.dataset.type"),
        ({"dataset.pipeline.1.type": "canary.Step"}, "dataset.pipeline.1.type"),
        ({"dataset.pipeline.1.type": "mmvqa.ERM"}, "dataset.pipeline.1.type"),
        (step(type="mmaction.canary.Step"), "dataset.pipeline.1.type"),
        (step(type="mmaction.ImgAug"), "dataset.pipeline.1.type"),
        (step(type="mmaction.TorchVisionWrapper", op="Lambda"), "dataset.pipeline.1.type"),
        (step(type="LoadProposals", _scope_="mmaction"), "dataset.pipeline.1.type"),
        (step(type="mmaction.Flip", _scope_="canary"), "dataset.pipeline.1._scope_"),
        (step(type="mmpretrain.ColorJitter"), "dataset.pipeline.1.type"),
        ({"model.head.type": "mmaction.Resize"}, "model.head.type"),
        ({"dataset.pipeline.0.cache_keys": ["../.."]}, "dataset.pipeline.0.cache_keys"),
        (toolbox(type="canary.Net"), "features.appearance.backbone.type"),
        (toolbox(type="HuggingFaceClassifier"), "features.appearance.backbone.type"),
        (toolbox(type="TIMMBackbone"), "features.appearance.backbone.type"),
        (toolbox(norm_cfg=dict(type="canary.Norm")), "backbone.norm_cfg.type"),
        (toolbox(norm_cfg=dict(type="BN", _scope_="canary")), "backbone.norm_cfg._scope_"),
        (toolbox("open-mmlab://resnet"), "features.appearance.checkpoint"),
        (hub_text("HFTextEncoder", False, auto_map={"AutoModel": "canary.M"}), "auto_map"),
        (hub_text("HFEmbeddings", True, attn_implementation="a/b"), "attn_implementation"),
    ],
)
def test_a_config_that_names_code_is_refused_before_any_import(
    changes, place, tmp_path, monkeypatch
):
    (tmp_path / "canary.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=rf"is refused: its \S*{place} "):
        load_model(edited(tmp_path / "model.pth", changes))
    assert "canary" not in sys.modules


def test_valid_settings_pass_and_starting_weights_are_dropped(tmp_path):
    start = dict(type="Pretrained", checkpoint="start.pth")
    changes = toolbox(norm_cfg=dict(type="BN"), init_cfg=start) | {
        "dataset.ann_options": dict(columns=dict(type="category")),
        "model.head.type": "OpenEndedHead",
        "model._scope_": "mmvqa",
    }
    backbone = load_model(edited(tmp_path / "m.pth", changes)).config["features"]["appearance"]
    assert backbone["backbone"] == dict(
        type="ResNet", depth=18, norm_cfg=dict(type="BN"), init_cfg=None
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": None}, "no valid config"),
        ({"model.backbone.novelty": 1}, "cannot be built.*novelty"),
        ({"model.backbone.hidden_channels": 6}, "does not fit"),
    ],
)
def test_a_damaged_checkpoint_is_explained(changes, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_model(edited(tmp_path / "model.pth", changes))

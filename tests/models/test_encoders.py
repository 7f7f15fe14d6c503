import shutil

import numpy as np
import pytest
import torch

from mmvqa.errors import UserError
from mmvqa.io import Record
from mmvqa.models.encoders import HFImageExtractor, HFTextEncoder, WordEmbeddings
from mmvqa.models.encoders.pretrained import weights_hash
from mmvqa.models.heads import CountHead, OpenEndedHead
from mmvqa.registry import MODELS
from tests.toy import write_tiny_bert, write_tiny_vit

CPU = torch.device("cpu")
TEXTS = ["what color is the wall?", "who", ("how many cats", "2")]
CLIPS = np.random.default_rng(0).integers(0, 255, (5, 8, 40, 48, 3), np.uint8)


@pytest.fixture
def bert(tmp_path):
    settings = dict(type="mmvqa.HFTextEncoder", name=write_tiny_bert(tmp_path / "bert"))
    return settings | HFTextEncoder.derive([], settings)


def encode(encoder):
    output = encoder(encoder.tokenize(TEXTS, CPU))
    return [row[real] for row, real in zip(output.values, output.mask, strict=True)]


@pytest.mark.parametrize("frozen", [True, False])
def test_text_outputs_are_hugging_faces(bert, frozen):
    from transformers import AutoModel, AutoTokenizer

    encoder = MODELS.build(bert | dict(frozen=frozen))
    encoder.init_weights()
    model, tokenizer = (kind.from_pretrained(bert["name"]) for kind in (AutoModel, AutoTokenizer))
    for text, found in zip(TEXTS, encode(encoder.eval()), strict=True):
        inputs = tokenizer(*([text] if isinstance(text, str) else text), return_tensors="pt")
        expected = model(**inputs).last_hidden_state[0]
        torch.testing.assert_close(found, expected, rtol=0, atol=2e-3 if frozen else 1e-5)


def test_a_frozen_encoder_with_a_full_cache_needs_only_its_state_dict(bert):
    first = MODELS.build(bert)
    fresh, state = encode(first), first.state_dict()
    assert list(first.parameters()) == [] and list(state) == ["_extra_state"]
    HFTextEncoder.fill_cache(TEXTS, bert, CPU)
    shutil.rmtree(bert["name"])
    second = MODELS.build(bert)
    second.load_state_dict(state)
    torch.testing.assert_close(encode(second), fresh, rtol=0, atol=2e-3)


def test_a_fine_tuned_encoder_trains_all_its_weights_and_needs_only_its_state_dict(bert):
    first = MODELS.build(bert | dict(frozen=False))
    first.init_weights()
    assert all(module.training for module in first.modules())
    torch.cat(encode(first))[:, 0].sum().backward()
    assert all(parameter.grad is not None for parameter in first.parameters())
    state = first.state_dict()
    shutil.rmtree(bert["name"])
    second = MODELS.build(bert | dict(frozen=False))
    second.load_state_dict(state)
    torch.testing.assert_close(encode(second.eval()), encode(first.eval()))


def test_other_weights_under_the_same_name_are_refused(bert):
    write_tiny_bert(bert["name"], seed=1)
    with pytest.raises(UserError, match="does not have the weights"):
        encode(MODELS.build(bert))


def test_words_are_split_lowered_and_shared_when_rare():
    records = [Record("1", "v", "The cat, the 猫犬?"), Record("2", "v", "a CAT 猫")]
    settings = WordEmbeddings.derive(records, {})
    assert settings == {"words": "cat the 猫"}
    tokens = WordEmbeddings(**settings).tokenize([("THE dog", "cat"), ""], CPU)
    assert (tokens.values[0].tolist(), tokens.mask.sum(1).tolist()) == ([3, 0, 1, 2], [4, 1])


def test_vocabularies_come_from_the_answers():
    def derive(head, answers, **settings):
        return head.derive([Record("1", "v", "q", a) for a in answers], settings)["answers"]

    answers = ["dog", "Cat", " cat", "Cat", "none", "dog"]
    assert derive(OpenEndedHead, answers) == ["Cat", "dog", "none"]
    assert derive(OpenEndedHead, answers, min_count=2) == ["Cat", "dog"]
    assert derive(OpenEndedHead, answers, max_answers=1) == ["Cat"]
    assert derive(CountHead, ["10", "2", "10", "0"]) == ["0", "2", "10"]
    with pytest.raises(UserError, match="1: 'two'"):
        derive(CountHead, ["two"])


def test_an_image_model_saved_without_a_pooler_gives_its_class_token(tmp_path):
    from transformers import AutoImageProcessor, ViTForImageClassification

    folder = write_tiny_vit(tmp_path)
    first, second = HFImageExtractor(folder), HFImageExtractor(folder)
    assert weights_hash(first) == weights_hash(second)
    pixels = AutoImageProcessor.from_pretrained(folder)(list(CLIPS[:, 0]), return_tensors="pt")
    expected = ViTForImageClassification.from_pretrained(folder).vit(**pixels)[0][:, 0]
    np.testing.assert_allclose(first.extract(CLIPS[:, :1], CPU), expected.detach(), atol=1e-5)


def test_a_text_model_is_no_image_model(bert):
    with pytest.raises(UserError, match="not an image model"):
        HFImageExtractor(bert["name"])


_RESNET = dict(depth=18, base_channels=4)
_PATHWAY = dict(type="resnet3d", depth=50, pretrained=None, conv1_kernel=(1, 3, 3))
TOOLBOXES = {
    "resnet": ("mmpretrain", dict(type="ResNet", stem_channels=4, **_RESNET), 32),
    "vit": (
        "mmpretrain",
        dict(
            type="VisionTransformer",
            img_size=32,
            arch=dict(embed_dims=8, num_layers=1, num_heads=2, feedforward_channels=8),
        ),
        8,
    ),
    "resnet3d": ("mmaction", dict(type="ResNet3d", pretrained2d=False, **_RESNET), 32),
    "slowfast": (
        "mmaction",
        dict(
            type="ResNet3dSlowFast",
            resample_rate=4,
            speed_ratio=4,
            slow_pathway=dict(_PATHWAY, lateral=True, base_channels=8, pool1_stride_t=1),
            fast_pathway=dict(_PATHWAY, lateral=False, base_channels=1, pool1_stride_t=1),
        ),
        256 + 32,
    ),
}


@pytest.mark.parametrize("name", TOOLBOXES)
def test_toolbox_backbones_load_their_checkpoints_strictly(tmp_path, name):
    scope, backbone, width = TOOLBOXES[name]
    pytest.importorskip(scope)
    source = MODELS.build(backbone | dict(_scope_=scope))
    weights = {f"backbone.{key}": value for key, value in source.state_dict().items()}
    torch.save({"state_dict": weights | {"head.weight": torch.ones(1)}}, tmp_path / "whole.pth")
    kind = "MMActionExtractor" if scope == "mmaction" else "MMPretrainExtractor"
    config = dict(type=f"mmvqa.{kind}", backbone=backbone, resize=36, crop=32)

    extractor = MODELS.build(config | dict(checkpoint=str(tmp_path / "whole.pth")))
    extractor.eval()
    assert weights_hash(extractor) == weights_hash(source)
    clips = CLIPS if scope == "mmaction" else CLIPS[:, :1]
    features = extractor.extract(clips, CPU)
    assert features.shape == (5, width)
    np.testing.assert_allclose(extractor.extract(clips[4:], CPU), features[4:], 1e-3, 1e-6)

    lost = next(iter(weights))
    torch.save({key: value for key, value in weights.items() if key != lost}, tmp_path / "part.pth")
    with pytest.raises(UserError, match=lost.removeprefix("backbone.")):
        MODELS.build(config | dict(checkpoint=str(tmp_path / "part.pth")))
    with pytest.raises(UserError, match="Cannot load the weights"):
        MODELS.build(config | dict(checkpoint=str(tmp_path / "absent.pth")))

"""Hugging Face models that are not shaped like BERT or ViT, and their revisions."""

import copy

import numpy as np
import pytest
import transformers as tf
from tokenizers.pre_tokenizers import ByteLevel

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.config import revisions
from mmvqa.errors import UserError
from mmvqa.models.encoders import HFEmbeddings, HFImageExtractor, HFTextEncoder, extractors, hf_text
from tests.toy import toy_config, write_tiny_bert, write_tiny_vit

SIZES = dict(hidden_size=12, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
CLIPS = np.random.default_rng(0).integers(256, size=(2, 1, 32, 32, 3), dtype=np.uint8)


def test_a_model_without_a_class_token_gives_the_mean(tmp_path):
    model = tf.IJepaModel(tf.IJepaConfig(image_size=32, **SIZES)).eval()
    model.save_pretrained(tmp_path)
    tf.ViTImageProcessor(size=dict(height=32, width=32)).save_pretrained(tmp_path)
    now, early = (HFImageExtractor(str(tmp_path), first_token=first) for first in (False, True))
    tokens = model(now.preprocess(CLIPS)).last_hidden_state.detach()
    np.testing.assert_allclose(now.extract(CLIPS, "cpu"), tokens.mean(1), atol=1e-5)
    np.testing.assert_allclose(early.extract(CLIPS, "cpu"), tokens[:, 0], atol=1e-5)
    assert now.describe() != early.describe()


def test_a_model_of_videos_is_refused(tmp_path):
    tf.VideoMAEModel(tf.VideoMAEConfig(image_size=32, num_frames=4, **SIZES)).save_pretrained(
        tmp_path
    )
    tf.VideoMAEImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="not an image model"):
        HFImageExtractor(str(tmp_path))


@pytest.fixture
def gpt2(tmp_path):
    words = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    tf.GPT2Tokenizer(vocab={w: i for i, w in enumerate(words)}, merges=[]).save_pretrained(tmp_path)
    config = tf.GPT2Config(
        vocab_size=len(words), n_embd=8, n_layer=1, n_head=2, eos_token_id=0, bos_token_id=0
    )
    tf.GPT2Model(config).save_pretrained(tmp_path)
    return str(tmp_path)


def test_gpt2_separates_a_question_from_its_option(gpt2):
    tokenizer = HFTextEncoder(gpt2, **HFTextEncoder.derive([], dict(name=gpt2))).tokenizer
    assert tokenizer.encode("a", "b").tokens == ["a", "<|endoftext|>", "b"]
    assert tokenizer.encode("a").tokens == ["a"]


def test_a_model_that_cannot_be_a_text_encoder_is_refused(gpt2, tiny):
    with pytest.raises(UserError, match="no embedding layer like BERT's"):
        HFEmbeddings.derive([], dict(name=gpt2))
    with pytest.raises(UserError, match="not a model of text alone"):
        HFTextEncoder.derive([], dict(name=tiny("siglip")))


def test_revisions_are_pinned_recorded_and_used_again(toy, tmp_path, monkeypatch):
    asked, load = [], extractors.load_hub_model

    def spy(name, **settings):
        asked.append(settings["revision"])
        return load(name, **settings)

    for module in (extractors, hf_text):
        monkeypatch.setattr(module, "load_hub_model", spy)
    monkeypatch.setattr(revisions, "pinned_revision", lambda name, revision: f"{revision}-commit")
    cfg = toy_config(toy, tmp_path / "run", "erm_gcn-small_msvd", 1)
    cfg.features.appearance = dict(
        type="mmvqa.HFImageExtractor", name=write_tiny_vit(tmp_path / "v")
    )
    cfg.model.text_encoder = dict(type="mmvqa.HFTextEncoder", name=write_tiny_bert(tmp_path / "b"))
    training = copy.deepcopy(cfg)
    training.merge_from_dict(
        {"features.appearance.revision": "v1", "model.text_encoder.revision": "v1"}
    )
    checkpoint = apis.train(training)
    saved = saved_config(read_checkpoint(checkpoint))
    assert saved["features"]["appearance"]["revision"] == "v1-commit"
    assert saved["model"]["text_encoder"]["revision"] == "v1-commit"
    apis.test(cfg, checkpoint)
    assert set(asked) == {"v1-commit"}

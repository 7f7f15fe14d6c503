"""Every chat family is tuned from stored tokens, and replies as plain transformers does."""

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image

from mmvqa.errors import UserError
from mmvqa.models.tuning import VisionTower
from mmvqa.models.tuning.image_tokens import ImageTokens
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample
from mmvqa.testing.method_rules import training_step
from mmvqa.testing.tiny import METHODS, config_of
from tests.tuning import CHATS, OPEN, SIZE, SMOOTH

PIXELS = np.random.default_rng(0).integers(256, size=(3, 20, 36, 3), dtype=np.uint8)
CLIPS = [[0, 1, 2], [0, 1, 2], [1], [2, 0]]
each_family = pytest.mark.parametrize("family", ["smolvlm", *CHATS])


def model_and_batch(name, method="ERM", **backbone):
    tower = VisionTower(name, frame_size=SIZE)
    with torch.no_grad():
        features = torch.cat([tower(tower.preprocess(frame[None, None])) for frame in PIXELS])
    backbone |= dict(type="mmvqa.TunedChat", name=name, frame_size=SIZE, prompt="{question}")
    parts = dict(backbone=backbone, head=dict(type="mmvqa.ReplyHead"))
    torch.manual_seed(0)
    model = MODELS.build(
        config_of(method, METHODS) | parts | dict(video_channels=[features.shape[1]])
    )
    for part, weights in model.named_parameters():
        if "lora_B" in part:
            weights.data.normal_(std=0.05)
    samples = [VQADataSample(record=record, clip_times=None) for record in OPEN]
    data = {"inputs": [features[places] for places in CLIPS], "data_samples": samples}
    return model, model.data_preprocessor(data, True)["inputs"]


def gradients(model):
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])


@each_family
def test_the_loss_is_that_of_plain_transformers(family, tiny):
    model, batch = model_and_batch(tiny(family, SMOOTH))
    model.init_weights()
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights *= "lora_B" not in name
    plain = tf.AutoModelForImageTextToText.from_pretrained(tiny(family, SMOOTH))
    processor, expected = tf.AutoProcessor.from_pretrained(tiny(family, SMOOTH)), []
    whole = {"smolvlm": dict(do_image_splitting=False), "internvl": dict(crop_to_patches=False)}
    for places, record in zip(CLIPS, OPEN, strict=True):
        images = [Image.fromarray(PIXELS[place]) for place in places]
        if family.startswith(("qwen", "llava_")):
            images = [image.resize(SIZE) for image in images]
        images *= 2 if family == "llava_onevision" and len(images) == 1 else 1
        question = record.question[0].upper() + record.question[1:]
        content = [*[{"type": "image"}] * len(images), {"type": "text", "text": question}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        reply = f" {record.answer.capitalize()}.<end>"
        inputs = processor([images], text + reply, return_tensors="pt", **whole.get(family, {}))
        labels, length = inputs.input_ids.clone(), len(processor.tokenizer(reply).input_ids)
        labels[:, :-length] = -100
        expected.append(plain(**inputs, labels=labels).loss.item() * length)
    assert model(batch, mode="loss")["loss_answer"].item() == pytest.approx(np.mean(expected), 1e-4)


@pytest.mark.parametrize("method", ["IGV", "SparseIGVConfounder"])
@each_family
def test_checkpointing_keeps_less_and_changes_no_gradient(family, method, tiny):
    found, kept = [], []
    for with_cp in False, True:
        model, batch = model_and_batch(tiny(family, SMOOTH), method, with_cp=with_cp)
        kept.append([])
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: kept[-1].append(t.numel()) or t, lambda t: t
        ):
            training_step(model, batch, "here")
        found.append(gradients(model))
    assert found[0].any() and torch.allclose(*found, atol=1e-5)
    assert sum(kept[1]) < 0.7 * sum(kept[0])


@pytest.mark.parametrize("method", ["IGV", "SparseIGVConfounder"])
@pytest.mark.parametrize("family", ["qwen3_vl", "llava"])
def test_frozen_weights_in_bfloat16_train_float32_adapters(family, method, tiny):
    model, batch = model_and_batch(tiny(family, SMOOTH), method, dtype="bfloat16", with_cp=True)
    model.init_weights()
    training_step(model, batch, "here")
    kinds = {(p.requires_grad, p.dtype) for p in model.parameters()}
    assert kinds == {(True, torch.float32), (False, torch.bfloat16)}
    assert gradients(model).isfinite().all() and gradients(model).any()


def test_an_untested_family_that_would_train_wrongly_is_refused(tiny, monkeypatch):
    model, inputs = model_and_batch(tiny("llava"))[0], ImageTokens.inputs
    monkeypatch.setattr(ImageTokens, "inputs", lambda self, frames, w: inputs(self, frames, w / 2))
    with pytest.raises(UserError, match="can ask but not tune"):
        model.init_weights()

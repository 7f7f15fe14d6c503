"""Pretrained backbones start as the pretrained model, and keep the contract."""

import shutil

import numpy as np
import pytest
import torch
import transformers as tf

from mmvqa.errors import UserError
from mmvqa.models.pretrained import BLIPVQA, ChatVLM
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.reader import Reply
from mmvqa.models.tuning import MatcherExtractor, VisionTower
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample
from mmvqa.testing import backbone_rules
from mmvqa.testing.method_rules import training_step
from mmvqa.testing.tiny import METHODS
from tests.tuning import CHOICES, FAMILIES, OPEN, SHORT_PROMPTS, SMOOTH, tuned_batch, tuned_model

PIXELS = np.random.default_rng(0).integers(256, size=(3, 20, 36, 3), dtype=np.uint8)
each_family = pytest.mark.parametrize("family", FAMILIES)


def filmed(tiny, family, records, clips):
    """A batch with the tower's features of these frames, left in float32."""
    tower = VisionTower(tiny(family))
    with torch.no_grad():
        features = torch.cat([tower(tower.preprocess(frame[None, None])) for frame in PIXELS])
    samples = [VQADataSample(record=record, clip_times=None) for record in records]
    return {"inputs": [features[places] for places in clips], "data_samples": samples}


@each_family
@torch.no_grad()
def test_before_training_it_answers_as_the_pretrained_model(family, tiny):
    settings = dict(name=tiny(family), max_new_tokens=6)
    reader = BLIPVQA(**settings) if family == "blip" else ChatVLM(**settings, **SHORT_PROMPTS)
    clips = [[0, 1, 2], [0, 1, 2], [1], [2, 0]]
    frames = [[Frame.of(PIXELS[clip]) for clip in places] for places in clips]

    found = tuned_model(tiny, family).eval().test_step(filmed(tiny, family, OPEN, clips))
    replies = [
        reader.generate(shown, [r.question])[0] for shown, r in zip(frames, OPEN, strict=True)
    ]
    assert [s.prediction.prediction for s in found] == list(map(reader.answer_of, replies))
    assert np.log([s.prediction.confidence for s in found]) == pytest.approx(
        [reply.log_probability for reply in replies], abs=2e-3
    )

    model = tuned_model(tiny, family, choice=True).eval()
    logits = model(model.data_preprocessor(filmed(tiny, family, CHOICES, clips))["inputs"])
    for row, shown, record in zip(logits, frames, CHOICES, strict=True):
        (scores,) = reader.score(shown, [record.question], [record.options])
        assert row[: len(scores)].tolist() == pytest.approx(scores, abs=2e-3)


@torch.no_grad()
def test_smolvlms_tower_takes_bare_pixels_too(tiny):
    tower = VisionTower(tiny("smolvlm"))
    inputs = tower.preprocess(PIXELS[:1, None])
    assert tower(inputs["pixel_values"]).allclose(tower(inputs))


def test_an_open_answers_loss_is_that_of_transformers(tiny):
    model, records = tuned_model(tiny, "blip"), OPEN[1:3]
    batch = model.data_preprocessor(filmed(tiny, "blip", records, [[0], [1]]), True)["inputs"]
    plain = tf.BlipForQuestionAnswering.from_pretrained(tiny("blip"))
    processor, expected = tf.AutoProcessor.from_pretrained(tiny("blip")), []
    for frame, record in zip(PIXELS, records, strict=False):
        inputs = processor(Frame.of(frame).image, record.question, return_tensors="pt")
        labels = processor.tokenizer(record.answer, return_tensors="pt").input_ids
        labels[0, 0] = plain.config.text_config.bos_token_id
        expected.append(plain(**inputs, labels=labels).loss.item() * (labels.shape[1] - 1))
    assert model(batch, mode="loss")["loss_answer"].item() == pytest.approx(np.mean(expected), 1e-3)


@each_family
def test_an_answer_is_read_back_as_it_was_taught(family, tiny):
    reader = tuned_model(tiny, family).backbone.reader
    for answer in ("the park", "a man") + ("etc.", "NASA") * (family == "smolvlm"):
        assert reader.answer_of(Reply("", tokens=reader.reply_tokens(answer, False)[:-1])) == answer


@pytest.mark.parametrize("rule", backbone_rules.RULES, ids=lambda rule: rule.__name__)
@each_family
def test_the_backbone_contract(family, rule, tiny):
    backbone = tuned_model(tiny, family, std=SMOOTH).backbone.eval()
    videos, words = torch.randn(2, 4, FAMILIES[family][1]), torch.randn(2, 3, 16)
    trial = backbone_rules.Trial(backbone, videos, words)
    if family == "smolvlm" and rule is backbone_rules.every_weight_gets_a_finite_gradient:
        weights = torch.tensor([1.0, 0, 0.5, 0], requires_grad=True)
        (gradient,) = torch.autograd.grad(trial.fuse(weights).pooled[0, 0], weights)
        assert (gradient != 0).tolist() == [True, False, True, False]
        assert trial.fuse(torch.zeros(4)).pooled.isfinite().all()
    else:
        rule(trial)


@pytest.mark.parametrize("records", [OPEN, CHOICES], ids=["open", "choice"])
@pytest.mark.parametrize("method", METHODS)
@each_family
def test_every_method_trains_every_adapter_and_ignores_the_batch(family, method, records, tiny):
    model = tuned_model(tiny, family, method, records is CHOICES, SMOOTH)
    idle = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizer, losses = torch.optim.Adam(idle.values(), 0.003), []
    for rows in [[0], [1, 1]] + [range(4)] * 12:
        batch = model.data_preprocessor(tuned_batch(family, records, rows), True)["inputs"]
        training_step(model, batch, "here")
        optimizer.step()
        idle = {name: p for name, p in idle.items() if not p.grad.any()}
        with torch.no_grad():
            logits = model.eval().infer(batch, model.embed(batch)).logits
            losses.append(model.answer_loss(logits, batch, model.embed(batch)).item())
    assert not idle.keys() and losses[-1] < losses[2]

    with torch.no_grad():
        together = model.test_step(tuned_batch(family, records))
        alone = [model.test_step(tuned_batch(family, records, [row]))[0] for row in range(4)]
    for one, other in zip(together, alone, strict=True):
        assert one.prediction.prediction == other.prediction.prediction
        assert one.prediction.confidence == pytest.approx(other.prediction.confidence, rel=0.01)


@each_family
def test_the_state_dict_holds_the_adapters_and_knows_its_base(family, tiny, tmp_path):
    state = tuned_model(tiny, family).state_dict()
    assert {name for name in state if "lora_" not in name} == {"backbone._extra_state"}
    tuned_model(tiny, family).load_state_dict(state)
    with pytest.raises(RuntimeError, match="Missing key"):
        tuned_model(tiny, family).load_state_dict(dict(list(state.items())[:-1]))

    other = shutil.copytree(tiny(family), tmp_path / "other")
    base = tuned_model(tiny, family).backbone.reader_class(name=str(other)).model
    list(base.parameters())[-3].data += 1
    base.save_pretrained(other)
    with pytest.raises(UserError, match="does not have the weights"):
        tuned_model(lambda *_: str(other), family).load_state_dict(state)


@pytest.mark.parametrize("matcher", ["siglip", "clip"])
def test_the_selector_starts_from_the_matcher(matcher, tiny):
    settings = dict(type="mmvqa.ImageTextMatcher", name=tiny(matcher))
    vectors = MatcherExtractor(tiny(matcher)).extract(PIXELS[:, None], torch.device("cpu"))
    plain = MODELS.build(settings)
    assert vectors == pytest.approx(plain.embed_frames(list(map(Frame.of, PIXELS))), abs=2e-3)

    widths = [FAMILIES["blip"][1], vectors.shape[1]]
    head = dict(type="mmvqa.MatchingHead")
    model = tuned_model(
        tiny, "blip", "SparseIGV", matcher=settings, video_channels=widths, grounding=head
    )
    data = tuned_batch("blip", OPEN, [2])
    data["inputs"] = [torch.cat([data["inputs"][0], torch.from_numpy(vectors)], 1)]
    keys, queries = model.grounding.encode(*model.data_preprocessor(data)["inputs"].matched)
    cosines = vectors @ plain.embed_texts([OPEN[2].question])[0]
    assert (keys.values[0] @ queries[0]).tolist() == pytest.approx(50 * cosines, abs=1e-3)
    assert not any("matcher" in name for name in model.state_dict())

"""Towers in 8 bits: near float32, the same in any batch, and the default only where it pays."""

import numpy as np
import pytest
import torch
from torch import nn

from mmvqa import apis
from mmvqa.apis import VideoQAInferencer
from mmvqa.audit.probing.models import load_all
from mmvqa.checkpoints.repair_file import _portable
from mmvqa.comparison.models import read_models
from mmvqa.config.model_options import ModelOptions
from mmvqa.devices import has_int8
from mmvqa.errors import UserError
from mmvqa.inference.old_partial import _config
from mmvqa.io.cache.store import digest
from mmvqa.models.pretrained import BLIPVQA, ChatVLM, Frame, ImageTextMatcher
from mmvqa.models.pretrained.int8 import Int8Linear
from tests import pretrained
from tests.videos import write_video

pytestmark = pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="No x86 CPU with AVX2")
PIXELS = np.random.default_rng(0).integers(256, size=(3, 20, 36, 3), dtype=np.uint8)
FRAMES = [*map(Frame.of, PIXELS)]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Models that are just wide enough for int8 to pay."""
    sizes = dict(hidden_size=256, intermediate_size=256)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SIZES", "VISION"):
            patch.setattr(pretrained, name, getattr(pretrained, name) | sizes)
        families = "blip", "smolvlm", "siglip", "clip"
        return {f: pretrained.write_tiny(f, tmp_path_factory.mktemp(f), 0.05) for f in families}


@pytest.fixture(autouse=True)
def plain_cpu(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with torch.no_grad():
        yield


def error(found, true):
    return float(np.linalg.norm(np.subtract(found, true)) / np.linalg.norm(true))


@pytest.mark.parametrize("bias", [True, False])
def test_a_huge_channel_does_not_drown_the_others(bias):
    torch.manual_seed(0)
    layer, states = nn.Linear(768, 40, bias), torch.randn(2, 9, 768)
    states[..., 5], layer.weight[:, 5] = 60, 0  # Plain rounding is then over 10% off.
    states[0, 0] = 0
    found = (rounded := Int8Linear(layer))(states)
    assert 0 < error(found.numpy(), layer(states).numpy()) < 0.06
    assert torch.allclose(rounded(states[1, 3:4]), found[1, 3:4], atol=1e-6)


def test_both_kernels_give_the_same(monkeypatch):
    layer, states = nn.Linear(128, 40), torch.randn(9, 128)
    found = Int8Linear(layer)(states)
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: "AVX2")
    assert torch.equal(Int8Linear(layer)(states), found)


def test_the_largest_values_do_not_overflow():
    layer = nn.Linear(64, 1, bias=False)
    layer.weight.copy_(torch.eye(64)[:1])  # Once turned, each of them is the largest.
    assert Int8Linear(layer)(torch.eye(64)[:1]).item() == pytest.approx(1)


def test_a_matcher_keeps_its_vectors_and_has_an_index_of_its_own(wide):
    exact, rounded = (ImageTextMatcher(name=wide["siglip"], dtype=d) for d in ("float32", "int8"))
    assert 0 < error(rounded.embed_frames(FRAMES), exact.embed_frames(FRAMES)) < 0.05
    assert 0 < error(rounded.embed_texts(["a dog"]), exact.embed_texts(["a dog"])) < 0.05
    assert rounded.key != exact.key
    texts = ImageTextMatcher(name=wide["siglip"]).embed_texts(["a dog"])
    assert np.array_equal(texts, exact.embed_texts(["a dog"])), "the file's weights are untouched"


@pytest.mark.parametrize(("kind", "family"), [(BLIPVQA, "blip"), (ChatVLM, "smolvlm")])
def test_a_reader_keeps_its_scores_and_takes_no_stored_frames_of_float32(kind, family, wide):
    def scores(dtype):
        return kind(name=wide[family], dtype=dtype).score(FRAMES, ["who?"], [["ab", "c", "fed"]])

    rounded, exact = scores("int8"), scores("float32")
    assert 0 < error(rounded, exact) < 0.01 and scores("int8") == rounded


def test_it_is_the_default_only_where_it_is_known_to_pay(wide, tiny, monkeypatch):
    def chosen(name, evidence=False):
        return VideoQAInferencer(name, evidence=evidence).loaded.config["model"].dtype

    assert chosen(wide["blip"], wide["siglip"]) == chosen(wide["smolvlm"]) == "int8"
    assert chosen(wide["blip"], wide["clip"]) == chosen(tiny("blip")) == "float32"
    assert chosen(lambda frames, question, options: "a") == "float32"
    (compared,) = read_models([wide["smolvlm"]], ModelOptions(evidence=False), None, ())
    assert compared.cfg.model.dtype == "float32"
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True)
    assert chosen(wide["blip"]) == "bfloat16"


def test_answers_that_were_stored_under_the_old_default_keep_their_key(wide):
    now, old, asked = (
        _config(VideoQAInferencer(wide["blip"], evidence=wide["siglip"], dtype=dtype).loaded)
        for dtype in (None, "float32", "int8")
    )
    assert digest(now) == digest(old) != digest(asked)


def test_an_audit_compares_models_in_one_precision(wide, tiny):
    def chosen(*names):
        return [m.describe()["dtype"] for m in load_all(names, (), ModelOptions(evidence=False))]

    assert chosen(wide["blip"], wide["smolvlm"]) == ["int8", "int8"]
    assert chosen(wide["blip"], tiny("qwen2_vl")) == ["float32", "float32"]


def test_a_repair_file_keeps_a_precision_that_is_not_its_models_usual_one(wide):
    model = VideoQAInferencer(wide["blip"], evidence=False).loaded.config["model"]
    assert _portable(model, False)["dtype"] is None
    assert _portable(model | {"dtype": "float32"}, False)["dtype"] == "float32"


def test_other_models_and_devices_are_refused(wide, tiny, monkeypatch, tmp_path):
    with pytest.raises(UserError, match="int8 is for BLIP, SigLIP and SmolVLM2"):
        VideoQAInferencer(tiny("qwen2_vl"), evidence=False, dtype="int8")
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: "DEFAULT")
    assert VideoQAInferencer(wide["blip"], evidence=False).model.reader.is_int8 is False
    with pytest.raises(UserError, match="int8 is for x86"):
        VideoQAInferencer(wide["blip"], evidence=False, dtype="int8")
    with pytest.raises(UserError, match="int8 is for x86"):
        apis.find("a dog", write_video(tmp_path / "v.mp4", PIXELS), dtype="int8")

"""A later launch takes a frame's features from the cache, unless anything would change them."""

import shutil

import numpy as np
import pytest
import torch

from mmvqa.models.pretrained import BLIPVQA, ChatVLM, Frame

PIXELS = np.random.default_rng(0).integers(256, size=(2, 20, 36, 3), dtype=np.uint8)


@torch.no_grad()
def launch(kind, name, **settings):
    """Return a new reader's reply, and how many frames its tower saw."""
    reader, seen = kind(name=str(name), **settings), []
    tower = next(part for key, part in reader.named_modules() if key.endswith(".vision_model"))
    tower.post_layernorm.register_forward_hook(lambda *_: seen.append(1))
    return reader.generate(list(map(Frame.of, PIXELS)), ["who?"]), len(seen)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("kind", "family"), [(BLIPVQA, "blip"), (ChatVLM, "smolvlm")])
def test_a_second_launch_runs_no_tower_and_replies_the_same(kind, family, dtype, tiny, cache_dir):
    reply, seen = launch(kind, tiny(family), dtype=dtype)
    assert seen == 2 and launch(kind, tiny(family), dtype=dtype) == (reply, 0)
    damaged = next(cache_dir.glob("v1/towers/*/*"))
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    assert launch(kind, tiny(family), dtype=dtype) == (reply, 1)


def test_a_run_in_mixed_precision_leaves_nothing_for_a_plain_one(tiny):
    with torch.autocast("cpu"):
        launch(BLIPVQA, tiny("blip"))
    assert launch(BLIPVQA, tiny("blip"))[1] == 2


def test_other_weights_or_settings_start_anew(tiny, tmp_path):
    folder = shutil.copytree(tiny("smolvlm"), tmp_path / "model")
    for settings in {}, dict(video=True), dict(dtype="float16"), dict(processor=dict(resample=0)):
        assert launch(ChatVLM, folder, **settings)[1] == 2
    assert launch(ChatVLM, folder, prompt="Say: {question}")[1] == 0
    shutil.copytree(tiny("talkative_smolvlm"), folder, dirs_exist_ok=True)
    assert launch(ChatVLM, folder)[1] == 2

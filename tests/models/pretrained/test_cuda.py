"""The pretrained models on a GPU, against the CPU."""

import numpy as np
import pytest
import torch

from mmvqa.apis import VideoQAInferencer
from tests.videos import write_video

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("family", ["blip", "smolvlm", "qwen2_vl", "llava_onevision", "llava"])
def test_a_gpu_answers_as_the_cpu_does(family, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    frames = np.random.default_rng(0).integers(256, size=(4, 2, 2, 3), dtype=np.uint8)
    frames = frames.repeat(40, 0).repeat(16, 1).repeat(24, 2)
    video = write_video(tmp_path / "long.mp4", frames, stamps=range(0, 16_000, 100))
    found = {}
    for setting in (("cpu", "float32"), ("cuda", "float32"), ("cuda", None)):
        ask = VideoQAInferencer(
            tiny(family), evidence=tiny("siglip"), device=setting[0], dtype=setting[1]
        )
        found[setting] = ask(video, ["who is there?", "which?"], [[], ["bad cab", "a"]])[
            "predictions"
        ]
    assert (
        ask.model.reader.model.dtype == torch.bfloat16 or torch.cuda.get_device_capability()[0] < 8
    )
    for cpu, gpu, half in zip(*found.values(), strict=True):
        assert (gpu["prediction"], gpu["span"]) == (cpu["prediction"], cpu["span"])
        assert gpu["confidence"] == pytest.approx(cpu["confidence"], abs=5e-3)
        assert 0 <= half["confidence"] <= 1

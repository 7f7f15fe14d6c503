"""Ways to speed up SigLIP's vision tower on a CPU. A runtime that is not installed is left out."""

import copy
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.timing import Figures, empty_cache, now, race
from mmvqa.evidence import IMAGE_MODEL
from mmvqa.io.video.reading import read_frames
from mmvqa.io.video_finder import videos_below
from mmvqa.models.pretrained import Frame, ImageTextMatcher
from mmvqa.models.pretrained.int8 import to_int8

_FRAMES = 8

Embed = Callable[[Tensor], Any]


class _Tower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).pooler_output


def _ours(tower: _Tower, pixels: Tensor) -> Embed:
    to_int8(tower.model.encoder)
    return tower


def _torchao(tower: _Tower, pixels: Tensor) -> Embed:
    ao = import_module("torchao.quantization")
    ao.quantize_(tower.model.encoder, ao.Int8DynamicActivationInt8WeightConfig())
    return tower


def _onnx(tower: _Tower, pixels: Tensor, int8: bool = False) -> Embed:
    with empty_cache() as folder:
        torch.onnx.export(tower, (pixels,), file := folder / "tower.onnx", verbose=False)
        if int8:
            quantize = import_module("onnxruntime.quantization").quantize_dynamic
            quantize(file, file := folder / "int8.onnx", ["MatMul"], per_channel=True)
        session = import_module("onnxruntime").InferenceSession(file)
    return lambda x: session.run(None, {"pixels": x.numpy()})[0]


def _openvino(tower: _Tower, pixels: Tensor) -> Embed:
    openvino = import_module("openvino")
    model = openvino.convert_model(torch.export.export(tower, (pixels,)))
    compiled = openvino.compile_model(model, "CPU")
    return lambda x: compiled(x.numpy())[0]


_WAYS: dict[str, tuple[str, Callable[[_Tower, Tensor], Embed]]] = {
    "float32": ("torch", lambda tower, pixels: tower),
    "our int8": ("torch", _ours),
    "torch.compile": ("torch", lambda tower, pixels: torch.compile(tower)),
    "torchao int8": ("torchao", _torchao),
    "ONNX Runtime": ("onnxruntime", _onnx),
    "ONNX Runtime int8": ("onnxruntime", lambda tower, pixels: _onnx(tower, pixels, True)),
    "OpenVINO": ("openvino", _openvino),
}


@torch.no_grad()
def measure(videos: Path, rounds: int) -> Figures:
    """Embed some clips' first frames. The set-up includes the first batch."""
    matcher = ImageTextMatcher(name=IMAGE_MODEL)
    clips = videos_below(videos)[:_FRAMES]
    images = [Frame.of(read_frames(clip, [0])[0]).image for clip in clips]
    pixels = matcher.processor.image_processor(images, return_tensors="pt")["pixel_values"]
    true, figures, ways = (tower := _Tower(matcher.model.vision_model).eval())(pixels), {}, {}
    for name, (package, prepare) in _WAYS.items():
        if find_spec(package):
            own, start = copy.deepcopy(tower), now()
            found = torch.as_tensor((embed := prepare(own, pixels))(pixels))
            figures[f"{name}: set-up, s"] = now() - start
            least = torch.cosine_similarity(found, true).min()
            figures[f"{name}: least cosine, in % below 1"] = 100 * (1 - float(least))
            ways[name] = lambda number, embed=embed: embed(pixels)
    seconds = race(ways, rounds)
    figures |= {f"{name}: speed-up": seconds["float32"] / time for name, time in seconds.items()}
    return dict(sorted(figures.items())) | {"float32, s a frame": seconds["float32"] / len(images)}

"""Each extractor's peak memory on a 4K video, against a 480p one. It needs Linux."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch

from benchmarks.timing import Figures
from mmvqa.devices import keep_freed_memory
from mmvqa.features.streams import StreamExtractor
from mmvqa.progress import progress
from mmvqa.registry import MODELS, building

_SIZES = (854, 480), (3840, 2160)
_FRAMES = 64


def _write_video(path: Path, width: int, height: int) -> None:
    blocks = np.random.default_rng(0).integers(256, size=(27, 48, 3), dtype=np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "superfast", "refs": "4"})
        stream.width, stream.height = width, height
        for shift in range(_FRAMES):
            frame = av.VideoFrame.from_ndarray(np.roll(blocks, shift, 1), "rgb24")
            container.mux(stream.encode(frame.reformat(width, height, "yuv420p")))
        container.mux(stream.encode())


def _save_weights(path: Path, backbone: dict[str, Any]) -> None:
    with building():
        torch.save(MODELS.build(backbone).state_dict(), path)


def _peak_gigabytes(features: dict[str, Any], video: Path) -> float:
    keep_freed_memory()
    StreamExtractor({"num_clips": 16, **features}, "cpu").extract(video)
    # Not getrusage's peak, which starts at that of the parent process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def _in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure() -> Figures:
    """Extract 16 clips, in a process for each video. The toolbox networks have random weights."""
    extractors: dict[str, dict[str, Any]] = {
        "ColorHistogram": {},
        "ForegroundMotion": {},
        "HFImageExtractor": {"name": "microsoft/resnet-50"},
        "MMPretrainExtractor": {"backbone": {"type": "ResNet", "depth": 18}},
        "MMActionExtractor": {"backbone": {"type": "ResNet3dSlowOnly", "depth": 18}, "clip_len": 4},
        "VisionTower": {"name": "Salesforce/blip-vqa-base"},
        "MatcherExtractor": {"name": "google/siglip-base-patch16-224"},
    }
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as folder, progress("Extracting", len(extractors)) as show:
        videos = [Path(folder, f"{height}.mp4") for _, height in _SIZES]
        for video, size in zip(videos, _SIZES, strict=True):
            _in_new_process(_write_video, video, *size)
        for done, (name, settings) in enumerate(extractors.items(), 1):
            if backbone := settings.get("backbone"):
                settings["checkpoint"] = path = f"{folder}/{name}.pth"
                scope = name.lower().removesuffix("extractor")
                _in_new_process(_save_weights, path, backbone | {"_scope_": scope})
            features = {"appearance": {"type": f"mmvqa.{name}", **settings}}
            small, large = (_in_new_process(_peak_gigabytes, features, file) for file in videos)
            figures |= {f"{name}, GB at 480p": small, f"{name}, times that at 4K": large / small}
            show(done)
    return figures

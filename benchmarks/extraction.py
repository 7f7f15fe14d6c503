"""Filling an empty feature cache, beside the bare extractors' forward pass."""

import os
import tempfile
from pathlib import Path

import torch
from mmengine import Config
from mmengine.registry import DefaultScope

from benchmarks.timing import Figures, peak_memory, race
from mmvqa.config.splits import innermost
from mmvqa.errors import UserError
from mmvqa.features.extraction import ExtractedFeatures
from mmvqa.features.streams import StreamExtractor
from mmvqa.messages import listing
from mmvqa.registry import DATASETS


def measure(cfg: Config, count: int, rounds: int) -> Figures:
    """Time the first ``count`` training videos: hashed, decoded, extracted and written."""
    with DefaultScope.overwrite_default_scope("mmvqa"):
        settings = innermost(cfg.train_dataloader.dataset)
        items = DATASETS.build({**settings, "pipeline": [], "serialize_data": False}).data_list
    files = {item["record"].video: Path(item["filename"]) for item in items if item["filename"]}
    if not (videos := dict(list(files.items())[:count])):
        raise UserError("The training split has no video file. Check --data-root.")
    extractor = StreamExtractor(cfg.features)
    networks = [stream.extractor for stream in extractor.streams]
    clips = extractor.decode(next(iter(videos.values())), extractor.streams).clips
    inputs = [n.preprocess(c).to(extractor.device) for n, c in zip(networks, clips, strict=True)]

    @torch.inference_mode()
    def bare(number: int) -> None:
        for _ in videos:
            for network, pixels in zip(networks, inputs, strict=True):
                network(pixels)

    def full(number: int) -> None:
        with tempfile.TemporaryDirectory() as os.environ["MMVQA_CACHE"]:
            if faults := ExtractedFeatures(cfg.features).fill(videos, extractor):
                raise UserError(f"These videos are unreadable:\n{listing(faults.values())}")

    seconds = race({"bare forward pass": bare, "extraction": full}, rounds)
    rates = {f"{name}, videos/s": len(videos) / value for name, value in seconds.items()}
    share = 100 * seconds["bare forward pass"] / seconds["extraction"]
    return rates | {"share of the bare rate, %": share} | peak_memory()

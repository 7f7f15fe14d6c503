"""Filling an empty feature cache, beside the bare extractors' forward pass."""

import os
import tempfile

import torch
from mmengine import Config

from benchmarks.timing import Figures, peak_memory, race
from mmvqa.config.splits import read_split
from mmvqa.errors import UserError
from mmvqa.features.extraction import ExtractedFeatures
from mmvqa.features.streams import StreamExtractor
from mmvqa.messages import listing
from mmvqa.registry import building


def measure(cfg: Config, count: int, rounds: int) -> Figures:
    """Time the first ``count`` training videos: hashed, decoded, extracted and written."""
    with building():
        found = read_split(cfg.train_dataloader.dataset).videos
    files = {video: path for video, path in found.items() if path is not None}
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
            if faults := ExtractedFeatures(extractor).load(videos):
                raise UserError(f"These videos are unreadable:\n{listing(faults.values())}")

    seconds = race({"bare forward pass": bare, "extraction": full}, rounds)
    rates = {f"{name}, videos/s": len(videos) / value for name, value in seconds.items()}
    share = 100 * seconds["bare forward pass"] / seconds["extraction"]
    return rates | {"share of the bare rate, %": share} | peak_memory()

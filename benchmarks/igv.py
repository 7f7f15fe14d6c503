"""IGV's training step and evaluation, beside those of the authors' code."""

import random
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import DefaultSampler
from torch import Tensor
from torch.nn import functional as F

from benchmarks.steps import NUM_ANSWERS, build_model, make_inputs, total_loss, trainer
from benchmarks.timing import Figures, race
from mmvqa.datasets import MSVDQA, SimilarLengthBatchSampler
from mmvqa.devices import local_device
from mmvqa.structures import VQABatch

_CLIPS, _CHANNELS, _TRAINING_VIDEOS = 16, 4096, 1200


class _Peer:
    """Drives the model in a checkout of yl3800/IGV, at its defaults."""

    def __init__(self, folder: Path) -> None:
        sys.path.insert(0, str(folder))  # It is no package.
        # Their script keeps the bank on the host and copies it at each step. Here it stays put.
        bank = torch.rand(_TRAINING_VIDEOS, _CLIPS, _CHANNELS, device=local_device())
        self.model = import_module("networks.hga").HGA(NUM_ANSWERS, memory=bank).to(bank.device)

    def _run(self, batch: VQABatch) -> tuple[Tensor, Tensor, Tensor]:
        text, videos = batch.question, batch.video_keys % _TRAINING_VIDEOS
        return self.model(batch.video.values, text.values, text.mask.sum(1), videos)

    def loss(self, batch: VQABatch) -> Tensor:
        causal, intervened, complement = self._run(batch)
        targets = (intervened, causal.softmax(1)), (complement, (0 * causal.detach()).softmax(1))
        terms = (F.kl_div(x.log_softmax(1), p, reduction="batchmean") for x, p in targets)
        return F.cross_entropy(causal, batch.labels) + sum(terms)

    @torch.no_grad()
    def evaluate(self, batch: VQABatch) -> list[int]:
        self.model.eval()
        return self._run(batch)[0].argmax(1).tolist()


def measure(data_root: str, peer_folder: Path | None, size: int, rounds: int) -> Figures:
    """Time both on the same batches of MSVD-QA's questions."""
    model = build_model("igv_gcn_msvd", [_CHANNELS])

    def batches(dataset: MSVDQA, rows: Sequence[Sequence[int]]) -> list[dict[str, Any]]:
        return [
            make_inputs(
                model,
                [dataset.get_data_info(row)["record"] for row in batch],
                lambda generator: torch.rand(_CLIPS, _CHANNELS, generator=generator),
            )
            for batch in random.choices(rows, k=rounds + 1)
        ]

    def cut(rows: Sequence[int]) -> list[Sequence[int]]:
        return [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]

    train, test = (MSVDQA(data_root, split, video_dir=None) for split in ("train", "test"))
    sampler = DefaultSampler(train, seed=0)
    shuffled = batches(train, cut(list(sampler)))
    by_length = [rows for rows in SimilarLengthBatchSampler(sampler, size) if len(rows) == size]
    grouped, in_order = batches(train, by_length), batches(test, cut(range(len(test))))

    runners = {
        "training step": trainer(model, lambda n: total_loss(model, shuffled[n])),
        "training step, length-grouped": trainer(model, lambda n: total_loss(model, grouped[n])),
        "evaluation": torch.no_grad()(lambda n: model.eval()(**in_order[n], mode="predict")),
    }
    if peer_folder is not None:
        peer = _Peer(peer_folder)
        runners["peer's training step"] = trainer(
            peer.model, lambda n: peer.loss(shuffled[n]["inputs"])
        )
        runners["peer's evaluation"] = lambda n: peer.evaluate(in_order[n]["inputs"])
    seconds = race(runners, rounds)
    return {f"{name}, questions/s": size / value for name, value in seconds.items()} | {
        f"{name}, times the peer": seconds[theirs] / value
        for name, value in seconds.items()
        if (theirs := f"peer's {name.split(',')[0]}") in seconds
    }

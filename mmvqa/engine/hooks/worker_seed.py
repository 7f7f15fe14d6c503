"""Random numbers that differ between ranks, and repeat exactly in dataloader workers."""

import random
from collections.abc import Sequence
from multiprocessing import RawValue
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import get_worker_info


def _seed_all(entropy: Sequence[int]) -> int:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


class _SeededFetch:
    """Stands in for a dataset's ``__getitems__``, which a worker calls for each batch."""

    def __init__(self, dataset: Any, seed: Sequence[int], epoch: Any) -> None:
        self.dataset, self.seed, self.epoch = dataset, seed, epoch
        self.fetch = getattr(dataset, "__getitems__", None)

    def __call__(self, indices: Sequence[int]) -> list[Any]:
        if get_worker_info() is not None:
            _seed_all([*self.seed, self.epoch.value, *indices])
        return self.fetch(indices) if self.fetch else [self.dataset[index] for index in indices]


class WorkerSeedHook(Hook):
    """Seeds workers anew for each batch, from the run's seed, the rank, the epoch and the batch.

    mmengine seeds a worker once, as it starts. So new workers repeat the same random numbers in
    every epoch, and persistent ones hold a state that no checkpoint can restore.

    It also seeds each rank but the first anew, once they have built their models and samplers from
    one seed. On a resume, the checkpoint's states then replace these.
    """

    def before_train(self, runner: Runner) -> None:
        if runner.rank:
            torch.cuda.manual_seed(_seed_all([runner.seed, runner.rank, runner.epoch]))
        self._epoch = RawValue("q", runner.epoch)  # Shared with persistent workers.
        loaders = [runner.train_dataloader]
        if runner.val_loop is not None:
            loaders.append(runner.val_dataloader)
        for loader in loaders:
            if loader.num_workers:
                seed = runner.seed, runner.rank
                loader.dataset.__getitems__ = _SeededFetch(loader.dataset, seed, self._epoch)
            if loader.persistent_workers:  # Starting them would draw from the global generator.
                loader.generator = torch.Generator()

    def before_train_epoch(self, runner: Runner) -> None:
        self._epoch.value = runner.epoch

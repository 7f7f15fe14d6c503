"""Distributed and mixed-precision training without a GPU, which mmengine assumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import distributed, nn


def start_gloo() -> None:
    """Start the process group before mmengine tries to; its ``init_dist`` selects a GPU."""
    if not distributed.is_initialized():
        distributed.init_process_group("gloo")


def cpu_wrapper_config(find_unused_parameters: bool) -> dict[str, Any]:
    """Return a ``model_wrapper_cfg`` without the ``device_ids`` that DDP rejects on a CPU.

    Given any wrapper config, mmengine drops its own defaults for the other two settings.
    """
    return {
        "type": "MMDistributedDataParallel",
        "device_ids": None,
        "broadcast_buffers": False,
        "find_unused_parameters": find_unused_parameters,
    }


class CPUAmpOptimWrapper(OptimWrapper):
    """Autocasts to bfloat16, which needs no loss scaling. ``AmpOptimWrapper`` needs a GPU."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", dtype=torch.bfloat16):
            yield

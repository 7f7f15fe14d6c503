"""Let mmengine load its own checkpoints, with torch's ``weights_only`` check still on."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer


def _history_statistic(owner: object, name: str) -> Callable[..., Any]:
    """Stand in for ``getattr``, with which pickle stores a HistoryBuffer's statistics."""
    if owner is not HistoryBuffer or name not in ("min", "max", "current", "mean"):
        raise pickle.UnpicklingError(f"A checkpoint may not look up the attribute {name!r}.")
    return getattr(HistoryBuffer, name)


def allow_mmengine_checkpoints() -> None:
    """Allow the plain data that mmengine's message hub puts in a checkpoint, and no more."""
    allowed: list[Any] = [HistoryBuffer, np.ndarray, np.dtype]
    allowed += {type(np.dtype(code)) for code in "?bhilqBHILQefd"}
    allowed += [(_history_statistic, "builtins.getattr")]
    for example in (np.zeros(1), np.float64(0)):
        rebuild: Any = example.__reduce__()[0]
        # The second name is NumPy 1's, under which the published checkpoints were saved.
        allowed += [rebuild, (rebuild, f"numpy.core.multiarray.{rebuild.__name__}")]
    torch.serialization.add_safe_globals(allowed)

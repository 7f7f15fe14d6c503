"""What each rank must restore, beside the weights, to resume exactly."""

import random
from typing import Any

import numpy as np
import torch
from torch import nn


def capture(model: nn.Module) -> dict[str, Any]:
    """Return this rank's random states and memory bank, as plain data."""
    kind, keys, *rest = np.random.get_state()
    bank = getattr(model, "memory_bank", None)
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if torch.cuda.is_available() else None,
        "memory_bank": None if bank is None else bank.state_dict(),
    }


def restore(model: nn.Module, state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"])
    bank = getattr(model, "memory_bank", None)
    if bank is not None and state["memory_bank"] is not None:
        bank.load_state_dict(state["memory_bank"])

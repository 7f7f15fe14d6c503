"""Clocks and memory gauges."""

import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch

from mmvqa.progress import progress

Figures = dict[str, float]


def now() -> float:
    """Return the time once the device has caught up."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def race(runners: Mapping[str, Callable[[int], object]], rounds: int) -> Figures:
    """Return each runner's median seconds per round.

    They take turns, so that a change in the machine's speed hits all alike. Each gets the round's
    number. Round 0 is a warm-up, and is not counted.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    with progress("Timing", rounds + 1, transient=True) as show:
        for number in range(rounds + 1):
            for name, run in runners.items():
                start = now()
                run(number)
                seconds[name].append(now() - start)
            show(number + 1)
    return {name: statistics.median(values[1:]) for name, values in seconds.items()}


def peak_memory() -> Figures:
    """Return the most that this process has held."""
    unit = 1 if sys.platform == "darwin" else 2**10
    peaks = {"peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}
    if torch.cuda.is_available():
        peaks["peak GPU memory, GB"] = torch.cuda.max_memory_allocated() / 1e9
    return peaks


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Yield a folder to work in, with a cache of its own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MMVQA_CACHE=folder):
        yield Path(folder)

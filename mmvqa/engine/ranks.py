"""Keeping the ranks in step."""

import os
import sys
import time
from datetime import timedelta
from typing import Any

from mmengine import dist
from mmengine.device import get_device
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import distributed, nn

from mmvqa.compat.cpu import start_gloo
from mmvqa.errors import UserError

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LINES = 0.05, 60
PATIENCE = timedelta(days=20)
"""How long ranks wait where one may be hours behind. The launcher ends the wait if one dies."""


def bare_model(runner: Runner) -> nn.Module:
    """Return the model without its distributed wrapper."""
    model: Any = runner.model
    return model.module if is_model_wrapper(model) else model


def wait_for_all() -> object:
    """Wait for every rank under torchrun or Slurm, without limit, before the process group starts.

    One machine may extract features for hours after another has found its cache full, and the
    group's timeout must stay short enough to catch a hang. The launcher ends the wait if one dies.

    Returns:
        What must be kept until the group has started: under Slurm, rank 0 serves the others.
    """
    under_slurm = {"SLURM_PROCID", "RANK"} <= os.environ.keys()
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True" and not under_slurm:
        return None
    store, _, total = next(distributed.rendezvous("env://", timeout=PATIENCE))
    key = f"mmvqa/ready/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
    store.add(key, 1)
    told_at = time.monotonic()
    while (ready := store.add(key, 0)) < total:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if time.monotonic() - told_at > _SECONDS_BETWEEN_LINES and os.environ["LOCAL_RANK"] == "0":
            print(f"Waiting for {total - ready} ranks to prepare their data", file=sys.stderr)
            told_at = time.monotonic()
    return store


def start_patient_group(launcher: str) -> None:
    """Start the process group for a job that builds several runners, or may build none."""
    if launcher == "none" or dist.is_distributed():
        return
    if get_device() == "cpu":
        start_gloo(PATIENCE.total_seconds())
    else:
        dist.init_dist(launcher, timeout=int(PATIENCE.total_seconds()))


def from_first_rank(checkpoint: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return rank 0's checkpoint, in which each other rank finds only its own ``rank_states``."""
    rank, total = dist.get_dist_info()
    if total == 1:
        return checkpoint
    states = checkpoint.get("rank_states", []) if checkpoint else []
    message: list[Any] = [checkpoint and checkpoint | {"rank_states": [None] * len(states)}]
    dist.broadcast_object_list(message)
    shared = message[0]
    if shared and len(shared["rank_states"]) == total:
        distributed.scatter_object_list(message, states if rank == 0 else None)
        shared["rank_states"][rank] = message[0]
    return checkpoint if rank == 0 else shared


def require_equal_steps(steps: int) -> None:
    """Refuse an epoch in which one rank would wait for ever on another's gradients."""
    counts = dist.all_gather_object(steps)
    if len(set(counts)) > 1:
        raise UserError(
            f"The ranks would take {counts} steps an epoch, and must all take the same number. "
            "Set train_dataloader.sampler.round_up=True."
        )
    if steps == 0:
        raise UserError(
            "The training questions fill no batch. Lower train_dataloader.batch_size, or set "
            "train_dataloader.drop_last=False."
        )

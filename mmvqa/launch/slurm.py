"""A task that ``srun`` started, told its place as torchrun would tell it."""

import os
import re

import torch
from mmengine import Config

from mmvqa.errors import UserError


def first_host(nodes: str) -> str:
    """Return the first of a list such as ``gpu[03-05,09],login1``."""
    return re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).partition(",")[0]


def join_slurm_job(cfg: Config) -> None:
    """Do it before anything chooses a device: features are extracted before mmengine starts."""
    if cfg.get("launcher") != "slurm":
        return
    slurm = os.environ
    try:
        rank, total = slurm["SLURM_PROCID"], slurm["SLURM_NTASKS"]
        nodes = slurm.get("SLURM_STEP_NODELIST") or slurm["SLURM_NODELIST"]
    except KeyError as error:
        raise UserError(
            f"--launcher slurm needs srun, which sets {error.args[0]}. Use tools/slurm_train.sh."
        ) from None
    # sbatch sets those for its own script too, where one process would wait for the others.
    is_in_step = any(name.startswith(("SLURM_STEP", "SLURM_SRUN")) for name in slurm)
    if int(total) > 1 and "SLURM_JOB_ID" in slurm and not is_in_step:
        raise UserError(
            f"--launcher slurm needs srun, which starts the job's {total} tasks. In an sbatch "
            "script, put srun before the command."
        )
    local = int(slurm.get("SLURM_LOCALID", rank))
    if gpus := torch.cuda.device_count():  # With --gpus-per-task, each task sees only its own.
        local %= gpus
    os.environ.update(RANK=rank, WORLD_SIZE=total, LOCAL_RANK=str(local))
    os.environ.setdefault("MASTER_ADDR", first_host(nodes))
    # Jobs that share a node need ports of their own.
    port = (cfg.get("env_cfg") or {}).get("dist_cfg", {}).pop("port", None)
    os.environ.setdefault(
        "MASTER_PORT", str(port or 20000 + int(slurm.get("SLURM_JOB_ID", 0)) % 10000)
    )
    cfg.launcher = "pytorch"

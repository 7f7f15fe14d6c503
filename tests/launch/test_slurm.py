"""Jobs under Slurm, whose variables and ``srun`` are stood in for."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
import torch
from mmengine import Config

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.errors import UserError
from mmvqa.launch.slurm import first_host, join_slurm_job
from tests import jobs

TOOLS = Path(__file__).parents[2] / "tools"


@pytest.mark.parametrize(
    ("nodes", "host"),
    [("gpu[03-05,09],login1", "gpu03"), ("a,b[1-2]", "a"), ("r[1-2]n[7,9]", "r1n7")],
)
def test_the_first_host(nodes, host):
    assert first_host(nodes) == host


@pytest.mark.parametrize("count", [2, 4])
def test_tasks_train_together_and_draw_their_own_noise(toy, tmp_path, count):
    cfg = jobs.quick_config(toy, tmp_path / "run", epochs=1, options={"launcher": "slurm"})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        job = dict(
            SLURM_NTASKS=count, SLURM_NODELIST="127.0.0.1", MASTER_PORT=probe.getsockname()[1]
        )
    tasks = [
        jobs.start(apis.train, cfg, SLURM_PROCID=n, SLURM_LOCALID=n, **job) for n in range(count)
    ]
    assert jobs.finish(*tasks) == [0] * count
    states = read_checkpoint(tmp_path / "run" / "epoch_1.pth")["rank_states"]
    seeds = {torch.Generator().set_state(state["torch"]).initial_seed() for state in states}
    assert len(seeds) == len({state["python"] for state in states}) == count


def test_the_launcher_needs_srun(toy, tmp_path):
    with pytest.raises(UserError, match="needs srun"):
        apis.train(jobs.quick_config(toy, tmp_path, options={"launcher": "slurm"}))


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        (dict(GPUS="16"), "--ntasks=16 --cpus-per-task=5 --gres=gpu:8 --ntasks-per-node=8"),
        (dict(GPUS="2", GPUS_PER_NODE="0", CPUS_PER_TASK="1"), "--ntasks=2 --cpus-per-task=1"),
    ],
)
def test_the_scripts_take_mmaction2s_arguments(tmp_path, variables, flags):
    (tmp_path / "srun").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    variables |= dict(PATH=f"{tmp_path}:{os.environ['PATH']}", SRUN_ARGS="--mem 1G")
    command = [TOOLS / "slurm_test.sh", "short", "mine", "a b.py", "best.pth"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    srun = f"--partition=short --job-name=mine {flags} --kill-on-bad-exit=1 --mem 1G".split()
    task = ["python3", str(TOOLS / "test.py"), "a b.py", "best.pth", "--launcher", "slurm"]
    assert done.stdout.splitlines() == srun + task


def test_an_sbatch_script_needs_srun_too(monkeypatch):
    batch = dict(SLURM_JOB_ID="7", SLURM_PROCID="0", SLURM_NTASKS="4", SLURM_NODELIST="127.0.0.1")
    monkeypatch.setattr(os, "environ", os.environ | batch)
    with pytest.raises(UserError, match="put srun before the command"):
        join_slurm_job(Config(dict(launcher="slurm")))
    os.environ["SLURM_STEP_ID"] = "0"
    join_slurm_job(Config(dict(launcher="slurm")))
    assert os.environ["WORLD_SIZE"] == "4"
